"""This package holds one reconciler for each kind, and the caches and watches that feed them."""
