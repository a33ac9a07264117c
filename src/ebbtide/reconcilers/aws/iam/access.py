"""Who may use what.

A resource says so, but the policy is part of the Principal's stack. So the two may come and go in
any order, a retained bucket grants nothing, and one statement serves all buckets of a level.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ebbtide.reconcilers.aws.api.models import ACCESS_GROUP, Level, PrincipalStatus, SharedSpec
from ebbtide.reconcilers.aws.api.objects import AwsObject
from ebbtide.reconcilers.aws.cloudformation.templates import allow
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.watchers.resources import Json


class IamActions(NamedTuple):
    either: str
    read: str
    write: str


ACTIONS = {
    "S3Bucket": IamActions(
        either="s3:GetBucketLocation",
        read="s3:GetObject s3:GetObjectVersion s3:GetObjectTagging s3:ListBucket "
        "s3:ListBucketVersions",
        # Not DeleteObjectVersion: an application's mistake must not outdo the versioning.
        write="s3:PutObject s3:PutObjectTagging s3:DeleteObject s3:AbortMultipartUpload "
        "s3:ListMultipartUploadParts",
    ),
    "SQSQueue": IamActions(
        either="sqs:GetQueueAttributes sqs:GetQueueUrl",
        read="sqs:ReceiveMessage sqs:DeleteMessage sqs:ChangeMessageVisibility",
        write="sqs:SendMessage",
    ),
    "ImageRepository": IamActions(
        either="ecr:BatchCheckLayerAvailability ecr:BatchGetImage",
        read="ecr:GetDownloadUrlForLayer ecr:DescribeImages ecr:ListImages",
        write="ecr:InitiateLayerUpload ecr:UploadLayerPart ecr:CompleteLayerUpload ecr:PutImage",
    ),
}


class ResourceAccess(NamedTuple):
    kind: str
    name: str
    level: Level
    arns: Sequence[str]

    def __str__(self) -> str:
        return f"{self.kind}/{self.name} {self.level}"


def levels(resource: AwsObject, principals: Sequence[AwsObject]) -> dict[str, Level]:
    """By the Principal's name. A label that several share gives none of them anything."""
    if not isinstance(resource.spec, SharedSpec):
        return {}
    members = _group_of(resource, principals)
    by_label: dict[str, Level] = {members[0]: "ReadWrite"} if len(members) == 1 else {}
    return by_label | {entry.principal: entry.level for entry in resource.spec.access}


def permit(resource: AwsObject, level: Level) -> ResourceAccess:
    """Only the outputs of a stack that was ours are trusted to name what is ours."""
    arns = [
        value for name, value in sorted(resource.status.outputs.items()) if name.endswith("Arn")
    ]
    return ResourceAccess(resource.resource.kind, resource.key.name, level, arns)


def statements(permits: Sequence[ResourceAccess]) -> list[Json]:
    arns: dict[tuple[str, Level], list[str]] = {}
    for kind, _, level, own in permits:
        suffixes = ("", "/*") if kind == "S3Bucket" else ("",)
        arns.setdefault((kind, level), []).extend(arn + end for arn in own for end in suffixes)
    found = [allow(actions(*key), resources) for key, resources in sorted(arns.items())]
    if any(kind == "ImageRepository" for kind, _ in arns):
        found.append(allow(["ecr:GetAuthorizationToken"], "*"))  # It takes no resource.
    return found


def actions(kind: str, level: Level) -> list[str]:
    either, read, write = ACTIONS[kind]
    return " ".join([either, read * ("Read" in level), write * ("Write" in level)]).split()


def check(resource: AwsObject, principals: Sequence[AwsObject]) -> None:
    """Raises a verdict unless every Principal that it names has its access."""
    members, label = _group_of(resource, principals), f"{ACCESS_GROUP}={resource.access_group}"
    if len(members) > 1:
        raise Stalled(
            "PRINCIPAL_MULTIPLE_MATCHES",
            f"The Principals {', '.join(members)} all have the label {label}. "
            "Leave it on one, or use spec.access.",
        )
    if resource.access_group is not None and not members:
        raise Progressing(
            "PRINCIPAL_NOT_FOUND", f"No Principal in this namespace has the label {label}."
        )
    by_name = {principal.key.name: principal.status for principal in principals}
    for name, level in levels(resource, principals).items():
        if not isinstance(status := by_name.get(name), PrincipalStatus):
            raise Progressing(
                "PRINCIPAL_NOT_FOUND", f"There is no Principal {name} in this namespace."
            )
        if str(permit(resource, level)) not in status.access:
            raise Progressing(
                "PRINCIPAL_NOT_READY",
                f"The Principal {name} has yet to get {level} access. Its conditions say why.",
            )


def _group_of(resource: AwsObject, principals: Sequence[AwsObject]) -> list[str]:
    group = resource.access_group
    return [p.key.name for p in principals if group is not None and p.access_group == group]
