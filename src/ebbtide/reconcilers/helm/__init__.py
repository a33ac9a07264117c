"""This package fetches, renders and releases charts, for add-ons and cluster stacks."""
