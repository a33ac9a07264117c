"""This package implements `ebbtide report` and `ebbtide estimate`."""
