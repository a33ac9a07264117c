"""This package reads a release's history on a cluster, and prepares and queues runs of Helm."""
