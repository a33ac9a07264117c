"""This module defines the kind Stack, which runs a tenant's template as a granted service role."""

import base64
from contextlib import suppress
from copy import deepcopy
from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from ebbtide.reconcilers.aws.api.limits import GrantLimits, StackGrant
from ebbtide.reconcilers.aws.api.models import (
    AwsResource,
    AwsSpec,
    api_resource,
)
from ebbtide.reconcilers.aws.cloudformation import (
    data_loss,
    live_stacks,
    parameters,
    references,
    tenant_templates,
)
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.inputs import ResolvedRefs, TemplateContext
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.framework.api.markers import Ownership
from ebbtide.reconcilers.framework.api.models import Like, Model, ObjectName, keyed_by
from ebbtide.reconcilers.framework.formats.documents import Unreadable
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.kinds import CONFIG_MAPS, SECRETS
from ebbtide.watchers.resources import Json, Key, Resource

LogicalName = Annotated[
    str, Field(max_length=255), Like("[A-Za-z0-9]+", "made of letters and digits, like QueueUrl")
]


class KeyRef(Model):
    name: ObjectName
    """The value is read from the object of this name, in the same namespace."""
    key: str = Field(min_length=1, max_length=255)
    """The value is read from this key of a ConfigMap or Secret, or from this output of a Stack."""


class StackParameter(Model):
    exactly_one = (("value", "secret_key_ref", "stack_output_ref"),)

    name: LogicalName
    """The template declares the parameter under this name."""
    value: str | None = Field(default=None, max_length=parameters.LONGEST_VALUE)
    """The parameter gets this literal value."""
    secret_key_ref: KeyRef | None = None
    """The parameter gets its value from this key of a Secret, and is made NoEcho."""
    stack_output_ref: KeyRef | None = None
    """The parameter gets its value from this output of another Stack."""


class StackSpec(AwsSpec):
    exactly_one = (("template", "template_from"),)
    outside_template: ClassVar[tuple[str, ...]] = (*AwsSpec.outside_template, "status_outputs")

    template: str | None = Field(default=None, max_length=tenant_templates.LARGEST_SOURCE)
    """This is the CloudFormation template, in JSON or in YAML. Short tags such as `!Ref` work."""
    template_from: KeyRef | None = None
    """The CloudFormation template is read from this key of a ConfigMap."""
    parameters: Annotated[list[StackParameter], *keyed_by("name")] = Field(
        default_factory=list, max_length=200
    )
    """These give values to the template's parameters."""
    status_outputs: list[LogicalName] = Field(default_factory=list, max_length=200)
    """These outputs are shown in the status. The Secret gets every output, listed or not."""
    deletion_policy: Literal["Delete", "Retain"] = "Delete"
    """This says whether the stack is deleted or kept when this object is deleted."""

    @field_validator("template")
    @classmethod
    def _is_readable(cls, text: str) -> str:
        try:
            tenant_templates.parse(text)
        except Unreadable as error:
            raise ValueError(str(error)) from None
        return text

    def references(self) -> set[str]:
        return {each.stack_output_ref.name for each in self.parameters if each.stack_output_ref}


class Stack(AwsResource):
    """A Stack runs a CloudFormation template that the namespace has written itself."""

    resource = api_resource("Stack", "stacks")

    spec: StackSpec
    """The spec gives the stack's template and parameters."""


