"""This package finds an object's resources in its cloud, and makes each match the spec."""
