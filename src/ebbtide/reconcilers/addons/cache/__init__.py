"""This package holds the area's informers, their indexes, and the watches of its controllers."""