class StackKind(AwsKind[StackSpec]):
    model = Stack

    @property
    def watched_kinds(self) -> tuple[str, ...]:
        return ("Stack",)

    def holds_data(self, type_: str | None = None) -> bool:
        return type_ is None or data_loss.may_hold_data(type_)

    def status_outputs(self, spec: StackSpec | None, stack: LiveStack) -> dict[str, str]:
        listed = spec.status_outputs if spec else ()
        return {name: stack.outputs[name] for name in listed if name in stack.outputs}

    async def resolve_refs(
        self, ctx: AwsContext, spec: StackSpec, grant: GrantLimits
    ) -> ResolvedRefs:
        assert grant.stack is not None
        text = spec.template or ""
        if spec.template_from:
            text = await _read(ctx, CONFIG_MAPS, spec.template_from)
        values, secrets = dict[str, str](), dict[str, str]()
        for each in spec.parameters:
            if each.secret_key_ref:
                secrets[each.name] = await _read(ctx, SECRETS, each.secret_key_ref)
            elif each.stack_output_ref:
                value, is_listed = await _output(ctx, each.stack_output_ref)
                (values if is_listed else secrets)[each.name] = value
            else:
                values[each.name] = each.value or ""
        try:
            template = tenant_templates.parse(text)
        except Unreadable as error:
            message = f"The template {error}."
            raise Stalled("InvalidTemplate", message, after=ctx.slow_poll) from None
        _check(ctx, template, values, secrets, grant.stack)
        if absent := references.missing_outputs(template, spec.status_outputs):
            message = f"spec.statusOutputs: the template has no output {listing(absent)}."
            raise Stalled("InvalidSpec", message, after=ctx.slow_poll)
        expands = ["CAPABILITY_AUTO_EXPAND"] * grant.stack.allows("LanguageExtensions")
        public = {
            "template": template,
            "values": values,
            "role": grant.stack.role_arn,
            "capabilities": [*grant.stack.capabilities, *expands],
        }
        return ResolvedRefs(public, secrets)

    def render(self, spec: StackSpec, context: TemplateContext) -> t.StackTemplate:
        refs = context.refs.public
        template = deepcopy(refs["template"])
        for name in context.refs.secret:
            template["Parameters"][name]["NoEcho"] = True
        return t.StackTemplate(template, refs["values"], refs["role"], tuple(refs["capabilities"]))

    async def secrets_to_redact(self, ctx: AwsContext, spec: StackSpec | None) -> list[str]:
        found = []
        for each in spec.parameters if spec else ():
            with suppress(Progressing):
                if each.secret_key_ref:
                    found.append(await _read(ctx, SECRETS, each.secret_key_ref))
                elif each.stack_output_ref:
                    found.append((await _output(ctx, each.stack_output_ref))[0])
        return found

    def offline_refs(self, spec: StackSpec) -> ResolvedRefs | None:
        if spec.template is None:
            return None
        template = tenant_templates.parse(spec.template)
        return ResolvedRefs({"template": template, "values": {}, "role": None, "capabilities": ()})


def _check(
    ctx: AwsContext,
    template: Json,
    values: dict[str, str],
    secrets: dict[str, str],
    grant: StackGrant,
) -> None:
    """Raise `Stalled` if the grant forbids the template, or CloudFormation would refuse it."""
    given = values | secrets
    if found := tenant_templates.objections(template, given.values(), grant):
        message = f"The namespace's grant does not allow {listing(found)}."
        raise Stalled("TemplateNotAllowed", message, after=ctx.slow_poll)
    if found := parameters.mistakes(template, given, secrets):
        raise Stalled("InvalidParameters", f"The parameter {listing(found)}.", after=ctx.slow_poll)
    if found := references.unresolved(template):
        raise Stalled(
            "InvalidTemplate", f"In the template's {listing(found)}.", after=ctx.slow_poll
        )


async def _read(ctx: AwsContext, resource: Resource, ref: KeyRef) -> str:
    """Return one key of a ConfigMap or a Secret, or raise `Progressing` if it is missing."""
    # It is read live, because a watch would cache every Secret in the cluster.
    with suppress(NotFound, KeyError, UnicodeDecodeError):
        raw = await ctx.kubernetes.get(resource, Key(ctx.obj.key.namespace, ref.name))
        value: str = raw["data"][ref.key]
        return base64.b64decode(value).decode() if resource == SECRETS else value
    message = f"There is no {resource.kind} {ref.name} with text under the key {ref.key}."
    raise Progressing("ReferenceNotFound", message, after=ctx.slow_poll)


async def _output(ctx: AwsContext, ref: KeyRef) -> tuple[str, bool]:
    """Return an output of another Stack, and whether that Stack shows it in its status."""
    other = ctx.caches.objects["Stack"].store.get(Key(ctx.obj.key.namespace, ref.name))
    if other is None:
        raise Progressing("ReferenceNotFound", f"There is no Stack {ref.name} in this namespace.")
    record = other.status.stack
    stack = await live_stacks.describe(ctx.aws, record.id) if record.provisioned else None
    theirs = ctx.marker._replace(name=ref.name, uid=other.uid)
    if (
        stack is None
        or theirs.ownership_of(stack.tags) is Ownership.FOREIGN
        or ref.key not in stack.outputs
    ):
        message = f"The Stack {ref.name} has no output {ref.key} so far."
        raise Progressing("ReferenceNotReady", message, after=ctx.slow_poll)
    return stack.outputs[ref.key], ref.key in other.status.outputs
