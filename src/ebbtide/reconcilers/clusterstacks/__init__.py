"""This area turns a release of a cluster stack into a ClusterClass and node images in Glance.

Each kind creates or waits for the next one, and repeats that one's message until it is Ready:

    ClusterStack -> ClusterStackRelease -> OpenStackClusterStackRelease -> OpenStackNodeImageRelease

A folder imports only from the folders below it:

    commands/      `ebbtide validate` for the folder of a release
    controllers/   one reconciler for each kind, and the caches and watches that feed them
    classes/       rendering a release's class chart, and applying and deleting its objects
    images/        finding, importing and verifying an image in Glance
    releases/      listing, downloading and reading releases, and deciding which ones to keep
    reconcile/     what the reconcilers share: the context, owner references and cache indexes
    api/           the kinds, their cached objects, and the names of releases
"""
