"""This area turns a release of a cluster stack into a ClusterClass, node images and add-ons.

Each kind creates or waits for the next one, and repeats that one's message until it is Ready:

    ClusterStack -> ClusterStackRelease -> OpenStackClusterStackRelease -> OpenStackNodeImageRelease

A ClusterAddon stands beside those. It gives one Cluster the add-ons of its class's release.

A folder imports only from the folders below it:

    commands/        `ebbtide validate` and `ebbtide plan` for the folders of releases
    controllers/     one reconciler for each kind, and the caches and watches that feed them
    clusteraddons/   installing, upgrading and checking a release's add-ons on a workload cluster
    classes/         rendering a release's class chart, and applying and deleting its objects
    images/          finding, importing and verifying an image in Glance
    releases/        listing, downloading and reading releases, and deciding which ones to keep
    reconcile/       what the reconcilers share: the context, owner references and cache indexes
    api/             the kinds, their cached objects, and the names of releases
"""
