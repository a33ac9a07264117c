"""This package finds the cluster's credentials, and connects to its API server."""
