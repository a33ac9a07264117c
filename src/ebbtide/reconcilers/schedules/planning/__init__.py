"""This package decides what a schedule should write now. It does no I/O."""
