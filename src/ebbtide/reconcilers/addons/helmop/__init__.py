"""This package reconciles HelmOps. It decides what each cluster gets, and never contacts one."""
