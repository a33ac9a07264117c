"""This package holds the area's reconcilers, and the watches that feed them."""
