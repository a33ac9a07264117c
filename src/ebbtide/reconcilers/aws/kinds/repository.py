"""This module defines the kind ImageRepository, which is an ECR repository with a pull Secret."""

from dataclasses import replace
from datetime import timedelta
from typing import ClassVar, Literal

from pydantic import Field

from ebbtide.reconcilers.aws.api.models import AwsResource, SharedSpec, api_resource, columns
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.data_loss import UNLIMITED
from ebbtide.reconcilers.aws.cloudformation.inputs import TemplateContext
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.engine.connection import (
    ConnectionDetails,
)
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.iam import policies
from ebbtide.reconcilers.aws.iam.access import IamActions
from ebbtide.reconcilers.clients.aws import Refused, tags_of
from ebbtide.reconcilers.framework.api.markers import Ownership
from ebbtide.reconcilers.framework.api.models import Column, ObjectName
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.times import format_time, parse_time
from ebbtide.reconcilers.framework.reconcile.children import Wanted, secret
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Json

#: An image with no tag is deleted after this many days.
UNTAGGED_DAYS = 14
#: This annotation of the pull Secret says when to renew its token.
RENEW_AT = "aws.ebbtide.io/renew-at"
#: This annotation holds a digest of the data. A Secret that no longer matches it is written again.
CONTENT = "aws.ebbtide.io/content"
SHORTEST_RENEWAL = timedelta(minutes=1)

ACTIONS = IamActions(
    common="ecr:BatchCheckLayerAvailability ecr:BatchGetImage",
    read="ecr:GetDownloadUrlForLayer ecr:DescribeImages ecr:ListImages",
    write="ecr:InitiateLayerUpload ecr:UploadLayerPart ecr:CompleteLayerUpload ecr:PutImage",
    unscoped="ecr:GetAuthorizationToken",
)


class RepositorySpec(SharedSpec):
    outside_template: ClassVar[tuple[str, ...]] = (*SharedSpec.outside_template, "pull_secret")

    keep_images: int | None = Field(default=None, ge=1, le=100_000)
    """Only this many of the newest images are kept. By default every image with a tag is kept."""
    immutable_tags: bool = True
    """The repository refuses a push to an existing tag if this is true."""
    pull_secret: ObjectName | None = None
    """The login for `imagePullSecrets` is written to this Secret.

    By default it has the object's name, followed by `-pull`.
    """
    deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """This says what happens to the repository when this object is deleted.

    `Retain` keeps it, and `Delete` erases it with every image.
    """


class ImageRepository(AwsResource):
    """An ImageRepository is an ECR repository that scans new images and expires untagged ones."""

    resource = api_resource("ImageRepository", "imagerepositories")
    columns = columns(Column("URI", ".status.outputs.ImageRepositoryURI", priority=1))

    spec: RepositorySpec = Field(default_factory=RepositorySpec)
    """The spec says which images the repository keeps, and who may use it."""


