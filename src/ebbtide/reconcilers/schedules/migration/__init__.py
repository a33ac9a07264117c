"""This package converts the settings of kube-green and the downscalers, for `ebbtide migrate`.

Each tool's module says what that tool does with each workload. `policies.py` finds the policy and
the labels that do the same, and `takeover.py` writes the result. Only that and `reading.py` do I/O.
"""
