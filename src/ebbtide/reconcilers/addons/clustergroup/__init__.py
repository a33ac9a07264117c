"""This package reconciles ClusterGroups, which only report on their members."""
