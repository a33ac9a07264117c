"""This package builds the Grafana dashboards: one for the operator, and one for each area."""
