"""This package reconciles AddonReleases, each of which is one Helm release on one cluster."""
