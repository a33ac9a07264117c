"""This package builds templates, reads stacks, and decides what to do. It writes nothing."""
