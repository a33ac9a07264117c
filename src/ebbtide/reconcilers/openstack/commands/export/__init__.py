"""This package has `ebbtide openstack export`. Start reading at `manifests.py`."""
