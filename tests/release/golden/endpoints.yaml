# Made from commit 5732528 by hack/golden.py. Do not edit.
routes: {/healthz: 200, /readyz: 200, /metrics: 200}
metrics:
  controller_runtime_active_workers:
    type: gauge
    labels: [controller]
  controller_runtime_max_concurrent_reconciles:
    type: gauge
    labels: [controller]
  controller_runtime_reconcile_errors_total:
    type: counter
    labels: [controller]
  controller_runtime_reconcile_time_seconds:
    type: histogram
    labels: [controller]
  controller_runtime_reconcile_timeouts_total:
    type: counter
    labels: [controller]
  controller_runtime_reconcile_total:
    type: counter
    labels: [controller, result]
  controller_runtime_terminal_reconcile_errors_total:
    type: counter
    labels: [controller]
  ebbtide_aws_request_duration_seconds:
    type: histogram
    labels: [service]
  ebbtide_aws_requests_total:
    type: counter
    labels: [code, operation, service]
  ebbtide_build_info:
    type: gauge
    labels: [shard, version]
  ebbtide_downloads_total:
    type: counter
    labels: [result]
  ebbtide_events_dropped_total:
    type: counter
    labels: []
  ebbtide_helm_runs_total:
    type: counter
    labels: [command, result]
  ebbtide_namespace_asleep_cloud_resources:
    type: gauge
    labels: [namespace, schedule, unit]
  ebbtide_namespace_asleep_workloads:
    type: gauge
    labels: [namespace, schedule]
  ebbtide_namespace_released_cpu_cores:
    type: gauge
    labels: [namespace, schedule]
  ebbtide_namespace_released_memory_bytes:
    type: gauge
    labels: [namespace, schedule]
  ebbtide_namespace_saved_hours_total:
    type: counter
    labels: [namespace, schedule, unit]
  ebbtide_namespace_unready_workloads:
    type: gauge
    labels: [namespace, schedule]
  ebbtide_namespace_wake_duration_seconds:
    type: gauge
    labels: [namespace, schedule]
  ebbtide_object_condition:
    type: gauge
    labels: [controller, kind, name, namespace, reason, type]
  ebbtide_openstack_request_duration_seconds:
    type: histogram
    labels: [service]
  ebbtide_openstack_requests_total:
    type: counter
    labels: [method, result, service]
  ebbtide_python_allocated_blocks:
    type: gauge
    labels: []
  ebbtide_watch_last_contact_timestamp_seconds:
    type: gauge
    labels: [controller, resource]
  leader_election_master_status:
    type: gauge
    labels: [name]
  lightsout_last_reconcile_timestamp_seconds:
    type: gauge
    labels: [schedule]
  lightsout_managed_workloads:
    type: gauge
    labels: [schedule, workload_type]
  lightsout_next_transition_seconds:
    type: gauge
    labels: [schedule, transition_type]
  lightsout_scaling_batches_total:
    type: counter
    labels: [direction, schedule]
  lightsout_scaling_duration_seconds:
    type: histogram
    labels: [direction, schedule]
  lightsout_scaling_errors_total:
    type: counter
    labels: [namespace, schedule, workload_type]
  lightsout_scaling_operations_total:
    type: counter
    labels: [namespace, operation, schedule, workload_type]
  lightsout_scaling_workloads_processed_total:
    type: counter
    labels: [direction, result, schedule]
  lightsout_schedule_state:
    type: gauge
    labels: [schedule]
  lightsout_stuck_terminating_pods:
    type: gauge
    labels: [namespace, schedule]
  rest_client_request_duration_seconds:
    type: histogram
    labels: [host, verb]
  rest_client_requests_total:
    type: counter
    labels: [code, host, method]
  workqueue_adds_total:
    type: counter
    labels: [controller, name]
  workqueue_depth:
    type: gauge
    labels: [controller, name]
  workqueue_longest_running_processor_seconds:
    type: gauge
    labels: [controller, name]
  workqueue_queue_duration_seconds:
    type: histogram
    labels: [controller, name]
  workqueue_retries_total:
    type: counter
    labels: [controller, name]
  workqueue_unfinished_work_seconds:
    type: gauge
    labels: [controller, name]
  workqueue_work_duration_seconds:
    type: histogram
    labels: [controller, name]
