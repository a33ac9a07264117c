"""This package defines what all of Ebbtide's kinds have in common in the Kubernetes API."""
