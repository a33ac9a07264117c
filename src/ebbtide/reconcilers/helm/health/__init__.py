"""This package finds the objects of a release that are not ready or have drifted."""
