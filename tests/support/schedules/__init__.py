"""This package holds the helpers for the tests of schedules."""
