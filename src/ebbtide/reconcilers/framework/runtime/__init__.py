"""This package defines what a controller gives the process, and what it gets in return."""
