"""This package reads Kubernetes' own formats: selectors, quantities and managed fields."""
