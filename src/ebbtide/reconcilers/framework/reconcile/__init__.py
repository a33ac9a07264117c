"""This package holds the object reconciler and the steps that reconcilers share."""
