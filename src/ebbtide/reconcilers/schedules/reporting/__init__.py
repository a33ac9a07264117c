"""This package turns what is left of a plan into conditions, Events and metrics."""
