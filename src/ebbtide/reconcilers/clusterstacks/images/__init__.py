"""This package finds, imports and verifies node images in Glance."""
