"""This package holds what every kind shares. It knows no area, no cloud and no other project.

Each sub-package imports only the ones below it:

    commands/    what the commands of all areas share
    reconcile/   the object reconciler, its context, outcomes, consent, retries and child objects
    runtime/     controllers, watch handlers, Events, and what the process gives an area
    api/         models, conditions, status, cached objects, settings and permissions
    formats/     YAML documents, times, digests and parts of messages
"""
