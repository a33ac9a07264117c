"""This package decides what a channel is told, and in which words. Nothing in it does I/O."""
