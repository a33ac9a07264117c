"""This package shows from manifests alone what the schedules would do, for `ebbtide plan`."""
