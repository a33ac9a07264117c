"""This package holds what the area adds to the command line."""
