"""This package stops and starts cloud resources, for every area that has some.

A schedule asks with the annotation `ebbtide.io/power`, and the object's own area answers in the
status. Each package imports only from those below it:

    targets/   sleeps what something else built: finding it, recording it, and waking it in order
    drivers/   one module for each type of cloud resource, behind one protocol
    *.py       the annotation and its echo, the stages, and the Pods that keep a node up
"""
