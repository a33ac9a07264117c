"""This package holds the parts of `cloud.py`: what an object contains, its order and its plan."""
