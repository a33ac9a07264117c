"""This package fetches, renders and releases charts, for add-ons and cluster stacks.

It knows no area's kinds. Each part imports only parts that are listed below it:

    health/       finds the objects of a release that are not ready or have drifted
    releases/     connects to a cluster, reads a release's history, and queues runs of Helm
    charts/       resolves a chart's version, and downloads the chart
    templating/   runs Go templates
    program       runs the `helm` program
    archives      checks, reads and unpacks a chart's archive
    idleness      notices that a process only waits
    settings      defines the flags that all users of Helm share
"""
