"""These tests make mistakes in objects and settings. The API server and `validate` must agree."""

import json

import pytest

from ebbtide.controlplane.settings import read_all
from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands import manifests
from ebbtide.reconcilers.framework.commands.failure import Failure
from tests.support.aws import objects as a
from tests.support.cluster import Refused

TEMPLATE = a.template({"Q": a.queue_resource()})


@pytest.mark.parametrize(
    ("kind", "spec", "said"),
    [
        ("S3Bucket", {"access": [{"principal": "a", "level": "Admin"}]}, "spec.access[0].level"),
        ("S3Bucket", {"access": [{"principal": "a", "level": "Read"}] * 2}, "spec.access"),
        ("S3Bucket", {"deletionPolicy": "Snapshot"}, "spec.deletionPolicy"),
        ("S3Bucket", {"secret": "../theirs"}, "spec.secret"),
        ("SQSQueue", {"contentBasedDeduplication": True}, "needs fifo"),
        ("SQSQueue", {"delaySeconds": 901}, "spec.delaySeconds"),
        ("Principal", {"serviceAccount": "*"}, "spec.serviceAccount"),
        ("Postgres", {"engineVersion": 17}, "spec.engineVersion"),
        ("Postgres", {"minCapacity": 8}, "must not be above"),
        ("Postgres", {"maxCapacity": 1.2}, "multiple of 0.5"),
        ("Postgres", {"parameters": {"rds.force_ssl": "0"}}, "rds.force_ssl"),
        ("Postgres", {"instanceParameters": {"Ref": "Password"}}, "lower case"),
        ("Postgres", {"parameters": {"application_name": "{{resolve:ssm:x}}"}}, "application_name"),
        ("Postgres", {"restoreFrom": "arn:aws:rds:x"}, "spec.restoreFrom"),
        ("Redis", {"sleep": "Stop"}, "spec.sleep"),
        ("Redis", {"maintenanceWindow": "Tuesdays"}, "spec.maintenanceWindow"),
        ("Stack", {}, "exactly one of template"),
        ("Stack", {"template": TEMPLATE, "parameters": [{"name": "A"}]}, "exactly one of value"),
        (
            "Stack",
            {"template": TEMPLATE, "parameters": [{"name": "A", "value": ""}] * 2},
            "spec.parameters",
        ),
        ("NamespaceGrant", {"kinds": ["Redis"]}, "namespaceSelector"),
        ("NamespaceGrant", {"namespaces": ["a"], "kinds": ["Stack"]}, "go together"),
        (
            "NamespaceGrant",
            {"namespaces": ["a"], "kinds": ["Redis"], "maxCount": {"redis": 1}},
            "maxCount",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_mistake_is_refused_by_the_server_and_offline(cluster, tmp_path, kind, spec, said):
    manifest = a.aws(kind, "" if kind == "NamespaceGrant" else "default", **spec)
    assert said in await cluster.try_create(manifest)
    (file := tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert said in "\n".join(manifests.read([file], areas.kinds()).errors)


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        ("SQSQueue", "fifo", True),
        ("Redis", "engine", "redis"),
        ("Redis", "nodeCount", 1),
        ("Postgres", "databaseName", "other"),
        ("Postgres", "password", "Managed"),
        ("Postgres", "restoreFrom", "snapshot"),
    ],
)
async def test_what_would_replace_the_data_cannot_be_changed(cluster, ns, kind, field, value):
    await cluster.create(obj := a.aws(kind, ns))
    with pytest.raises(Refused, match=f"{field} cannot be changed"):
        await cluster.patch(obj, spec={field: value})


async def test_an_object_with_no_spec_gets_its_deletion_policy(cluster, ns):
    policies = {}
    for kind in a.KINDS:
        stored = await cluster.create({k: v for k, v in a.aws(kind, ns).items() if k != "spec"})
        policies.setdefault(stored["spec"]["deletionPolicy"], []).append(kind)
    assert policies == {
        "Delete": ["Principal", "SQSQueue"],
        "Retain": ["S3Bucket", "ImageRepository"],
        "Snapshot": ["Postgres", "Redis"],
    }


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (
            {"aws_tags": "ebbtide.io/uid=x"},
            "--aws-tags: the tag ebbtide.io/uid has a reserved prefix",
        ),
        ({"aws_tags": "team"}, "--aws-tags: 'team' is not KEY=VALUE"),
        ({"aws_security_groups": "default"}, "--aws-security-groups: 'default' does not look like"),
        (
            {"aws_oidc_provider": "https://oidc.example"},
            "--aws-oidc-provider: .* does not look like arn:",
        ),
        ({"aws_resync_period": "2h"}, "--aws-resync-period: must be between 100ms and 1h"),
        ({"cluster_name": "Prod EU"}, "--cluster-name: 'Prod EU' is not a name"),
        (
            {"controllers": "aws,addons", "cluster_name": "prod", "dry_run": True},
            "--dry-run: the area addons has no dry run",
        ),
    ],
)
def test_a_bad_setting_is_named(flags, said):
    with pytest.raises(Failure, match=said):
        read_all({"controllers": "aws"} | flags)
