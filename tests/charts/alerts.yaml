# Cases for `promtool test rules`. Samples are a minute apart, and the clock starts at zero.
rule_files:
  - ../../charts/ebbtide/alerts/*.yaml

tests:
  - name: a failover is no alert, but a Lease that stays free is
    interval: 1m
    input_series:
      - series: ebbtide_build_info{job="ebbtide", instance="a"}
        values: 1x30
      - series: leader_election_master_status{job="ebbtide", instance="a", name="ebbtide-schedules-default"}
        values: 1x4 0x25
      - series: leader_election_master_status{job="ebbtide", instance="b", name="ebbtide-schedules-default"}
        values: 0x6 1x12 0x10
      - series: leader_election_master_status{job="ebbtide", instance="a", name="ebbtide-other-default"}
        values: 1x30
      - series: leader_election_master_status{job="another", name="another"}
        values: 0x30
    alert_rule_test:
      - {eval_time: 6m, alertname: EbbtideNoLeader, exp_alerts: []}
      - {eval_time: 19m, alertname: EbbtideNoLeader, exp_alerts: []}
      - eval_time: 26m
        alertname: EbbtideNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: ebbtide, name: ebbtide-schedules-default}
            exp_annotations:
              summary: Ebbtide has no leader, so nothing sleeps or wakes.
              description: No replica of ebbtide holds the Lease ebbtide-schedules-default. Read each replica's /readyz and log.

  - name: every replica is down or gone, while another release runs
    interval: 1m
    input_series:
      - series: ebbtide_build_info{job="ebbtide", instance="a"}
        values: 1x9 stale
      - series: leader_election_master_status{job="ebbtide", instance="a", name="ebbtide-schedules-default"}
        values: 1x9 stale
      - series: ebbtide_build_info{job="another", instance="b"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 13m, alertname: EbbtideNoLeader, exp_alerts: []}
      - eval_time: 16m
        alertname: EbbtideNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: ebbtide}
            exp_annotations:
              summary: Ebbtide has no leader, so nothing sleeps or wakes.
              description: No replica of ebbtide can be scraped. Check that its Pods run.

  - name: a replica without leader election needs no leader
    interval: 1m
    input_series:
      - series: ebbtide_build_info{job="ebbtide", instance="a"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 20m, alertname: EbbtideNoLeader, exp_alerts: []}

  - name: a watch that went silent is blind, unlike one that is answered or never was
    interval: 1m
    input_series:
      - series: ebbtide_watch_last_contact_timestamp_seconds{job="ebbtide", instance="a", resource="deployments.apps"}
        values: 0+60x5 300x14 1260+60x5
      - series: ebbtide_watch_last_contact_timestamp_seconds{job="ebbtide", instance="b", resource="deployments.apps"}
        values: 0+60x26
      - series: ebbtide_watch_last_contact_timestamp_seconds{job="ebbtide", instance="a", resource="applications.argoproj.io"}
        values: 0x26
    alert_rule_test:
      - {eval_time: 14m, alertname: EbbtideWatchBlind, exp_alerts: []}
      - eval_time: 17m
        alertname: EbbtideWatchBlind
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, instance: a, resource: deployments.apps}
            exp_annotations:
              summary: A replica of Ebbtide no longer sees changes.
              description: The API server has not answered the watch of deployments.apps by a for 12m 0s. Read that replica's /readyz and log.
      - {eval_time: 22m, alertname: EbbtideWatchBlind, exp_alerts: []}

  - name: a stalled object fires across a failover, and a paused or busy one never does
    interval: 1m
    input_series:
      - series: ebbtide_object_condition{job="ebbtide", instance="a", kind="LightsOutSchedule", name="typo", type="Stalled", reason="InvalidSpec"}
        values: 1x9 stale
      - series: ebbtide_object_condition{job="ebbtide", instance="b", kind="LightsOutSchedule", name="typo", type="Stalled", reason="InvalidSpec"}
        values: _x11 1x9 stale
      - series: ebbtide_object_condition{job="ebbtide", kind="LightsOutNamespaceSchedule", namespace="shop", name="second", type="Stalled", reason="Superseded"}
        values: 1x20 stale
      - series: ebbtide_object_condition{job="ebbtide", kind="LightsOutSchedule", name="paused", type="Stalled", reason="Paused"}
        values: 1x30
      - series: ebbtide_object_condition{job="ebbtide", kind="LightsOutSchedule", name="busy", type="Reconciling", reason="Scaling"}
        values: 1x30
    alert_rule_test:
      - {eval_time: 14m, alertname: EbbtideObjectStalled, exp_alerts: []}
      - eval_time: 16m
        alertname: EbbtideObjectStalled
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, kind: LightsOutSchedule, name: typo, reason: InvalidSpec}
            exp_annotations:
              summary: An object is stalled, and somebody has to act.
              description: LightsOutSchedule typo is stalled (InvalidSpec). The message of its Stalled condition says what to do.
          - exp_labels: {severity: warning, job: ebbtide, kind: LightsOutNamespaceSchedule, namespace: shop, name: second, reason: Superseded}
            exp_annotations:
              summary: An object is stalled, and somebody has to act.
              description: LightsOutNamespaceSchedule shop/second is stalled (Superseded). The message of its Stalled condition says what to do.
      - {eval_time: 24m, alertname: EbbtideObjectStalled, exp_alerts: []}

  - name: a namespace that stays unready fires across a failover, and a slow start does not
    interval: 1m
    input_series:
      - series: ebbtide_namespace_unready_workloads{job="ebbtide", instance="a", schedule="office", namespace="shop"}
        values: 5x9 stale
      - series: ebbtide_namespace_unready_workloads{job="ebbtide", instance="b", schedule="office", namespace="shop"}
        values: _x11 2x9 0x9
      - series: ebbtide_namespace_unready_workloads{job="ebbtide", schedule="office", namespace="slow"}
        values: 3x10 0x19
    alert_rule_test:
      - {eval_time: 14m, alertname: EbbtideNamespaceNotReady, exp_alerts: []}
      - eval_time: 16m
        alertname: EbbtideNamespaceNotReady
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, schedule: office, namespace: shop}
            exp_annotations:
              summary: A namespace should be awake, but is not Ready.
              description: "Workloads and cloud resources not Ready in shop: 2. The WorkloadsReady condition of the schedule office says what blocks each of them."
      - {eval_time: 24m, alertname: EbbtideNamespaceNotReady, exp_alerts: []}

  - name: the frozen count of a paused schedule, of any kind, is no alert
    interval: 1m
    input_series:
      - series: ebbtide_namespace_unready_workloads{job="ebbtide", schedule="office", namespace="shop"}
        values: 1x20
      - series: ebbtide_object_condition{job="ebbtide", controller="schedules", kind="LightsOutSchedule", name="office", type="Stalled", reason="Paused"}
        values: 1x20
      - series: ebbtide_namespace_unready_workloads{job="ebbtide", schedule="lab/own", namespace="lab"}
        values: 1x20
      - series: ebbtide_object_condition{job="ebbtide", controller="schedules", kind="LightsOutNamespaceSchedule", namespace="lab", name="own", type="Stalled", reason="Paused"}
        values: 1x20
      - series: ebbtide_namespace_unready_workloads{job="ebbtide", schedule="ClusterSleepPolicy/rome", namespace="mail"}
        values: 1x20
      - series: ebbtide_object_condition{job="ebbtide", controller="schedules", kind="ClusterSleepPolicy", name="rome", type="Stalled", reason="Paused"}
        values: 1x20
      - series: ebbtide_namespace_unready_workloads{job="ebbtide", schedule="SleepPolicy/docs/own", namespace="docs"}
        values: 1x20
      - series: ebbtide_object_condition{job="ebbtide", controller="schedules", kind="SleepPolicy", namespace="docs", name="own", type="Stalled", reason="Paused"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 20m, alertname: EbbtideNamespaceNotReady, exp_alerts: []}

  - name: a dependency that its dependants have given up on is one alert, until it is Ready
    interval: 1m
    input_series:
      - series: ebbtide_namespace_dependency_overdue{job="ebbtide", schedule="ClusterSleepPolicy/rome", namespace="mail", dependency="platform"}
        values: 1x5 stale
      - series: ebbtide_namespace_dependency_overdue{job="ebbtide", schedule="SleepPolicy/docs/own", namespace="docs", dependency="platform"}
        values: 1x5 stale
    alert_rule_test:
      - eval_time: 3m
        alertname: EbbtideDependencyNotReady
        exp_alerts:
          - exp_labels: {job: ebbtide, dependency: platform, severity: warning}
            exp_annotations:
              summary: Namespaces have woken without a namespace that they depend on.
              description: >-
                platform was not Ready within the wake timeout, and its dependants no longer wait for it: 2.
                `ebbtide status -n platform` says what blocks it.
      - {eval_time: 10m, alertname: EbbtideDependencyNotReady, exp_alerts: []}

  - name: a short outage of AWS is no alert, and neither is a stack that does not exist yet
    interval: 1m
    input_series:
      - series: ebbtide_aws_requests_total{job="ebbtide", service="cloudformation", code="ValidationError"}
        values: 0+9x60
      - series: ebbtide_aws_requests_total{job="ebbtide", service="rds", code="OK"}
        values: 0+1x20 20x40
      - series: ebbtide_aws_requests_total{job="ebbtide", service="rds", code="ExpiredToken"}
        values: 0x20 1+1x39
    alert_rule_test:
      - {eval_time: 35m, alertname: EbbtideAwsUnanswered, exp_alerts: []}
      - eval_time: 50m
        alertname: EbbtideAwsUnanswered
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, service: rds}
            exp_annotations:
              summary: Most calls to an AWS service fail.
              description: More than half of the calls of ebbtide to rds fail. The metric ebbtide_aws_requests_total has the errors in its label "code".

  - name: a slow creation is no alert, but an hour of waiting is, whatever its reasons
    interval: 1m
    input_series:
      - series: ebbtide_object_condition{job="ebbtide", controller="aws-postgreses", kind="Postgres", namespace="shop", name="db", type="Reconciling", reason="Creating"}
        values: 1x25 stale
      - series: ebbtide_object_condition{job="ebbtide", controller="aws-s3buckets", kind="S3Bucket", namespace="shop", name="uploads", type="Reconciling", reason="Creating"}
        values: 1x5 stale
      - series: ebbtide_object_condition{job="ebbtide", controller="aws-s3buckets", kind="S3Bucket", namespace="shop", name="uploads", type="Reconciling", reason="PRINCIPAL_NOT_FOUND"}
        values: _x6 1x70
      - series: ebbtide_object_condition{job="ebbtide", controller="aws-sqsqueues", kind="SQSQueue", namespace="shop", name="orders", type="Drifted", reason="InSync"}
        values: 0x40 stale
      - series: ebbtide_object_condition{job="ebbtide", controller="aws-sqsqueues", kind="SQSQueue", namespace="shop", name="orders", type="Drifted", reason="Drifted"}
        values: _x41 1x30
    alert_rule_test:
      - {eval_time: 40m, alertname: EbbtideAwsObjectNotReady, exp_alerts: []}
      - {eval_time: 40m, alertname: EbbtideAwsDrifted, exp_alerts: []}
      - eval_time: 65m
        alertname: EbbtideAwsObjectNotReady
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, kind: S3Bucket, namespace: shop, name: uploads}
            exp_annotations:
              summary: An AWS object has been reconciling for an hour.
              description: S3Bucket shop/uploads is not Ready. The message of its Reconciling condition says what it waits for.
      - eval_time: 65m
        alertname: EbbtideAwsDrifted
        exp_alerts:
          - exp_labels: {severity: info, job: ebbtide, kind: SQSQueue, namespace: shop, name: orders}
            exp_annotations:
              summary: An AWS resource was changed outside Ebbtide.
              description: SQSQueue shop/orders differs from its template. The message of its Drifted condition names the properties.

  - name: a short outage of a cloud is no alert, and neither is a server that boots
    interval: 1m
    input_series:
      - series: ebbtide_openstack_requests_total{job="ebbtide", service="compute", result="Unavailable"}
        values: 0+1x5 5x14 6+1x30
      - series: ebbtide_object_condition{job="ebbtide", controller="openstack-instancesets", kind="InstanceSet", namespace="shop", name="web", type="Reconciling", reason="InProgress"}
        values: 1x5 stale
      - series: ebbtide_object_condition{job="ebbtide", controller="openstack-instancesets", kind="InstanceSet", namespace="shop", name="db", type="Reconciling", reason="QuotaExceeded"}
        values: 1x50
    alert_rule_test:
      - {eval_time: 25m, alertname: EbbtideOpenStackUnanswered, exp_alerts: []}
      - {eval_time: 25m, alertname: EbbtideOpenStackObjectNotReady, exp_alerts: []}
      - eval_time: 40m
        alertname: EbbtideOpenStackUnanswered
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, service: compute}
            exp_annotations:
              summary: An OpenStack service does not answer.
              description: Requests of ebbtide to compute keep failing. The log line "reconcile failed" names the objects.
      - eval_time: 40m
        alertname: EbbtideOpenStackObjectNotReady
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, kind: InstanceSet, namespace: shop, name: db}
            exp_annotations:
              summary: An OpenStack object has been reconciling for half an hour.
              description: InstanceSet shop/db is not Ready. The message of its Reconciling condition says what it waits for.

  - name: a start on AWS that soon finds capacity is no alert, but one that keeps failing is
    interval: 1m
    input_series:
      - series: ebbtide_sleep_target_failed_starts{job="ebbtide", kind="AWSSleepTarget", namespace="shop", name="soon", reason="NoCapacity"}
        values: 1x2 stale
      - series: ebbtide_sleep_target_failed_starts{job="ebbtide", kind="AWSSleepTarget", namespace="shop", name="legacy", reason="NoCapacity"}
        values: 1x3 stale
      - series: ebbtide_sleep_target_failed_starts{job="ebbtide", kind="AWSSleepTarget", namespace="shop", name="legacy", reason="CannotReachCloud"}
        values: _x4 1x10 stale
    alert_rule_test:
      - {eval_time: 4m, alertname: EbbtideAwsStartFailing, exp_alerts: []}
      - eval_time: 6m
        alertname: EbbtideAwsStartFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, kind: AWSSleepTarget, namespace: shop, name: legacy}
            exp_annotations:
              summary: An AWS resource that Ebbtide stopped does not start.
              description: AWSSleepTarget shop/legacy cannot start a resource, and keeps trying. Its StartFailed condition says why. If the target is gone, its AWSSleepRecord lists the resources.
      - {eval_time: 20m, alertname: EbbtideAwsStartFailing, exp_alerts: []}

  - name: a start on OpenStack that soon finds capacity is no alert, but one that keeps failing is
    interval: 1m
    input_series:
      - series: ebbtide_sleep_target_failed_starts{job="ebbtide", kind="OpenStackSleepTarget", namespace="shop", name="soon", reason="NoCapacity"}
        values: 1x2 stale
      - series: ebbtide_sleep_target_failed_starts{job="ebbtide", kind="OpenStackSleepTarget", namespace="shop", name="legacy", reason="NoCapacity"}
        values: 1x3 stale
      - series: ebbtide_sleep_target_failed_starts{job="ebbtide", kind="OpenStackSleepTarget", namespace="shop", name="legacy", reason="CannotReachCloud"}
        values: _x4 1x10 stale
    alert_rule_test:
      - {eval_time: 4m, alertname: EbbtideOpenStackStartFailing, exp_alerts: []}
      - eval_time: 6m
        alertname: EbbtideOpenStackStartFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, kind: OpenStackSleepTarget, namespace: shop, name: legacy}
            exp_annotations:
              summary: An OpenStack resource that Ebbtide stopped does not start.
              description: OpenStackSleepTarget shop/legacy cannot start a resource, and keeps trying. Its StartFailed condition says why. If the target is gone, its OpenStackSleepRecord lists the resources.
      - {eval_time: 20m, alertname: EbbtideOpenStackStartFailing, exp_alerts: []}

  - name: one failed download is no alert, and neither is a registry's challenge
    interval: 1m
    input_series:
      - series: ebbtide_downloads_total{job="ebbtide", result="DownloadError"}
        values: 0x4 1x64 2x14 3x14 4x14 5x14
      - series: ebbtide_downloads_total{job="ebbtide", result="Denied"}
        values: 0+1x130
    alert_rule_test:
      - {eval_time: 20m, alertname: EbbtideDownloadsFailing, exp_alerts: []}
      - {eval_time: 60m, alertname: EbbtideDownloadsFailing, exp_alerts: []}
      - eval_time: 120m
        alertname: EbbtideDownloadsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide}
            exp_annotations:
              summary: Releases or images cannot be downloaded.
              description: Downloads of ebbtide keep failing. The Ready condition of the objects that wait for them gives the cause.

  - name: an import of 40 minutes is no alert, and neither is a deleted release in use
    interval: 1m
    input_series:
      - series: ebbtide_object_condition{job="ebbtide", controller="clusterstacks-openstacknodeimagereleases", kind="OpenStackNodeImageRelease", namespace="shop", name="slow", type="Reconciling", reason="OpenStackImageNotImportedYet"}
        values: 1x40 stale
      - series: ebbtide_object_condition{job="ebbtide", controller="clusterstacks-clusterstackreleases", kind="ClusterStackRelease", namespace="shop", name="old", type="Reconciling", reason="InUse"}
        values: 1x80
      - series: ebbtide_object_condition{job="ebbtide", controller="clusterstacks-clusterstacks", kind="ClusterStack", namespace="shop", name="scs", type="Reconciling", reason="FailedToSync"}
        values: 1x80
    alert_rule_test:
      - {eval_time: 39m, alertname: EbbtideClusterStackObjectNotReady, exp_alerts: []}
      - eval_time: 70m
        alertname: EbbtideClusterStackObjectNotReady
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, kind: ClusterStack, namespace: shop, name: scs}
            exp_annotations:
              summary: An object of a cluster stack has been reconciling for an hour.
              description: ClusterStack shop/scs is not Ready. The message of its Reconciling condition says what it waits for.

  - name: add-ons that stay changed are an alert, and so is a version that does not fit its class
    interval: 1m
    input_series:
      - series: ebbtide_object_condition{job="ebbtide", controller="clusterstacks-clusteraddons", kind="ClusterAddon", namespace="shop", name="repaired", type="Drifted", reason="Drifted"}
        values: 1x30 stale
      - series: ebbtide_object_condition{job="ebbtide", controller="clusterstacks-clusteraddons", kind="ClusterAddon", namespace="shop", name="changed", type="Drifted", reason="Drifted"}
        values: 1x80
      - series: ebbtide_object_condition{job="ebbtide", controller="clusterstacks-clusteraddons", kind="ClusterAddon", namespace="shop", name="fits", type="KubernetesVersionMatches", reason=""}
        values: 1x80
      - series: ebbtide_object_condition{job="ebbtide", controller="clusterstacks-clusteraddons", kind="ClusterAddon", namespace="shop", name="ahead", type="KubernetesVersionMatches", reason="KubernetesVersionMismatch"}
        values: 0x80
      - series: ebbtide_object_condition{job="ebbtide", controller="clusterstacks-clusteraddons", kind="ClusterAddon", namespace="shop", name="paused", type="Reconciling", reason="ClusterPaused"}
        values: 1x80
    alert_rule_test:
      - {eval_time: 50m, alertname: EbbtideClusterAddonsDrifted, exp_alerts: []}
      - {eval_time: 10m, alertname: EbbtideClusterVersionMismatch, exp_alerts: []}
      - {eval_time: 70m, alertname: EbbtideClusterStackObjectNotReady, exp_alerts: []}
      - eval_time: 70m
        alertname: EbbtideClusterAddonsDrifted
        exp_alerts:
          - exp_labels: {severity: info, job: ebbtide, namespace: shop, name: changed}
            exp_annotations:
              summary: Somebody has changed a cluster's add-ons.
              description: Objects of ClusterAddon shop/changed have differed from what was applied for an hour. The message of its Drifted condition names them.
      - eval_time: 20m
        alertname: EbbtideClusterVersionMismatch
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, namespace: shop, name: ahead}
            exp_annotations:
              summary: A Cluster asks for another version of Kubernetes than its class is for.
              description: The Cluster of ClusterAddon shop/ahead may fail to create machines. The message of the condition KubernetesVersionMatches gives both versions.

  - name: a short drift is no alert, and neither is a cluster that is being built
    interval: 1m
    input_series:
      - series: ebbtide_object_condition{job="ebbtide", controller="addons-addonreleases", kind="AddonRelease", namespace="shop", name="short", type="Reconciling", reason="Modified"}
        values: 1x20 stale
      - series: ebbtide_object_condition{job="ebbtide", controller="addons-addonreleases", kind="AddonRelease", namespace="shop", name="new", type="Reconciling", reason="Pending"}
        values: 1x50
      - series: ebbtide_object_condition{job="ebbtide", controller="addons-addonreleases", kind="AddonRelease", namespace="shop", name="cni", type="Reconciling", reason="NotReady"}
        values: 1x50
    alert_rule_test:
      - {eval_time: 19m, alertname: EbbtideAddonNotReady, exp_alerts: []}
      - eval_time: 40m
        alertname: EbbtideAddonNotReady
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, namespace: shop, name: cni}
            exp_annotations:
              summary: An add-on has not been ready on a cluster for half an hour.
              description: AddonRelease shop/cni is not ready, or has drifted, or its cluster is out of reach. The message of its Ready condition says which.

  - name: the waker and idleness raise alerts for what lasts, and for what an administrator can mend
    interval: 1m
    input_series:
      - series: ebbtide_waker_ready_endpoints{job="ebbtide", instance="a"}
        values: 2x3 0x2 2x13 0x20
      - series: ebbtide_waker_uncovered_services{job="ebbtide", instance="a", namespace="shop", reason="Headless"}
        values: 1x40
      - series: ebbtide_waker_uncovered_services{job="ebbtide", instance="a", namespace="lab", reason="NoFreePort"}
        values: _x20 3x20
      - series: ebbtide_wake_requests_total{job="ebbtide", instance="a", result="NightLimit"}
        values: 0+1x40
      - series: ebbtide_wake_requests_total{job="ebbtide", instance="a", result="ClusterLimit"}
        values: 0x20 1x20
      - series: ebbtide_waker_writes_total{job="ebbtide", instance="w", result="Failed"}
        values: 0x20 1x20
      - series: ebbtide_idleness_namespaces{job="ebbtide", instance="a", traffic="QueryFailed"}
        values: 4x5 0x10 4x25
    alert_rule_test:
      - {eval_time: 15m, alertname: EbbtideWakerUnavailable, exp_alerts: []}
      - {eval_time: 15m, alertname: EbbtideWakerCannotCover, exp_alerts: []}
      - {eval_time: 15m, alertname: EbbtideWakesNotGranted, exp_alerts: []}
      - {eval_time: 20m, alertname: EbbtideIdlenessBlind, exp_alerts: []}
      - eval_time: 35m
        alertname: EbbtideWakerUnavailable
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide}
            exp_annotations:
              summary: No waker is ready, so no request can wake a namespace.
              description: Visitors of sleeping Services get their ingress controller's error. Check the Pods of ebbtide-waker, and that their nodes stay through the night.
      - eval_time: 35m
        alertname: EbbtideWakerCannotCover
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, reason: NoFreePort}
            exp_annotations:
              summary: The operator cannot point some sleeping Services at the waker.
              description: "Services with the reason NoFreePort: 3. `ebbtide status` names them."
      - eval_time: 35m
        alertname: EbbtideWakesNotGranted
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, result: ClusterLimit}
            exp_annotations:
              summary: Visitors have asked for a namespace to wake, and it has not.
              description: Requests already keep as many namespaces awake as waker.maxAwake allows. Look for a crawler, or raise the limit.
          - exp_labels: {severity: warning, job: ebbtide, result: Failed}
            exp_annotations:
              summary: Visitors have asked for a namespace to wake, and it has not.
              description: A waker could not write its SleepOverride. Read its log.
      - eval_time: 35m
        alertname: EbbtideIdlenessBlind
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide}
            exp_annotations:
              summary: Ebbtide cannot count requests, so nothing sleeps for idleness.
              description: "Namespaces that count as busy: 4. The leader's log says why its query to Prometheus fails."

  - name: short failures of the query count if they go on, and a missing series if it prolongs a wake
    interval: 1m
    input_series:
      - series: ebbtide_idleness_namespaces{job="ebbtide", traffic="QueryFailed", awake_by="Hours"}
        values: 3 0x48 3 0x48 3 0x48 3 0x48
      - series: ebbtide_idleness_namespaces{job="ebbtide", traffic="NoSeries", awake_by="Hours"}
        values: 9x200
      - series: ebbtide_idleness_namespaces{job="ebbtide", traffic="NoSeries", awake_by="Request"}
        values: 0x100 1x100
    alert_rule_test:
      - {eval_time: 100m, alertname: EbbtideIdlenessInterrupted, exp_alerts: []}
      - {eval_time: 100m, alertname: EbbtideWakeUnmeasured, exp_alerts: []}
      - eval_time: 190m
        alertname: EbbtideIdlenessInterrupted
        exp_alerts:
          - exp_labels: {severity: info, job: ebbtide}
            exp_annotations:
              summary: The query for requests keeps failing now and then, so little sleeps for idleness.
              description: It has failed in each of the last three hours. Look for failed scrapes of the ingress controller, and read the leader's log.
      - eval_time: 190m
        alertname: EbbtideWakeUnmeasured
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide}
            exp_annotations:
              summary: A wake on request does not end, because its namespace's requests are not counted.
              description: "Namespaces without a series: 1. `ebbtide status` names them. Check that their requests pass through the ingress controller that the query reads."

  - name: a channel that only fails, ledgers that are not kept, and a failing portal
    interval: 1m
    input_series:
      - series: ebbtide_notifications_total{job="ebbtide", channel="dead", result="Failed"}
        values: 0x30 1+1x40
      - series: ebbtide_notifications_total{job="ebbtide", channel="flaky", result="Failed"}
        values: 0+1x70
      - series: ebbtide_notifications_total{job="ebbtide", channel="flaky", result="Delivered"}
        values: 0+1x70
      - series: ebbtide_ledgers_unwritten{job="ebbtide"}
        values: 50x5 0x20 2x45
      - series: ebbtide_ledgers_dropped_total{job="ebbtide"}
        values: 0x30 1x40
      - series: ebbtide_portal_requests_total{job="ebbtide", code="504"}
        values: 0+10x70
      - series: ebbtide_portal_requests_total{job="ebbtide", code="503"}
        values: 0x30 5+5x40
    alert_rule_test:
      - {eval_time: 25m, alertname: EbbtideNotificationsFailing, exp_alerts: []}
      - {eval_time: 25m, alertname: EbbtideLedgersNotWritten, exp_alerts: []}
      - {eval_time: 25m, alertname: EbbtideLedgersDropped, exp_alerts: []}
      - {eval_time: 25m, alertname: EbbtidePortalFailing, exp_alerts: []}
      - eval_time: 65m
        alertname: EbbtideNotificationsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide, channel: dead}
            exp_annotations:
              summary: A channel gets none of its messages.
              description: The status of the NotificationChannel dead says why.
      - eval_time: 65m
        alertname: EbbtideLedgersNotWritten
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide}
            exp_annotations:
              summary: The operator cannot record savings, and a restart would lose those that it has seen.
              description: "SleepLedgers that lack a change: 2. Read the leader's log."
      - eval_time: 65m
        alertname: EbbtideLedgersDropped
        exp_alerts:
          - exp_labels: {severity: info, job: ebbtide}
            exp_annotations:
              summary: The savings of deleted namespaces are being forgotten before their 13 months are over.
              description: There are more of them than savings.maxDeletedNamespaces allows. Raise that limit.
      - eval_time: 65m
        alertname: EbbtidePortalFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: ebbtide}
            exp_annotations:
              summary: The portal answers more than a tenth of its requests with an error.
              description: Read the log of ebbtide-web.
