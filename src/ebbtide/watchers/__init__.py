"""This package talks to the Kubernetes API. It knows nothing about Ebbtide's own kinds."""
