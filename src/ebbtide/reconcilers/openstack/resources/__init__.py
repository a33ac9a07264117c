"""This package describes each type of resource and the requests for it. It does no I/O."""
