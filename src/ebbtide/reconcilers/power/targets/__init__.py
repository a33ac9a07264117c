"""This package puts to sleep the cloud resources that something other than Ebbtide built.

An area supplies a `TargetCloud`, and the rest is the same for every cloud. A reconcile goes through
these modules in order, and `ebbtide restore` and `ebbtide preview` use the same ones:

    selection.py    which resources a target has chosen, and what it wants of them
    observation.py  what the cloud and the cluster say about each of those
    decisions.py    the next step for each, as a pure function
    execution.py    the record, and then the calls
    report.py       the status
"""
