"""This package starts the servers that tests talk to."""
