"""Manifests. Keys are spelt out here, and not imported, so that renaming a mark fails a test."""

LIGHTSOUT = "lightsout.techsupport.mk/"
MANAGED_BY = LIGHTSOUT + "managed-by"
ORIGINAL_REPLICAS = LIGHTSOUT + "original-replicas"
ORIGINAL_SUSPEND = LIGHTSOUT + "original-suspend"
ORIGINAL_POLICY = LIGHTSOUT + "original-hpa-scale-up-policy"
STATE = LIGHTSOUT + "state"
WARMING_UP_SINCE = LIGHTSOUT + "warming-up-since"
FINALIZER = LIGHTSOUT + "cleanup"
OWNER = "ebbtide.io/owner"
AWAKE_SINCE = "ebbtide.io/awake-since"
SLEEP_UNDONE = "ebbtide.io/sleep-undone"
GRACE_PERIOD = "ebbtide.io/grace-period"
POWER = "ebbtide.io/power"
WAKE_ORDER = "ebbtide.io/wake-order"
SLEEP_REPLICAS = "ebbtide.io/sleep-replicas"
PAUSED_REPLICAS = "autoscaling.keda.sh/paused-replicas"
PAUSED = "autoscaling.keda.sh/paused"
FIELD_OWNERS = "ebbtide.io/field-owners"

ALWAYS_UP = {"upscale": "* * * * *", "downscale": "0 0 29 2 *"}
ALWAYS_DOWN = {"upscale": "0 0 29 2 *", "downscale": "* * * * *"}


def manifest(api_version, kind, namespace, name, *, labels=None, annotations=None, **rest):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}


def namespace(name, **metadata):
    return manifest("v1", "Namespace", "", name, **metadata)


def _pod(name, *, held=False, **spec):
    annotations = {"sandbox.ebbtide.io/hold": "true"} if held else {}
    return {
        "metadata": {"labels": {"app": name}, "annotations": annotations},
        "spec": {"containers": [{"name": "main", "image": "example.invalid/app"}], **spec},
    }


def deployment(namespace, name="web", replicas=3, *, held=False, kind="Deployment", **metadata):
    """The Pods of a `held` one do not become Ready."""
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": _pod(name, held=held),
    }
    return manifest("apps/v1", kind, namespace, name, spec=spec, **metadata)


def stateful_set(namespace, name="db", replicas=2, **metadata):
    return deployment(namespace, name, replicas, kind="StatefulSet", **metadata)


def daemon_set(namespace, name="agent", *, sleeps=False):
    obj = deployment(
        namespace, name, kind="DaemonSet", annotations=sleeps and {SLEEP_REPLICAS: "0"}
    )
    del obj["spec"]["replicas"]
    return obj


def budget(namespace, min_available, name="web"):
    spec = {"minAvailable": min_available, "selector": {"matchLabels": {"app": name}}}
    return manifest("policy/v1", "PodDisruptionBudget", namespace, name, spec=spec)


def cron_job(namespace, name="report", *, suspend=False, **metadata):
    job = {"spec": {"template": _pod(name, restartPolicy="Never")}}
    spec = {"schedule": "0 0 29 2 *", "suspend": suspend, "jobTemplate": job}
    return manifest("batch/v1", "CronJob", namespace, name, spec=spec, **metadata)


def hpa(namespace, name="web", *, policy=None, **metadata):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    spec = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 9}
    if policy:
        spec["behavior"] = {"scaleUp": {"selectPolicy": policy}}
    kind = "HorizontalPodAutoscaler"
    return manifest("autoscaling/v2", kind, namespace, name, spec=spec, **metadata)


def pod(namespace, name="debug", *, finalizers=(), **metadata):
    obj = manifest("v1", "Pod", namespace, name, spec=_pod(name)["spec"], **metadata)
    obj["metadata"]["finalizers"] = list(finalizers)
    return obj


def rollout(namespace, name="canary", replicas=4, **metadata):
    obj = deployment(namespace, name, replicas, kind="Rollout", **metadata)
    return obj | {"apiVersion": "argoproj.io/v1alpha1"}


