"""This package defines what a sleep stores on an object, so that it can be undone."""
