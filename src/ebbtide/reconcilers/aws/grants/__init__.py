"""This package defines the NamespaceGrant, and checks objects against the grants."""