def machine_deployment(namespace, name="workers", **metadata):
    reference = {"apiGroup": "example.com", "kind": "MachineTemplate", "name": name}
    machine = {
        "clusterName": "dev",
        "bootstrap": {"dataSecretName": "x"},
        "infrastructureRef": reference,
    }
    spec = {
        "clusterName": "dev",
        "replicas": 3,
        "selector": {"matchLabels": {"a": "b"}},
        "template": {"spec": machine},
    }
    version = "cluster.x-k8s.io/v1beta2"
    return manifest(version, "MachineDeployment", namespace, name, spec=spec, **metadata)


def scaled_object(namespace, name="web", *, paused=None):
    spec = {"scaleTargetRef": {"name": name}, "triggers": [{"type": "cron", "metadata": {}}]}
    annotations = paused and {PAUSED_REPLICAS: paused}
    version = "keda.sh/v1alpha1"
    return manifest(version, "ScaledObject", namespace, name, spec=spec, annotations=annotations)


def scaled_job(namespace, name="worker", *, paused=None):
    spec, annotations = {"jobTargetRef": {"template": _pod(name)}}, paused and {PAUSED: paused}
    version = "keda.sh/v1alpha1"
    return manifest(version, "ScaledJob", namespace, name, spec=spec, annotations=annotations)


def route(namespace, name="shop", **metadata):
    """Of a custom kind in a group under k8s.io, as the Gateway API's kinds are."""
    return manifest("example.k8s.io/v1", "Route", namespace, name, spec={"weight": 0}, **metadata)


def broker(namespace, name="queue", **metadata):
    """Of a kind that some other operator might have."""
    spec = {"pools": [{"count": 3}, {"count": 2}]}
    return manifest("example.com/v1", "Broker", namespace, name, spec=spec, **metadata)


def brokers(**fields):
    """An entry of `customResources`."""
    way = {} if "delete" in fields else {"setFields": [{"path": "/spec/pools/*/count", "value": 0}]}
    return {"group": "example.com", "version": "v1", "kind": "Broker"} | way | fields


def postgres(namespace, name="db", *, sleep="Stop", **metadata):
    spec = {"sleep": sleep} if sleep else {}
    return manifest("aws.ebbtide.io/v1alpha1", "Postgres", namespace, name, spec=spec, **metadata)


def sleep_target(namespace, name="legacy", *, annotations=None, **spec):
    version, spec = "aws.ebbtide.io/v1alpha1", {"types": ["EC2Instance"]} | spec
    return manifest(version, "AWSSleepTarget", namespace, name, spec=spec, annotations=annotations)


def sleep_record(target):
    kind, name = target["kind"].replace("Target", "Record"), "{namespace}.{name}"
    return manifest(target["apiVersion"], kind, "", name.format_map(target["metadata"]))


def node(name, *, machine="", labels=None, is_ready=True):
    spec = {"providerID": f"aws:///eu-west-1a/{machine}"} if machine else {}
    status = {"conditions": [{"type": "Ready", "status": str(is_ready)}]}
    return manifest("v1", "Node", "", name, labels=labels, spec=spec, status=status)


def pod_on(node, namespace, name="debug", *, owner="", **metadata):
    """No kubelet confirms its end, so it has no grace period. `owner` is a kind."""
    obj = pod(namespace, name, **metadata)
    obj["spec"] |= {"nodeName": node["metadata"]["name"], "terminationGracePeriodSeconds": 0}
    if owner:  # The garbage collector keeps a Pod whose owner is of a group that it does not know.
        reference = {"apiVersion": "example.invalid/v1", "kind": owner, "name": name, "uid": "1"}
        obj["metadata"]["ownerReferences"] = [reference]
    return obj


def node_pool(name, namespace, *, annotations=None, **spec):
    labels = namespace and {"ebbtide.io/namespace": namespace}
    version, metadata = "karpenter.sh/v1", {"labels": labels, "annotations": annotations}
    return manifest(version, "NodePool", "", name, spec={"template": {}} | spec, **metadata)


def override(namespace, state, until, *, name="late", since=None):
    spec = {"state": state, "until": until} | ({"from": since} if since else {})
    return manifest("ebbtide.io/v1alpha1", "SleepOverride", namespace, name, spec=spec)


def calendar(name="closed", **spec):
    return manifest("ebbtide.io/v1alpha1", "HolidayCalendar", "", name, spec=spec)


def application(namespace, name, target, *, server="https://kubernetes.default.svc", **metadata):
    spec = {"project": "default", "destination": {"server": server, "namespace": target}}
    return manifest("argoproj.io/v1alpha1", "Application", namespace, name, spec=spec, **metadata)


