"""An ECR repository, and a pull Secret for it."""

from dataclasses import replace
from datetime import timedelta
from typing import ClassVar, Literal

from pydantic import Field

from ebbtide.reconcilers.aws.api.models import AwsResource, SharedSpec, columns, served
from ebbtide.reconcilers.aws.api.objects import AwsContext
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.names import TemplateContext
from ebbtide.reconcilers.aws.cloudformation.review import UNLIMITED
from ebbtide.reconcilers.aws.cloudformation.stacks import LiveStack
from ebbtide.reconcilers.aws.engine.caches import AwsCaches
from ebbtide.reconcilers.aws.engine.kind import AwsKind, ConnectionDetails
from ebbtide.reconcilers.aws.iam import access
from ebbtide.reconcilers.clients.aws import Refused, tags_of
from ebbtide.reconcilers.framework.api.markers import Ownership
from ebbtide.reconcilers.framework.api.models import Column, ObjectName
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.times import format_time, parse_time
from ebbtide.reconcilers.framework.reconcile.children import SECRETS, Wanted, secret
from ebbtide.watchers.resources import Json

UNTAGGED_DAYS = 14
RENEW_AT = "aws.ebbtide.io/renew-at"
#: Of the data that was written. If the Secret no longer matches, it is made anew.
CONTENT = "aws.ebbtide.io/content"
SHORTEST_RENEWAL = timedelta(minutes=1)


class RepositorySpec(SharedSpec):
    outside_template: ClassVar[tuple[str, ...]] = (*SharedSpec.outside_template, "pull_secret")

    keep_images: int | None = Field(default=None, ge=1, le=100_000)
    """How many of the newest images are kept. By default all that have a tag."""
    immutable_tags: bool = True
    """Whether pushing a tag again is refused."""
    pull_secret: ObjectName | None = None
    """The Secret for `imagePullSecrets`. By default the object's name and `-pull`."""
    deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """What becomes of the repository when this object is deleted. `Delete` erases every image."""


class ImageRepository(AwsResource):
    """An ECR repository that scans what is pushed, and expires untagged images."""

    resource = served("ImageRepository", "imagerepositories")
    columns = columns(Column("URI", ".status.outputs.ImageRepositoryURI", priority=1))

    spec: RepositorySpec = Field(default_factory=RepositorySpec)
    """Which images it keeps, and who may use it."""


class RepositoryKind(AwsKind[RepositorySpec]):
    model = ImageRepository
    data_types = frozenset({"AWS::ECR::Repository"})
    listed = ("ImageRepositoryName", "ImageRepositoryURI", "ImageRepositoryArn")
    follows = ("Principal",)

    def needs(self, spec: RepositorySpec) -> tuple[str, ...]:
        return "aws_permissions_boundary", "aws_operator_role"

    def retention(self, spec: RepositorySpec) -> dict[str, int]:
        return {"keepImages": spec.keep_images or UNLIMITED}

    def blueprint(self, spec: RepositorySpec, context: TemplateContext) -> t.StackTemplate:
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
            "Action": "sts:AssumeRole",
        }
        pulling = [
            t.allow(access.actions("ImageRepository", "Read"), t.attribute("Repository", "Arn")),
            t.allow(["ecr:GetAuthorizationToken"], "*"),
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
            "PullRole": t.role(context, trust, pulling),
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
        self, ctx: AwsContext, spec: RepositorySpec, stack: LiveStack, caches: AwsCaches
    ) -> list[Wanted]:
        name = spec.pull_secret or f"{ctx.obj.key.name[:248].rstrip('.-')}-pull"
        child = await caches.children.find(ctx.obj, SECRETS, name)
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
    session = await ctx.aws.call(
        "sts", "AssumeRole", RoleArn=stack.outputs["PullRole"], RoleSessionName="ebbtide"
    )
    reply = await ctx.aws.call("ecr", "GetAuthorizationToken", acting_as=session["Credentials"])
    (token,) = reply["authorizationData"]
    registry = stack.outputs["ImageRepositoryURI"].partition("/")[0]
    config = {"auths": {registry: {"auth": token["authorizationToken"]}}}
    wanted = secret(
        name, {".dockerconfigjson": t.compact(config)}, type_="kubernetes.io/dockerconfigjson"
    )
    # Half-way, which leaves hours for AWS or the operator to be down.
    wait = max((token["expiresAt"] - ctx.now) / 2, SHORTEST_RENEWAL)
    ctx.requeue_after(wait.total_seconds())
    notes = {RENEW_AT: format_time(ctx.now + wait), CONTENT: digest(wanted.content)}
    return replace(wanted, annotations=notes)
