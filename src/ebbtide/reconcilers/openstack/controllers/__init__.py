"""This package builds the area's controllers, and takes each object through a reconcile."""
