# The chart puts the release's own job name into the job matcher of every selector.
groups:
  - name: ebbtide-clusterstacks
    rules:
      - alert: EbbtideDownloadsFailing
        # Retries come up to 15 minutes apart. Denied is left out because a registry begins every
        # login with a 401. Missing is left out because it stalls its object.
        expr: |
          sum by (job) (rate(ebbtide_downloads_total{job="ebbtide", result=~"DownloadError|Throttled"}[20m])) > 0
        for: 45m
        labels:
          severity: warning
        annotations:
          summary: Releases or images cannot be downloaded.
          description: >-
            Downloads of {{ $labels.job }} keep failing.
            The Ready condition of the objects that wait for them gives the cause.

      - alert: EbbtideClusterStackObjectNotReady
        # Stalled objects have an alert of their own. A deleted release may be InUse for months,
        # and a Cluster may be paused on purpose.
        expr: |
          max by (job, kind, namespace, name) (
            max_over_time(ebbtide_object_condition{job="ebbtide", controller=~"clusterstacks-.+", type="Reconciling", reason!~"InUse|ClusterPaused"}[2m])
          ) == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: An object of a cluster stack has been reconciling for an hour.
          description: >-
            {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not Ready.
            The message of its Reconciling condition says what it waits for.

      - alert: EbbtideClusterAddonsDrifted
        expr: |
          max by (job, namespace, name) (
            max_over_time(ebbtide_object_condition{job="ebbtide", controller="clusterstacks-clusteraddons", type="Drifted"}[2m])
          ) == 1
        for: 1h
        labels:
          severity: info
        annotations:
          summary: Somebody has changed a cluster's add-ons.
          description: >-
            Objects of ClusterAddon {{ $labels.namespace }}/{{ $labels.name }} have differed from
            what was applied for an hour. The message of its Drifted condition names them.

      - alert: EbbtideClusterVersionMismatch
        expr: |
          max by (job, namespace, name) (
            max_over_time(ebbtide_object_condition{job="ebbtide", controller="clusterstacks-clusteraddons", type="KubernetesVersionMatches", reason="KubernetesVersionMismatch"}[2m])
          ) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A Cluster asks for another version of Kubernetes than its class is for.
          description: >-
            The Cluster of ClusterAddon {{ $labels.namespace }}/{{ $labels.name }} may fail to create
            machines. The message of the condition KubernetesVersionMatches gives both versions.
