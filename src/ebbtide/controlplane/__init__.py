"""This package holds the process that runs the areas, its command line and the generators."""
