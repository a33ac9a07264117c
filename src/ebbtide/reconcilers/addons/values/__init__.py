"""This package renders a HelmOp's values for each cluster, as Fleet does."""
