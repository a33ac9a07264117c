"""This package decides which clusters a HelmOp is for, and which options each of them gets."""
