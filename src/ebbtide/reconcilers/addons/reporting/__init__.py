"""This package sums up AddonReleases for the status of a HelmOp or a ClusterGroup."""
