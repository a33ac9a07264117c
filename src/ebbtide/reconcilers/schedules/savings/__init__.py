"""This package adds up what has slept, and turns it into money. Nothing in it does I/O."""
