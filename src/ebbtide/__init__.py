"""Ebbtide is a Kubernetes operator that builds environments and puts them to sleep out of hours.

Its Python modules are internal, and may change in any release.
"""

__version__ = "0.1.0"
