# The chart puts the release's own job name into the job matcher of every selector.
groups:
  - name: ebbtide-aws
    rules:
      - alert: EbbtideAwsUnanswered
        # An object that was Ready stays Ready while AWS does not answer, so no other alert would fire.
        expr: |
          sum by (job, service) (
            rate(ebbtide_aws_requests_total{job="ebbtide"}[10m])
            unless rate(ebbtide_aws_requests_total{job="ebbtide", code=~"OK|ValidationError|.*NotFound.*"}[10m])
          ) / sum by (job, service) (rate(ebbtide_aws_requests_total{job="ebbtide"}[10m])) > 0.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Most calls to an AWS service fail.
          description: >-
            More than half of the calls of {{ $labels.job }} to {{ $labels.service }} fail.
            The metric ebbtide_aws_requests_total has the errors in its label "code".

      - alert: EbbtideAwsObjectNotReady
        # Creating a database takes a quarter of an hour. Stalled objects have an alert of their own.
        expr: |
          max by (job, kind, namespace, name) (
            max_over_time(ebbtide_object_condition{job="ebbtide", controller=~"aws-.+", type="Reconciling"}[2m])
          ) == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: An AWS object has been reconciling for an hour.
          description: >-
            {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not Ready.
            The message of its Reconciling condition says what it waits for.

      - alert: EbbtideAwsDrifted
        expr: |
          max by (job, kind, namespace, name) (
            max_over_time(ebbtide_object_condition{job="ebbtide", controller=~"aws-.+", type="Drifted"}[2m])
          ) == 1
        for: 15m
        labels:
          severity: info
        annotations:
          summary: An AWS resource was changed outside Ebbtide.
          description: >-
            {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} differs from its template.
            The message of its Drifted condition names the properties.

      - alert: EbbtideAwsStartFailing
        # The series outlives its target, so this also fires for a namespace that was deleted at night.
        expr: |
          max by (job, kind, namespace, name) (
            max_over_time(ebbtide_sleep_target_failed_starts{job="ebbtide", kind="AWSSleepTarget"}[2m])
          ) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An AWS resource that Ebbtide stopped does not start.
          description: >-
            {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} cannot start a resource, and keeps trying.
            Its StartFailed condition says why. If the target is gone, its AWSSleepRecord lists the resources.
