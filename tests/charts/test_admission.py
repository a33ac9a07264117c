"""The chart, judged by the real API server."""

import json

import pytest

from ebbtide.reconcilers import areas
from tests.support import objects as o
from tests.support.chart import of_kind, only, render
from tests.support.waiting import eventually


async def test_every_option_is_valid_and_meets_the_restricted_profile(cluster):
    ns = await cluster.namespace(**{"pod-security.kubernetes.io/enforce": "restricted"})
    documents = render(
        namespace=ns,
        **only(*areas.NAMES),
        crds={"install": False},
        image={"repository": "example.invalid/ebbtide", "pullSecrets": ["pull"]},
        serviceAccount={"annotations": {"eks.amazonaws.com/role-arn": "arn:aws:iam::1:role/x"}},
        networkPolicy={"enabled": True, "ingressFrom": [{"podSelector": {}}]},
        monitoring={"dashboards": {"enabled": True}},
        extraEnv=[{"name": "TZ", "value": "UTC"}],
        extraEnvFrom=[{"secretRef": {"name": "keys"}}],
        extraVolumes=[{"name": "ca", "configMap": {"name": "ca"}}],
        extraVolumeMounts=[{"name": "ca", "mountPath": "/ca"}],
        podLabels={"team": "platform"},
        podAnnotations={"example.com/note": "1"},
        nodeSelector={"pool": "system"},
        tolerations=[{"operator": "Exists"}],
    )
    assert [await cluster.try_create(document) for document in documents] == [""] * len(documents)

    (deployment,) = of_kind(documents, "Deployment")
    await cluster.create(*of_kind(documents, "ServiceAccount"))
    spec = deployment["spec"]["template"]["spec"]
    assert await cluster.try_create(o.manifest("v1", "Pod", ns, "trial", spec=spec)) == ""
    del spec["containers"][0]["securityContext"]
    assert "PodSecurity" in await cluster.try_create(o.manifest("v1", "Pod", ns, "x", spec=spec))


@pytest.mark.parametrize("is_trusted", [False, True])
async def test_editors_write_namespace_schedules_only_if_trusted(cluster, ns, is_trusted):
    documents = render(namespace=ns, schedules={"trustEditors": is_trusted})
    roles = [role for role in of_kind(documents, "ClusterRole") if "aggregate" in json.dumps(role)]
    group = "rbac.authorization.k8s.io"
    binding = o.manifest(
        f"{group}/v1",
        "RoleBinding",
        ns,
        "editors",
        subjects=[{"kind": "User", "name": "editor"}],
        roleRef={"apiGroup": group, "kind": "ClusterRole", "name": "edit"},
    )
    await cluster.create(*roles, binding)

    async def may(verb):
        attributes = {
            "namespace": ns,
            "group": "lightsout.techsupport.mk",
            "resource": "lightsoutnamespaceschedules",
            "verb": verb,
        }
        review = {"spec": {"user": "editor", "resourceAttributes": attributes}}
        url = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return (await cluster.request("POST", url, review))["status"]["allowed"]

    await eventually(lambda: may("list"), True)
    await eventually(lambda: may("create"), is_trusted)
    assert await may("patch") is is_trusted
