"""This package works out from crons and windows whether a namespace is due awake."""
