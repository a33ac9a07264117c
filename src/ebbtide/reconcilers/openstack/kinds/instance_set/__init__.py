"""This package applies an InstanceSet. Start reading at `kind.py`, and then `instance.py`."""
