"""This package holds what the operator does: one package for each area, and what they share."""
