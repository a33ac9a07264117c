"""This package works out from hours and their exceptions whether a namespace is due awake."""
