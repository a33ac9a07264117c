"""This package holds what the tests of the OpenStack area share."""
