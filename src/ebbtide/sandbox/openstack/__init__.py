"""This package runs OpenStack's own API services, on drivers that need no hardware."""
