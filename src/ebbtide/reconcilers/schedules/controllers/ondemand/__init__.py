"""This package holds the controllers for waking on request and for idleness."""
