"""A private, versioned S3 bucket."""

from typing import Literal

from pydantic import Field

from ebbtide.reconcilers.aws.api.models import AwsResource, SharedSpec, columns, served
from ebbtide.reconcilers.aws.api.objects import AwsContext
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.names import TemplateContext
from ebbtide.reconcilers.aws.cloudformation.review import UNLIMITED
from ebbtide.reconcilers.aws.cloudformation.stacks import LiveStack
from ebbtide.reconcilers.aws.engine.kind import AwsKind, ConnectionDetails, ServiceEndpoint
from ebbtide.reconcilers.clients.aws import Refused, tags_of
from ebbtide.reconcilers.framework.api.markers import Ownership
from ebbtide.reconcilers.framework.api.models import Column
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing
from ebbtide.watchers.resources import Json

#: Of 1,000 versions each. A larger bucket takes several passes.
PAGES_PER_RECONCILE = 10


class BucketSpec(SharedSpec):
    versioning: bool = True
    """Whether old versions of an object are kept."""
    noncurrent_version_days: int | None = Field(default=None, ge=1, le=36_500)
    """Days after which an old version is deleted. By default never."""
    deletion_policy: Literal["Retain", "Delete"] = "Retain"
    """What becomes of the bucket when this object is deleted. `Delete` erases every version."""


class S3Bucket(AwsResource):
    """An S3 bucket that is private, encrypted, versioned and reached only over TLS."""

    resource = served("S3Bucket", "s3buckets")
    columns = columns(Column("Bucket", ".status.outputs.S3BucketName", priority=1))

    spec: BucketSpec = Field(default_factory=BucketSpec)
    """How it keeps objects, and who may use it."""


class BucketKind(AwsKind[BucketSpec]):
    model = S3Bucket
    data_types = frozenset({"AWS::S3::Bucket"})
    listed = ("S3BucketName", "S3BucketArn")
    follows = ("Principal",)

    def retention(self, spec: BucketSpec) -> dict[str, int]:
        return {"noncurrentVersionDays": spec.noncurrent_version_days or UNLIMITED}

    def blueprint(self, spec: BucketSpec, context: TemplateContext) -> t.StackTemplate:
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
                # All accounts share one space of names.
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
                PolicyDocument=t.tls_only("s3", [t.sub("${Bucket.Arn}"), t.sub("${Bucket.Arn}/*")]),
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
        raise Progressing("Emptying", f"Emptying the bucket {name}.", after=0)


async def _is_ours(ctx: AwsContext, name: str) -> bool:
    try:
        reply = await ctx.aws.call("s3", "GetBucketTagging", Bucket=name)
    except Refused as error:
        if error.code not in ("NoSuchBucket", "NoSuchTagSet"):
            raise
        # Without any tags, it is enough that it was our stack's until we deleted that just now.
        return error.code == "NoSuchTagSet" and ctx.record.deleted
    return ctx.marker.ownership_of(tags_of(reply["TagSet"])) is Ownership.OURS


async def _erase_a_page(ctx: AwsContext, name: str) -> bool:
    """Returns whether there was anything. What is gone leaves the list, so it needs no marker."""
    aws = ctx.aws
    page = await aws.call("s3", "ListObjectVersions", Bucket=name)
    versions = [*page.get("Versions", ()), *page.get("DeleteMarkers", ())]
    if versions:
        objects = [{"Key": each["Key"], "VersionId": each["VersionId"]} for each in versions]
        deletion = {"Objects": objects, "Quiet": True}
        reply = await aws.call("s3", "DeleteObjects", Bucket=name, Delete=deletion)
        for error in reply.get("Errors", ()):
            message = f"Cannot delete {error.get('Key')} from {name}: {error.get('Message')}"
            raise ctx.lacking("DeleteFailed", message)
        return True
    uploads = (await aws.call("s3", "ListMultipartUploads", Bucket=name, MaxUploads=20)).get(
        "Uploads", ()
    )
    for upload in uploads:
        which = {"Key": upload["Key"], "UploadId": upload["UploadId"]}
        await aws.call("s3", "AbortMultipartUpload", Bucket=name, **which)
    return bool(uploads)
