"""This package shows the schedules and their namespaces in `ebbtide status`."""
