"""This package reads the parts of a workload that differ from kind to kind."""
