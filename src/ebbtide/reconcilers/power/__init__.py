"""This package defines how a schedule asks a cloud object to sleep, and how the object answers.

The request is the annotation `ebbtide.io/power`. The object's own area stops and starts the
resources.
"""
