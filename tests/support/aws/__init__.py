"""This package holds what the tests of the AWS area share."""