def kustomization(namespace, name, *, labels=None, annotations=None, **spec):
    spec |= {"interval": "1m", "prune": True, "sourceRef": {"kind": "GitRepository", "name": "x"}}
    version, metadata = (
        "kustomize.toolkit.fluxcd.io/v1",
        {"labels": labels, "annotations": annotations},
    )
    return manifest(version, "Kustomization", namespace, name, spec=spec, **metadata)


def helm_release(namespace, name, *, labels=None, **spec):
    spec |= {"interval": "1m", "chartRef": {"kind": "OCIRepository", "name": "x"}}
    version = "helm.toolkit.fluxcd.io/v2"
    return manifest(version, "HelmRelease", namespace, name, spec=spec, labels=labels)


def schedule(name="office", *, namespace="", grace=None, annotations=None, **spec):
    """Up from 08:00 to 20:00 UTC on weekdays. With a `namespace`, it is of the namespaced kind."""
    kind = "LightsOutNamespaceSchedule" if namespace else "LightsOutSchedule"
    annotations = (annotations or {}) | ({GRACE_PERIOD: grace} if grace else {})
    spec = {"upscale": "0 8 * * 1-5", "downscale": "0 20 * * 1-5"} | spec
    version = LIGHTSOUT + "v1alpha1"
    return manifest(version, kind, namespace, name, annotations=annotations, spec=spec)


def policy(name="office", *, namespace="", labels=None, **spec):
    """Awake from 08:00 to 20:00 UTC on weekdays. With a `namespace`, it is a SleepPolicy."""
    kind = "SleepPolicy" if namespace else "ClusterSleepPolicy"
    spec = {"awake": ["Mon-Fri 08:00-20:00"]} | spec
    return manifest("ebbtide.io/v1alpha1", kind, namespace, name, labels=labels, spec=spec)


def sleep_status(namespace):
    return manifest("ebbtide.io/v1alpha1", "SleepStatus", namespace, "current")


def ledger(namespace, **status):
    return manifest("ebbtide.io/v1alpha1", "SleepLedger", "", namespace, status=status)


def price_list(name="default", **spec):
    spec = {"currency": "EUR", "cpuHour": "0.04", "memoryGiBHour": "0.005"} | spec
    return manifest("ebbtide.io/v1alpha1", "PriceList", "", name, spec=spec)


def channel(name, **spec):
    spec = {"urlSecretRef": {"name": "chat", "key": name}} | spec
    return manifest("ebbtide.io/v1alpha1", "NotificationChannel", "", name, spec=spec)


def sized(workload, cpu="500m", memory="1Gi"):
    """Give each of a workload's Pods these requests."""
    requests = {"cpu": cpu, "memory": memory}
    workload["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": requests}
    return workload


def slept_by_lightsout(name, original, key=ORIGINAL_REPLICAS):
    """The metadata that lightsout leaves on a sleeping workload."""
    return {"labels": {MANAGED_BY: name}, "annotations": {MANAGED_BY: name, key: str(original)}}


def open_crd(example):
    """A CRD that accepts anything, for the kind of `example`."""
    group, version = example["apiVersion"].split("/")
    plural = example["kind"].lower() + "s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Cluster" if example["kind"] == "NodePool" else "Namespaced",
        "names": {"kind": example["kind"], "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    kind = "CustomResourceDefinition"
    approval = {"api-approved.kubernetes.io": "unapproved"} if group.endswith(".k8s.io") else None
    name = f"{plural}.{group}"
    return manifest("apiextensions.k8s.io/v1", kind, "", name, spec=spec, annotations=approval)


GITOPS_EXAMPLES = [application("", "", ""), kustomization("", ""), helm_release("", "")]


def marks_of(obj):
    """The labels and annotations that either operator wrote. Most are in both places alike."""
    metadata = obj["metadata"]
    both = metadata.get("labels", {}) | metadata.get("annotations", {})
    return {key: value for key, value in both.items() if key.startswith((LIGHTSOUT, "ebbtide.io/"))}


def owners(obj, field):
    """The names of the field managers that own a field of the spec."""
    entries = obj["metadata"]["managedFields"]
    return {e["manager"] for e in entries if f"f:{field}" in e["fieldsV1"].get("f:spec", ())}
