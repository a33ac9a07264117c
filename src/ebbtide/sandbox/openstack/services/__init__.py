"""Runs in OpenStack's own environment, under another name. It can import nothing of Ebbtide."""
