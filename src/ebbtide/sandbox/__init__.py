"""This package runs a real Kubernetes control plane as ordinary processes on loopback."""
