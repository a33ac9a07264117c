"""This package reads and writes YAML documents, times, digests and parts of messages."""
