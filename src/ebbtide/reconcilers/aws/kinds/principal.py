"""This module defines the kind Principal: an IAM role, and a ServiceAccount that assumes it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from ebbtide.reconcilers.aws.api.limits import GrantLimits
from ebbtide.reconcilers.aws.api.models import (
    AwsResource,
    AwsSpec,
    api_resource,
    columns,
)
from ebbtide.reconcilers.aws.api.status import PrincipalStatus
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.inputs import ResolvedRefs, TemplateContext
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.engine.caches import SERVICE_ACCOUNTS
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.iam import access, policies
from ebbtide.reconcilers.framework.api.models import Column, ObjectName
from ebbtide.reconcilers.framework.reconcile.children import Taken, Wanted
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.watchers.resources import Json

#: IAM allows this many characters for all the inline policies of a role together.
LARGEST_POLICY = 10_240
ROLE_ANNOTATION = "eks.amazonaws.com/role-arn"


class PrincipalSpec(AwsSpec):
    service_account: ObjectName | None = None
    """Ebbtide creates this ServiceAccount, which may assume the role.

    By default it has the object's name.
    """
    trust: Literal["IRSA", "PodIdentity"] = "IRSA"
    """Pods get credentials from the cluster's OIDC provider (`IRSA`) or from EKS Pod Identity."""
    deletion_policy: Literal["Delete", "Retain"] = "Delete"
    """This says whether the role is deleted or kept when this object is deleted."""


class Principal(AwsResource):
    """A Principal is an application's identity in AWS. Other resources give it access."""

    resource = api_resource("Principal", "principals")
    columns = columns(Column("Role", ".status.outputs.IAMRoleArn", priority=1))

    spec: PrincipalSpec = Field(default_factory=PrincipalSpec)
    """The spec says which ServiceAccount may assume the role, and how."""
    status: PrincipalStatus = Field(default_factory=PrincipalStatus)
    """The status holds what the operator last saw in AWS."""


class PrincipalKind(AwsKind[PrincipalSpec]):
    model = Principal
    public_outputs = ("IAMRoleName", "IAMRoleArn")
    outlives_grant = True  # Otherwise access could no longer be taken away.

    def __init__(self, services: Iterable[AwsKind[Any]]) -> None:
        """A Principal can be given access to those of the services that declare IAM actions."""
        self._actions = {kind.name: kind.iam_actions for kind in services if kind.iam_actions}

    @property
    def watched_kinds(self) -> tuple[str, ...]:
        # It watches its own kind too, as a second Principal with its label takes its access away.
        return *self._actions, "Principal"

    def required_settings(self, spec: PrincipalSpec) -> tuple[str, ...]:
        issuer = "aws_oidc_provider" if spec.trust == "IRSA" else "aws_eks_cluster"
        return "aws_permissions_boundary", issuer

    async def resolve_refs(
        self, ctx: AwsContext, spec: PrincipalSpec, grant: GrantLimits
    ) -> ResolvedRefs:
        obj, accesses = ctx.obj, []
        is_new = not obj.may_have_stack
        principals = ctx.caches.neighbours(obj, "Principal")
        for resource in ctx.caches.neighbours(obj, *self._actions):
            level = access.levels(resource, principals).get(obj.key.name)
            if level is None or resource.is_deleting:
                continue
            if (given := access.access_to(resource, level)).arns:
                accesses.append(given)
            elif resource.is_being_created and resource.shard == obj.shard and is_new:
                # If the role waits, one creation does the work of a creation and an update.
                message = f"The {resource} is being created first."
                raise Progressing("ResourcePending", message, after=ctx.slow_poll)
            elif obj.adopts and ctx.record.owner != obj.uid and not resource.may_have_stack:
                # After a restore, the role must keep its access to what is not adopted yet.
                message = f"Adopt the {resource} first."
                raise Progressing("AdoptionPending", message, after=ctx.poll())
        return ResolvedRefs({"permits": accesses})  # The key goes into the stack's revision.

    def render(self, spec: PrincipalSpec, context: TemplateContext) -> t.StackTemplate:
        statements = access.statements(context.refs.public.get("permits", ()), self._actions)
        if len(t.compact(policies.document(*statements))) > LARGEST_POLICY:
            raise Stalled(
                "PolicyTooLarge",
                f"The role's policy needs more than the {LARGEST_POLICY:,} characters that IAM "
                "allows. Divide the resources between two Principals.",
            )
        namespace, account = context.marker.namespace, spec.service_account or context.marker.name
        trust = _irsa if spec.trust == "IRSA" else _pod_identity
        resources = {"Role": policies.role(context, trust(context, namespace, account), statements)}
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

    def on_applied(self, ctx: AwsContext, refs: ResolvedRefs) -> None:
        assert isinstance(ctx.status, PrincipalStatus)
        ctx.status.access = [str(each) for each in refs.public["permits"]]

    async def children(
        self, ctx: AwsContext, spec: PrincipalSpec, stack: LiveStack
    ) -> list[Wanted]:
        obj, arn = ctx.obj, stack.outputs["IAMRoleArn"]
        name = spec.service_account or obj.key.name
        annotations = {ROLE_ANNOTATION: arn if spec.trust == "IRSA" else None}
        account = Wanted(SERVICE_ACCOUNTS, name, {}, annotations)
        try:
            await ctx.caches.children.keep(obj, account)
        except Taken as taken:
            # An application's chart often brings its own ServiceAccount, which can be used too.
            if spec.trust == "IRSA" and taken.child.annotations.get(ROLE_ANNOTATION) != arn:
                cure = "Name another in spec.serviceAccount"
                if taken.child.owner is None:
                    cure += f", or give it the annotation {ROLE_ANNOTATION}={arn}"
                raise Stalled(
                    "ServiceAccountTaken", f"{taken} {cure}", after=ctx.slow_poll
                ) from None
        return [replace(account, content=None)]


def _irsa(context: TemplateContext, namespace: str, account: str) -> Json:
    """Return the trust statement for one ServiceAccount of the cluster's OIDC provider."""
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
    """Return the trust statement for one ServiceAccount that uses EKS Pod Identity."""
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
