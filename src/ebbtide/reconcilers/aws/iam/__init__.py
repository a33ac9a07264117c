"""This package builds IAM policies, and works out which Principal may use which resource."""
