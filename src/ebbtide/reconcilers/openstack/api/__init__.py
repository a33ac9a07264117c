"""This package defines the models of the area's kinds, and the form in which they are cached."""
