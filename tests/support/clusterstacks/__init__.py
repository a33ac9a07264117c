"""This package builds releases of cluster stacks, and the places where they are published."""
