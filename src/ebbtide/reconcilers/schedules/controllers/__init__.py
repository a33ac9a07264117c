"""This package holds the area's informers, watches and reconcilers."""