class RepositoryKind(AwsKind[RepositorySpec]):
    model = ImageRepository
    data_types = frozenset({"AWS::ECR::Repository"})
    public_outputs = ("ImageRepositoryName", "ImageRepositoryURI", "ImageRepositoryArn")
    iam_actions = ACTIONS

    def required_settings(self, spec: RepositorySpec) -> tuple[str, ...]:
        return "aws_permissions_boundary", "aws_operator_role"

    def retention(self, spec: RepositorySpec) -> dict[str, int]:
        return {"keepImages": spec.keep_images or UNLIMITED}

    def render(self, spec: RepositorySpec, context: TemplateContext) -> t.StackTemplate:
        selections: list[Json] = [
            {
                "tagStatus": "untagged",
                "countType": "sinceImagePushed",
                "countUnit": "days",
                "countNumber": UNTAGGED_DAYS,
            }
        ]
        if count := spec.keep_images:  # ECR wants the rule for any tag last.
            selections.append(
                {"tagStatus": "any", "countType": "imageCountMoreThan", "countNumber": count}
            )
        rules = [
            {"rulePriority": priority, "selection": selection, "action": {"type": "expire"}}
            for priority, selection in enumerate(selections, start=1)
        ]
        # A token has all the rights of whoever asked for it, so the operator never asks as itself.
        trust = {
            "Principal": {"AWS": context.settings["aws_operator_role"]},
            # Pod Identity's session tags pass on to every role that the operator assumes.
            "Action": ["sts:AssumeRole", "sts:TagSession"],
        }
        pulling = [
            policies.allow(ACTIONS.at_level("Read"), t.attribute("Repository", "Arn")),
            policies.allow(ACTIONS.unscoped.split(), "*"),
        ]
        resources = {
            "Repository": t.resource(
                "AWS::ECR::Repository",
                t.RETAINED,
                RepositoryName=context.name(128),
                ImageTagMutability="IMMUTABLE" if spec.immutable_tags else "MUTABLE",
                ImageScanningConfiguration={"ScanOnPush": True},
                LifecyclePolicy={"LifecyclePolicyText": t.compact({"rules": rules})},
            ),
            "PullRole": policies.role(context, trust, pulling),
        }
        outputs = {
            "ImageRepositoryName": t.ref("Repository"),
            "ImageRepositoryArn": t.attribute("Repository", "Arn"),
            "ImageRepositoryURI": t.attribute("Repository", "RepositoryUri"),
            "ImageRepositoryRegion": t.ref("AWS::Region"),
            "PullRole": t.attribute("PullRole", "Arn"),
        }
        template = t.template(context, resources, outputs)
        return t.StackTemplate(template, capabilities=("CAPABILITY_NAMED_IAM",))

    async def connection(
        self, ctx: AwsContext, spec: RepositorySpec, stack: LiveStack
    ) -> ConnectionDetails:
        return ConnectionDetails(values={k: v for k, v in stack.outputs.items() if k != "PullRole"})

    async def children(
        self, ctx: AwsContext, spec: RepositorySpec, stack: LiveStack
    ) -> list[Wanted]:
        name = spec.pull_secret or f"{ctx.obj.key.name[:248].rstrip('.-')}-pull"
        child = await ctx.caches.children.find(ctx.obj, SECRETS, name)
        if child and child.annotations.get(CONTENT) == child.content:
            renew_at = parse_time(child.annotations.get(RENEW_AT))
            if renew_at and ctx.now < renew_at:
                ctx.requeue_after((renew_at - ctx.now).total_seconds())
                return [Wanted(SECRETS, name, None)]
        return [await _pull_secret(ctx, name, stack)]

    async def erase(self, ctx: AwsContext) -> None:
        outputs, aws = ctx.status.outputs, ctx.aws
        if not outputs:
            return
        try:
            arn = outputs["ImageRepositoryArn"]
            tags = tags_of((await aws.call("ecr", "ListTagsForResource", resourceArn=arn))["tags"])
            if ctx.marker.ownership_of(tags) is Ownership.OURS:
                name = outputs["ImageRepositoryName"]
                await aws.call("ecr", "DeleteRepository", repositoryName=name, force=True)
        except Refused as error:
            if error.code != "RepositoryNotFoundException":
                raise


async def _pull_secret(ctx: AwsContext, name: str, stack: LiveStack) -> Wanted:
    """Return the pull Secret with a new token, which has only the rights of the pull role."""
    try:
        session = await ctx.aws.call(
            "sts", "AssumeRole", RoleArn=stack.outputs["PullRole"], RoleSessionName="ebbtide"
        )
    except Refused as error:
        if "sts:TagSession" not in str(error):
            raise
        raise Stalled(
            "CloudRefused",
            f"{str(error).rstrip('.')}. Under Pod Identity, both the operator's policy and the "
            "pull role must allow sts:TagSession. If this object has the condition UpdateHeld, "
            "approve that update, which adds it to the pull role.",
            after=ctx.slow_poll,
        ) from None
    reply = await ctx.aws.call("ecr", "GetAuthorizationToken", acting_as=session["Credentials"])
    (token,) = reply["authorizationData"]
    registry = stack.outputs["ImageRepositoryURI"].partition("/")[0]
    config = {"auths": {registry: {"auth": token["authorizationToken"]}}}
    wanted = secret(
        name, {".dockerconfigjson": t.compact(config)}, type_="kubernetes.io/dockerconfigjson"
    )
    # The token is renewed half-way, which leaves hours for AWS or the operator to be down.
    wait = max((token["expiresAt"] - ctx.now) / 2, SHORTEST_RENEWAL)
    ctx.requeue_after(wait.total_seconds())
    annotations = {RENEW_AT: format_time(ctx.now + wait), CONTENT: digest(wanted.content)}
    return replace(wanted, annotations=annotations)
