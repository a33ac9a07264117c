"""This package orders the namespaces that depend on each other.

A namespace that names another in `dependsOn` is that one's dependant. The other is its dependency.
"""
