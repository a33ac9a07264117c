"""This package has one file for each sort of thing that sleeps.

To add a sort, subclass `planning.target.SleepTarget` in a new file, and list it in `registry.py`.
The informers, the RBAC, `ebbtide restore` and `ebbtide status` follow from that list.
"""
