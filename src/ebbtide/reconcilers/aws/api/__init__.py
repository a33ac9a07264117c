"""This package defines what the area's kinds share: their spec, status and cached form."""
