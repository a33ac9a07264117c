# The chart puts the release's own job name into the job matcher of every selector.
groups:
  - name: ebbtide-schedules
    rules:
      - alert: EbbtideNamespaceNotReady
        # Only the leader exports these metrics. The range of two minutes bridges a failover.
        # A paused schedule is left out, because its gauges are frozen. The label `schedule` has
        # the form `name` or `namespace/name`, and for a policy its kind comes first.
        expr: |
          max by (job, schedule, namespace) (
            max_over_time(ebbtide_namespace_unready_workloads{job="ebbtide"}[2m])
          ) > 0
          unless on (schedule) label_replace(
            label_join(
              ebbtide_object_condition{job="ebbtide", controller="schedules", type="Stalled", reason="Paused"},
              "schedule", "/", "kind", "namespace", "name"
            ),
            "schedule", "$1$2$3", "schedule", "(?:LightsOut[A-Za-z]*/|(.*SleepPolicy/))(?:/|([^/]+/))(.*)"
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A namespace should be awake, but is not Ready.
          description: >-
            Workloads and cloud resources not Ready in {{ $labels.namespace }}: {{ $value }}. The WorkloadsReady
            condition of the schedule {{ $labels.schedule }} says what blocks each of them.
      - alert: EbbtideDependencyNotReady
        # There is one alert for each dependency, however many namespaces depend on it.
        expr: |
          count by (job, dependency) (
            max by (job, dependency, namespace) (
              max_over_time(ebbtide_namespace_dependency_overdue{job="ebbtide"}[2m])
            )
          )
        labels:
          severity: warning
        annotations:
          summary: Namespaces have woken without a namespace that they depend on.
          description: >-
            {{ $labels.dependency }} was not Ready within the wake timeout, and its dependants no longer wait
            for it: {{ $value }}. `ebbtide status -n {{ $labels.dependency }}` says what blocks it.
      - alert: EbbtideWakerUnavailable
        # Only an operator that has a waker exports this metric.
        expr: |
          max by (job) (ebbtide_waker_ready_endpoints{job="ebbtide"}) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No waker is ready, so no request can wake a namespace.
          description: >-
            Visitors of sleeping Services get their ingress controller's error. Check the Pods of
            {{ $labels.job }}-waker, and that their nodes stay through the night.
      - alert: EbbtideWakerCannotCover
        # The other reasons are a team's own choice, and its SleepStatus names them.
        expr: |
          sum by (job, reason) (
            max by (job, namespace, reason) (
              max_over_time(ebbtide_waker_uncovered_services{job="ebbtide", reason=~"NoFreePort|WriteFailed"}[2m])
            )
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The operator cannot point some sleeping Services at the waker.
          description: >-
            Services with the reason {{ $labels.reason }}: {{ $value }}. `ebbtide status` names them.
      - alert: EbbtideWakesNotGranted
        expr: |
          sum by (job, result) (
            increase(ebbtide_wake_requests_total{job="ebbtide", result="ClusterLimit"}[30m])
            or increase(ebbtide_waker_writes_total{job="ebbtide", result="Failed"}[30m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: Visitors have asked for a namespace to wake, and it has not.
          description: >-
            {{ if eq $labels.result "Failed" }}A waker could not write its SleepOverride. Read its log.{{ else }}Requests
            already keep as many namespaces awake as waker.maxAwake allows. Look for a crawler, or raise the limit.{{ end }}
      - alert: EbbtideIdlenessBlind
        expr: |
          max by (job) (ebbtide_idleness_namespaces{job="ebbtide", traffic="QueryFailed"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Ebbtide cannot count requests, so nothing sleeps for idleness.
          description: >-
            Namespaces that count as busy: {{ $value }}. The leader's log says why its query to Prometheus fails.
      - alert: EbbtideIdlenessInterrupted
        # Each failure starts every namespace's idle time again, so one an hour prevents all sleep.
        expr: |
          max by (job) (max_over_time(ebbtide_idleness_namespaces{job="ebbtide", traffic="QueryFailed"}[1h])) > 0
        for: 3h
        labels:
          severity: info
        annotations:
          summary: The query for requests keeps failing now and then, so little sleeps for idleness.
          description: >-
            It has failed in each of the last three hours. Look for failed scrapes of the ingress controller,
            and read the leader's log.
      - alert: EbbtideWakeUnmeasured
        expr: |
          max by (job) (ebbtide_idleness_namespaces{job="ebbtide", traffic="NoSeries", awake_by="Request"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A wake on request does not end, because its namespace's requests are not counted.
          description: >-
            Namespaces without a series: {{ $value }}. `ebbtide status` names them. Check that their requests pass
            through the ingress controller that the query reads.
      - alert: EbbtideNotificationsFailing
        # A channel with a mistake in its Secret tries nothing, and raises EbbtideObjectStalled.
        expr: |
          sum by (job, channel) (increase(ebbtide_notifications_total{job="ebbtide", result="Failed"}[15m])) > 2
          unless sum by (job, channel) (increase(ebbtide_notifications_total{job="ebbtide", result="Delivered"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A channel gets none of its messages.
          description: >-
            The status of the NotificationChannel {{ $labels.channel }} says why.
      - alert: EbbtideLedgersNotWritten
        expr: |
          max by (job) (ebbtide_ledgers_unwritten{job="ebbtide"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The operator cannot record savings, and a restart would lose those that it has seen.
          description: >-
            SleepLedgers that lack a change: {{ $value }}. Read the leader's log.
      - alert: EbbtideLedgersDropped
        expr: |
          sum by (job) (increase(ebbtide_ledgers_dropped_total{job="ebbtide"}[6h])) > 0
        labels:
          severity: info
        annotations:
          summary: The savings of deleted namespaces are being forgotten before their 13 months are over.
          description: >-
            There are more of them than savings.maxDeletedNamespaces allows. Raise that limit.
      - alert: EbbtidePortalFailing
        # A 504 is a wait that has timed out, which is no fault of the portal's.
        expr: |
          sum by (job) (rate(ebbtide_portal_requests_total{job="ebbtide", code=~"50[023]"}[5m]))
          > 0.1 * sum by (job) (rate(ebbtide_portal_requests_total{job="ebbtide"}[5m]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The portal answers more than a tenth of its requests with an error.
          description: >-
            Read the log of {{ $labels.job }}-web.
