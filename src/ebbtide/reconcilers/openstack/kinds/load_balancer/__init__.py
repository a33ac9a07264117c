"""This package applies a LoadBalancer. Start reading at `kind.py`."""
