"""This package holds what the areas share. It imports no area and no cloud's client.

Each sub-package imports only the ones below it:

    commands/    what the commands of all areas share
    reconcile/   the object reconciler, its context, outcomes, consent, retries and child objects
    runtime/     controllers, watch handlers, Events, and what the process gives an area
    api/         models, conditions, status, cached objects, settings and permissions
    formats/     YAML documents, times, digests and parts of messages
"""
