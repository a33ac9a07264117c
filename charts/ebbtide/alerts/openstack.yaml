# The chart puts the release's own job name into the job matcher of every selector.
groups:
  - name: ebbtide-openstack
    rules:
      - alert: EbbtideOpenStackUnanswered
        # An object that was Ready stays Ready while its cloud does not answer. Only one of many clouds
        # may be down, so this alert looks at how steadily requests fail, and not at their share.
        expr: |
          sum by (job, service) (rate(ebbtide_openstack_requests_total{job="ebbtide", result="Unavailable"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An OpenStack service does not answer.
          description: >-
            Requests of {{ $labels.job }} to {{ $labels.service }} keep failing.
            The log line "reconcile failed" names the objects.

      - alert: EbbtideOpenStackObjectNotReady
        # Stalled objects have an alert of their own.
        expr: |
          max by (job, kind, namespace, name) (
            max_over_time(ebbtide_object_condition{job="ebbtide", controller=~"openstack-.+", type="Reconciling"}[2m])
          ) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: An OpenStack object has been reconciling for half an hour.
          description: >-
            {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not Ready.
            The message of its Reconciling condition says what it waits for.

      - alert: EbbtideOpenStackStartFailing
        # The series outlives its target, so this also fires for a namespace that was deleted at night.
        expr: |
          max by (job, kind, namespace, name) (
            max_over_time(ebbtide_sleep_target_failed_starts{job="ebbtide", kind="OpenStackSleepTarget"}[2m])
          ) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An OpenStack resource that Ebbtide stopped does not start.
          description: >-
            {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} cannot start a resource, and keeps trying.
            Its StartFailed condition says why. If the target is gone, its OpenStackSleepRecord lists the resources.
