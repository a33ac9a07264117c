"""This package connects the area's reconcilers to its caches."""
