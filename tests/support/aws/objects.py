"""This module builds the area's manifests. It spells keys out, so that a rename fails a test."""

import json
import os
from pathlib import Path

import yaml

from tests.support.objects import manifest

VERSION = "aws.ebbtide.io/v1alpha1"
#: These are the kinds in `examples/aws.yaml`, in its order.
KINDS = ["Principal", "S3Bucket", "SQSQueue", "ImageRepository", "Postgres", "Redis"]
EXAMPLE = Path(__file__).parents[3] / "examples/aws.yaml"
SERVICE_ROLE = os.environ.get("EBBTIDE_TEST_SERVICE_ROLE", "arn:aws:iam::000000000000:role/tenant")

ADOPT = "ebbtide.io/adopt"
APPROVE = "ebbtide.io/approve"
POWER = "ebbtide.io/power"
RECONCILE_AT = "ebbtide.io/reconcile-at"
SKIP = "aws.ebbtide.io/skip-resources"
GROUP = "group.access.govsvc.uk"


def aws(kind, namespace, name="main", *, labels=None, annotations=None, **spec):
    return manifest(
        VERSION, kind, namespace, name, labels=labels, annotations=annotations, spec=spec
    )


def grant(name, **spec):
    return aws("NamespaceGrant", "", name, **spec)


def stack_rights(*types, **more):
    return {"roleArn": SERVICE_ROLE, "resourceTypes": list(types or ["AWS::*"]), **more}


def template(resources, outputs=None, **sections):
    outputs = {"Outputs": {k: {"Value": v} for k, v in outputs.items()}} if outputs else {}
    return json.dumps({"Resources": resources, **outputs, **sections})


def queue_resource(**properties):
    return {"Type": "AWS::SQS::Queue", "Properties": properties}


#: The emulator fails to create this resource, at once.
DOOMED = {
    "Type": "AWS::SecretsManager::SecretTargetAttachment",
    "Properties": {"SecretId": "absent", "TargetId": "absent", "TargetType": "AWS::RDS::DBCluster"},
}


def example(namespace):
    """Return the objects of `examples/aws.yaml` in a namespace, by kind."""
    documents = list(yaml.safe_load_all(EXAMPLE.read_text()))
    for document in documents:
        document["metadata"]["namespace"] = namespace
    return {document["kind"]: document for document in documents}
