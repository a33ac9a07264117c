"""This package holds the clients for AWS, OpenStack, downloads and workload clusters.

Each client deals with credentials, limits and kinds of error, and knows none of Ebbtide's kinds.
"""
