"""An IAM role under the boundary, and the ServiceAccount that may assume it."""

from dataclasses import replace
from math import inf
from typing import Literal

from pydantic import Field

from ebbtide.reconcilers.aws.api.models import (
    AwsResource,
    AwsSpec,
    PrincipalStatus,
    columns,
    served,
)
from ebbtide.reconcilers.aws.api.objects import AwsContext
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.names import ResolvedRefs, TemplateContext
from ebbtide.reconcilers.aws.cloudformation.stacks import LiveStack
from ebbtide.reconcilers.aws.engine.caches import SERVICE_ACCOUNTS, AwsCaches
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.grants.models import GrantSpec
from ebbtide.reconcilers.aws.iam import access
from ebbtide.reconcilers.framework.api.models import Column, ObjectName
from ebbtide.reconcilers.framework.reconcile.children import Taken, Wanted
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.watchers.resources import Json

#: Of all the inline policies of a role.
LARGEST_POLICY = 10_240
ROLE_ANNOTATION = "eks.amazonaws.com/role-arn"


class PrincipalSpec(AwsSpec):
    service_account: ObjectName | None = None
    """The ServiceAccount to create, which may assume the role. By default the object's name."""
    trust: Literal["IRSA", "PodIdentity"] = "IRSA"
    """How its Pods get credentials: through the cluster's OIDC provider, or EKS Pod Identity."""
    deletion_policy: Literal["Delete", "Retain"] = "Delete"
    """What becomes of the role when this object is deleted."""


class Principal(AwsResource):
    """An application's identity in AWS. Buckets, queues and repositories give it access."""

    resource = served("Principal", "principals")
    columns = columns(Column("Role", ".status.outputs.IAMRoleArn", priority=1))

    spec: PrincipalSpec = Field(default_factory=PrincipalSpec)
    """Who may act as it."""
    status: PrincipalStatus = Field(default_factory=PrincipalStatus)
    """What the operator last saw."""


class PrincipalKind(AwsKind[PrincipalSpec]):
    model = Principal
    listed = ("IAMRoleName", "IAMRoleArn")
    # Its own kind too, as a second Principal with its label takes its access away.
    follows = (*access.ACTIONS, "Principal")

    outlives_grant = True  # Or access could no longer be taken away.

    def needs(self, spec: PrincipalSpec) -> tuple[str, ...]:
        issuer = "aws_oidc_provider" if spec.trust == "IRSA" else "aws_eks_cluster"
        return "aws_permissions_boundary", issuer

    async def look_up(
        self, ctx: AwsContext, spec: PrincipalSpec, grant: GrantSpec, caches: AwsCaches
    ) -> ResolvedRefs:
        obj, permits = ctx.obj, []
        principals = caches.neighbours(obj, "Principal")
        for resource in caches.neighbours(obj, *access.ACTIONS):
            level = access.levels(resource, principals).get(obj.key.name)
            if level is None or resource.is_deleting:
                continue
            if (permit := access.permit(resource, level)).arns:
                permits.append(permit)
            elif resource.is_being_created and resource.shard == obj.shard and not obj.has_begun:
                # One creation then does the work of a creation and an update.
                raise ctx.waiting(
                    "ResourcePending", f"The {resource} is being made first.", age=inf
                )
            elif obj.adopts and ctx.record.owner != obj.uid and not resource.has_begun:
                # After a restore, the role must not lose what has yet to be adopted.
                raise ctx.waiting("AdoptionPending", f"Adopt the {resource} first.")
        return ResolvedRefs({"permits": permits})

    def blueprint(self, spec: PrincipalSpec, context: TemplateContext) -> t.StackTemplate:
        statements = access.statements(context.refs.public.get("permits", ()))
        if len(t.compact(t.policy(*statements))) > LARGEST_POLICY:
            raise Stalled(
                "PolicyTooLarge",
                f"Its access needs more than the {LARGEST_POLICY:,} characters that a role may "
                "have. Divide the resources between two Principals.",
            )
        namespace, account = context.marker.namespace, spec.service_account or context.marker.name
        trust = _irsa if spec.trust == "IRSA" else _pod_identity
        resources = {"Role": t.role(context, trust(context, namespace, account), statements)}
        if spec.trust == "PodIdentity":
            resources["Association"] = t.resource(
                "AWS::EKS::PodIdentityAssociation",
                ClusterName=context.settings["aws_eks_cluster"],
                Namespace=namespace,
                ServiceAccount=account,
                RoleArn=t.attribute("Role", "Arn"),
            )
        outputs = {"IAMRoleName": t.ref("Role"), "IAMRoleArn": t.attribute("Role", "Arn")}
        template = t.template(context, resources, outputs)
        return t.StackTemplate(template, capabilities=("CAPABILITY_NAMED_IAM",))

    def note_applied(self, ctx: AwsContext, refs: ResolvedRefs) -> None:
        ctx.note(access=[str(permit) for permit in refs.public["permits"]])

    async def children(
        self, ctx: AwsContext, spec: PrincipalSpec, stack: LiveStack, caches: AwsCaches
    ) -> list[Wanted]:
        obj, arn = ctx.obj, stack.outputs["IAMRoleArn"]
        name = spec.service_account or obj.key.name
        annotations = {ROLE_ANNOTATION: arn if spec.trust == "IRSA" else None}
        account = Wanted(SERVICE_ACCOUNTS, name, {}, annotations)
        try:
            await caches.children.keep(obj, account)
        except Taken as taken:
            # An application's chart often brings its own, and that will do.
            if spec.trust == "IRSA" and taken.child.annotations.get(ROLE_ANNOTATION) != arn:
                cure = "Name another in spec.serviceAccount"
                if taken.child.owner is None:
                    cure += f", or give it the annotation {ROLE_ANNOTATION}={arn}"
                raise ctx.lacking("ServiceAccountTaken", f"{taken} {cure}") from None
        return [replace(account, content=None)]


def _irsa(context: TemplateContext, namespace: str, account: str) -> Json:
    provider = context.settings["aws_oidc_provider"]
    issuer = provider.partition(":oidc-provider/")[2]
    claims = {
        f"{issuer}:sub": f"system:serviceaccount:{namespace}:{account}",
        f"{issuer}:aud": "sts.amazonaws.com",
    }
    return {
        "Principal": {"Federated": provider},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {"StringEquals": claims},
    }


def _pod_identity(context: TemplateContext, namespace: str, account: str) -> Json:
    tags = {
        "aws:RequestTag/eks-cluster-name": context.settings["aws_eks_cluster"],
        "aws:RequestTag/kubernetes-namespace": namespace,
        "aws:RequestTag/kubernetes-service-account": account,
    }
    return {
        "Principal": {"Service": "pods.eks.amazonaws.com"},
        "Action": ["sts:AssumeRole", "sts:TagSession"],
        "Condition": {"StringEquals": tags},
    }
