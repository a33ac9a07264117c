"""This module renders the template of each kind without a cluster, and runs cfn-lint on it."""

import json
from functools import cache

import cfnlint.api
from cfnlint.config import ConfigMixIn
from cfnlint.runner import Runner

from ebbtide.reconcilers.aws.cloudformation.inputs import (
    ResolvedRefs,
    TemplateContext,
    require_settings,
)
from ebbtide.reconcilers.aws.iam import access
from ebbtide.reconcilers.aws.kinds import KINDS
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.sandbox.aws import SETTINGS
from tests.support.aws import objects as a

AWS_SETTINGS = AwsSettings(**{k.removeprefix("EBBTIDE_").lower(): v for k, v in SETTINGS.items()})
REGIONS = ["eu-west-1"]
ARNS = {
    "S3Bucket": "arn:aws:s3:::{}",
    "SQSQueue": "arn:aws:sqs:eu-west-1:111122223333:{}",
    "ImageRepository": "arn:aws:ecr:eu-west-1:111122223333:repository/{}",
}
PERMITS = [
    access.ResourceAccess(kind, level, level, [arn.format(level.lower())])
    for kind, arn in ARNS.items()
    for level in ("Read", "Write", "ReadWrite")
]


def parts(kind_name, name="main", permits=PERMITS, **spec):
    kind = next(kind for kind in KINDS if kind.name == kind_name)
    spec = kind.model.model_validate(a.aws(kind_name, "shop", name, **spec)).spec
    marker = Marker("prod", kind_name, "shop", name, "uid")
    context = TemplateContext(
        marker,
        require_settings(AWS_SETTINGS, kind.required_settings(spec)),
        ResolvedRefs({"permits": permits}),
    )
    return spec, context, kind.render(spec, context)


def resources(kind, **spec):
    return json.loads(parts(kind, **spec)[2].body)["Resources"]


#: A Stack has no template of its own.
RENDERED = [kind.name for kind in KINDS if kind.name != "Stack"]
VARIANTS = [
    *((kind, {}) for kind in RENDERED),
    *((kind, {"name": "x.y" * 84}) for kind in RENDERED),
    ("Principal", {"trust": "PodIdentity", "permits": []}),
    ("S3Bucket", {"versioning": False, "noncurrentVersionDays": 30}),
    ("SQSQueue", {"fifo": True, "contentBasedDeduplication": True, "maxReceiveCount": 5}),
    ("SQSQueue", {"name": "x" * 200, "fifo": True, "maxReceiveCount": 1, "visibilityTimeout": 0}),
    ("ImageRepository", {"keepImages": 10, "immutableTags": False}),
    ("Postgres", {"engineVersion": "17.5", "instanceClass": "db.r7g.large", "instanceCount": 3}),
    ("Postgres", {"password": "Managed", "minCapacity": 0, "deletionPolicy": "Delete"}),
    ("Postgres", {"restoreFrom": "final", "deletionPolicy": "Delete"}),
    ("Postgres", {"parameters": {"timezone": "UTC"}, "instanceParameters": {"work_mem": "4096"}}),
    ("Postgres", {"backupWindow": "12:00-12:30", "maintenanceWindow": "tue:09:00-tue:10:00"}),
    ("Redis", {"engine": "redis", "nodeCount": 1, "snapshotRetentionDays": 0}),
    ("Redis", {"nodeCount": 6, "maintenanceWindow": "tue:09:00-tue:10:00"}),
]


@cache
def _rules():
    """Loading the rules takes longer than running them."""
    return Runner(ConfigMixIn(regions=REGIONS)).rules


def lint(template):
    matches = cfnlint.api.lint(template, _rules(), REGIONS)
    return [f"{match.rule.id} {match.message}" for match in matches]
