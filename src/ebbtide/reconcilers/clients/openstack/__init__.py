"""This package calls OpenStack with a tenant's credentials. Start reading at `clouds.py`."""
