"""What kube-green and the downscalers have in a cluster."""

import base64
import json

from tests.support import objects as o

PY, GO = "py-kube-downscaler", "go-kube-downscaler"
RECORD = "downscaler/original-replicas"
IMAGES = {
    "kube-green": "example.invalid/kubegreen/kube-green:0.7.1",
    PY: "example.invalid/caas-team/py-kube-downscaler:26.4.0",
    GO: "example.invalid/caas-team/gokubedownscaler@sha256:" + "0" * 64,
}


def installed(tool, *args, namespace="tool", replicas=0, env=None, **container):
    obj = o.deployment(namespace, tool, replicas)
    variables = [{"name": name, "value": value} for name, value in (env or {}).items()]
    own = {"image": IMAGES[tool], "args": list(args), "env": variables}
    obj["spec"]["template"]["spec"]["containers"][0] |= own | container
    return obj


def settings(**values):
    """The annotations of a downscaler, as metadata."""
    return {"annotations": {f"downscaler/{k.replace('_', '-')}": v for k, v in values.items()}}


def sleep_info(namespace="a", name="hours", /, **spec):
    usual = {"weekdays": "1-5", "sleepAt": "20:00", "wakeUpAt": "08:00"}
    spec = {key: value for key, value in (usual | spec).items() if value is not None}
    return o.manifest("kube-green.com/v1alpha1", "SleepInfo", namespace, name, spec=spec)


def record(namespace="a", name="hours", *, older=None, **kinds):
    """Each keyword is a kind, with the spec to restore by the name of each of its objects."""
    groups = {"Deployment": "apps", "StatefulSet": "apps", "CronJob": "batch"}
    info = {
        f"{kind}.{groups.get(kind, 'example.com')}": {
            n: json.dumps({"spec": s}) for n, s in specs.items()
        }
        for kind, specs in kinds.items()
    }
    values = {"original-resource-info": info} | (older or {})
    data = {key: base64.b64encode(json.dumps(v).encode()).decode() for key, v in values.items()}
    labels = {"app.kubernetes.io/managed-by": "kube-green"}
    return o.manifest("v1", "Secret", namespace, f"sleepinfo-{name}", labels=labels, data=data)
