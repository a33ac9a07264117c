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
