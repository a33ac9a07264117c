"""This package has a driver for each type of cloud resource. Start reading at `base.py`."""
