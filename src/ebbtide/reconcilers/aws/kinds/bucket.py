"""This module defines the kind S3Bucket, which is a private and versioned bucket."""

from typing import Literal

from pydantic import Field

from ebbtide.reconcilers.aws.api.models import AwsResource, SharedSpec, api_resource, columns
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.data_loss import UNLIMITED
from ebbtide.reconcilers.aws.cloudformation.inputs import TemplateContext
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.engine.connection import (
    ConnectionDetails,
    ServiceEndpoint,
)
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.iam import policies
from ebbtide.reconcilers.aws.iam.access import IamActions
from ebbtide.reconcilers.clients.aws import Refused, tags_of
from ebbtide.reconcilers.framework.api.markers import Ownership
from ebbtide.reconcilers.framework.api.models import Column
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.watchers.resources import Json

#: S3 lists and deletes at most this many versions in one request.
VERSIONS_PER_PAGE = 1000
#: A bucket with more pages of versions than this takes several reconciles to empty.
PAGES_PER_RECONCILE = 10


class BucketSpec(SharedSpec):
    versioning: bool = True
    """The bucket keeps old versions of its objects if this is true."""
    noncurrent_version_days: int | None = Field(default=None, ge=1, le=36_500)
    """An old version is deleted after this many days. By default it is kept for ever."""
    deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """This says what happens to the bucket when this object is deleted.

    `Retain` keeps it, and `Delete` erases it with every version of every object.
    """


class S3Bucket(AwsResource):
    """An S3Bucket is a bucket that is private, encrypted, versioned and reached only over TLS."""

    resource = api_resource("S3Bucket", "s3buckets")
    columns = columns(Column("Bucket", ".status.outputs.S3BucketName", priority=1))

    spec: BucketSpec = Field(default_factory=BucketSpec)
    """The spec says how the bucket keeps its objects, and who may use it."""


class BucketKind(AwsKind[BucketSpec]):
    model = S3Bucket
    data_types = frozenset({"AWS::S3::Bucket"})
    public_outputs = ("S3BucketName", "S3BucketArn")
    iam_actions = IamActions(
        common="s3:GetBucketLocation",
        read="s3:GetObject s3:GetObjectVersion s3:GetObjectTagging s3:ListBucket "
        "s3:ListBucketVersions",
        # DeleteObjectVersion is left out, so that an application's mistake can always be undone.
        write="s3:PutObject s3:PutObjectTagging s3:DeleteObject s3:AbortMultipartUpload "
        "s3:ListMultipartUploadParts",
        arn_suffixes=("", "/*"),
    )

    def retention(self, spec: BucketSpec) -> dict[str, int]:
        return {"noncurrentVersionDays": spec.noncurrent_version_days or UNLIMITED}

    def render(self, spec: BucketSpec, context: TemplateContext) -> t.StackTemplate:
        rule: Json = {
            "Id": "tidy",
            "Status": "Enabled",
            "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7},
        }
        if days := spec.noncurrent_version_days:
            rule["NoncurrentVersionExpiration"] = {"NoncurrentDays": days}
        blocks = "BlockPublicAcls", "BlockPublicPolicy", "IgnorePublicAcls", "RestrictPublicBuckets"
        encryption = {"ServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}
        resources = {
            "Bucket": t.resource(
                "AWS::S3::Bucket",
                t.RETAINED,
                # A bucket's name must be unique across all accounts.
                BucketName=t.sub(f"{context.name(50)}-${{AWS::AccountId}}"),
                PublicAccessBlockConfiguration=dict.fromkeys(blocks, True),
                OwnershipControls={"Rules": [{"ObjectOwnership": "BucketOwnerEnforced"}]},
                BucketEncryption={"ServerSideEncryptionConfiguration": [encryption]},
                VersioningConfiguration={"Status": "Enabled" if spec.versioning else "Suspended"},
                LifecycleConfiguration={"Rules": [rule]},
            ),
            "Policy": t.resource(
                "AWS::S3::BucketPolicy",
                Bucket=t.ref("Bucket"),
                PolicyDocument=policies.tls_only(
                    "s3", [t.sub("${Bucket.Arn}"), t.sub("${Bucket.Arn}/*")]
                ),
            ),
        }
        outputs = {
            "S3BucketName": t.ref("Bucket"),
            "S3BucketArn": t.attribute("Bucket", "Arn"),
            "S3BucketURL": t.sub("https://${Bucket.RegionalDomainName}"),
            "S3BucketRegion": t.ref("AWS::Region"),
        }
        return t.StackTemplate(t.template(context, resources, outputs))

    async def connection(
        self, ctx: AwsContext, spec: BucketSpec, stack: LiveStack
    ) -> ConnectionDetails:
        host = stack.outputs["S3BucketURL"].removeprefix("https://")
        return ConnectionDetails(
            values=stack.outputs, endpoints=(ServiceEndpoint(host, 443, "TLS"),)
        )

    async def erase(self, ctx: AwsContext) -> None:
        name, aws = ctx.status.outputs.get("S3BucketName"), ctx.aws
        if name is None or not await _is_ours(ctx, name):
            return
        for _ in range(PAGES_PER_RECONCILE):
            if not await _erase_a_page(ctx, name):
                await aws.call("s3", "DeleteBucket", Bucket=name)
                return
        raise Progressing("Emptying", f"The bucket {name} is being emptied.", after=0)


async def _is_ours(ctx: AwsContext, name: str) -> bool:
    """Return whether the bucket exists, and is this object's to erase."""
    try:
        reply = await ctx.aws.call("s3", "GetBucketTagging", Bucket=name)
    except Refused as error:
        if error.code not in ("NoSuchBucket", "NoSuchTagSet"):
            raise
        # A bucket with no tags at all is ours if we have just deleted the stack that it was in.
        return error.code == "NoSuchTagSet" and ctx.record.deleted
    return ctx.marker.ownership_of(tags_of(reply["TagSet"])) is Ownership.OURS


async def _erase_a_page(ctx: AwsContext, name: str) -> bool:
    """Delete one page of versions or of unfinished uploads. Return whether there were any."""
    aws = ctx.aws
    # Deleted versions leave the list, so the first page is always the next one.
    page = await aws.call("s3", "ListObjectVersions", Bucket=name, MaxKeys=VERSIONS_PER_PAGE)
    versions = [*page.get("Versions", ()), *page.get("DeleteMarkers", ())]
    if versions:
        objects = [{"Key": each["Key"], "VersionId": each["VersionId"]} for each in versions]
        deletion = {"Objects": objects, "Quiet": True}
        reply = await aws.call("s3", "DeleteObjects", Bucket=name, Delete=deletion)
        for error in reply.get("Errors", ()):
            message = f"Cannot delete {error.get('Key')} from {name}: {error.get('Message')}"
            raise Stalled("DeleteFailed", message, after=ctx.slow_poll)
        return True
    reply = await aws.call("s3", "ListMultipartUploads", Bucket=name, MaxUploads=20)
    uploads = reply.get("Uploads", ())
    for upload in uploads:
        which = {"Key": upload["Key"], "UploadId": upload["UploadId"]}
        await aws.call("s3", "AbortMultipartUpload", Bucket=name, **which)
    return bool(uploads)
