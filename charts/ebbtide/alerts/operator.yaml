# The chart puts the release's own job name into the job matcher of every selector.
groups:
  - name: ebbtide-operator
    rules:
      - alert: EbbtideNoLeader
        # Replicas that run without leader election have no Lease to report, but do have a version.
        expr: |
          max by (job, name) (leader_election_master_status{job="ebbtide"}) == 0
          or absent(ebbtide_build_info{job="ebbtide"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Ebbtide has no leader, so nothing sleeps or wakes.
          description: >-
            {{ if $labels.name }}No replica of {{ $labels.job }} holds the Lease {{ $labels.name }}.
            Read each replica's /readyz and log.{{ else }}No replica of {{ $labels.job }} can be scraped.
            Check that its Pods run.{{ end }}

      - alert: EbbtideWatchBlind
        # The timestamp is zero for a kind that could never be read. Such a kind is either optional,
        # or it keeps the replica from leading, which raises EbbtideNoLeader.
        expr: |
          time() - (ebbtide_watch_last_contact_timestamp_seconds{job="ebbtide"} > 0) > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A replica of Ebbtide no longer sees changes.
          description: >-
            The API server has not answered the watch of {{ $labels.resource }} by
            {{ $labels.instance }} for {{ $value | humanizeDuration }}. Read that replica's /readyz and log.

      - alert: EbbtideObjectStalled
        # Only the leader exports this metric. The range of two minutes bridges a failover.
        expr: |
          max by (job, kind, namespace, name, reason) (
            max_over_time(ebbtide_object_condition{job="ebbtide", type="Stalled", reason!="Paused"}[2m])
          ) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An object is stalled, and somebody has to act.
          description: >-
            {{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} is
            stalled ({{ $labels.reason }}). The message of its Stalled condition says what to do.
