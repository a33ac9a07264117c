"""This area installs Helm charts on Cluster API's workload clusters, with no agent there.

    HelmOp --one for each cluster--> AddonRelease --helm--> a release on that cluster

A folder imports only from the groups that are listed below its own:

    controllers/    builds the three controllers

    helmop/         decides what each cluster gets and when, and never contacts a cluster
    addonrelease/   contacts one cluster, and installs, checks or uninstalls one release there
    clustergroup/   reports on the members of a ClusterGroup
    commands/       adds HelmOps to `ebbtide plan`

    cache/          holds the informers, their indexes and the watches
    values/         renders a HelmOp's values for a cluster
    reporting/      sums up AddonReleases for a status

    targeting/      matches clusters to targets, and applies a target's options

    api/            defines the kinds and their cached objects

Charts, Go templates, Helm's command lines, readiness and drift are in `reconcilers/helm`.
"""
