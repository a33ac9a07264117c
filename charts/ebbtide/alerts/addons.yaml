# The chart puts the release's own job name into the job matcher of every selector.
groups:
  - name: ebbtide-addons
    rules:
      - alert: EbbtideAddonNotReady
        # Stalled objects have an alert of their own. A release that is paused, or that waits for
        # its cluster or for its turn in a rollout, is not a fault.
        expr: |
          max by (job, namespace, name) (
            max_over_time(ebbtide_object_condition{job="ebbtide", controller="addons-addonreleases", type="Reconciling", reason!~"Pending|OutOfSync|Paused|ClusterPaused"}[2m])
          ) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: An add-on has not been ready on a cluster for half an hour.
          description: >-
            AddonRelease {{ $labels.namespace }}/{{ $labels.name }} is not ready, or has drifted, or its
            cluster is out of reach. The message of its Ready condition says which.
