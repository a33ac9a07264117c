"""This package runs Go templates, with `helm template` as the engine."""
