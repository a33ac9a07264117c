"""This package stops and starts cloud resources at the request of the power annotation."""
