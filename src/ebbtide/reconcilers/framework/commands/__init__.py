"""This package holds what the commands of all areas share."""
