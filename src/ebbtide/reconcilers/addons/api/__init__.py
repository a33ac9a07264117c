"""This package defines the area's three kinds, and the form in which objects are cached."""
