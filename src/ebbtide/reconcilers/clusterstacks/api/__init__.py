"""This package defines the area's kinds, their cached objects and the names of releases."""
