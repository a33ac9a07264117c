"""This package defines the area's kinds, their status, and the form in which they are cached."""
