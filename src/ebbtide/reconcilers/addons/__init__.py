"""Add-ons: Helm charts on Cluster API's workload clusters, with no agent there.

    HelmOp --one for each cluster--> AddonRelease --helm--> a release on that cluster

The HelmOp's controller decides what each cluster gets and when, and never contacts one. An
AddonRelease's controller contacts one cluster, and finds the truth there on every pass.

declare   settings, options, models, release_models, status
observe   caches, objects, references, charts, indexes, schemas, versions, workload, history,
          inputs, health
render    templates, engine, values, renderings, wishes, postrender
decide    targets, assignments, rollout, removals, dependencies, steps, readiness, drift (no I/O)
report    summary, redaction
act       helmops, groups, releases, deployer, operations, surroundings
"""
