"""Any template, run by the service role that the namespace's grant gives it."""

import base64
from contextlib import suppress
from copy import deepcopy
from math import inf
from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from ebbtide.reconcilers.aws.api.models import (
    AwsResource,
    AwsSpec,
    served,
)
from ebbtide.reconcilers.aws.api.objects import AwsContext
from ebbtide.reconcilers.aws.cloudformation import review, stacks, tenant_templates
from ebbtide.reconcilers.aws.cloudformation import templates as t
from ebbtide.reconcilers.aws.cloudformation.names import ResolvedRefs, TemplateContext
from ebbtide.reconcilers.aws.engine.caches import AwsCaches
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.grants.models import GrantSpec, StackGrant
from ebbtide.reconcilers.framework.api.markers import Ownership
from ebbtide.reconcilers.framework.api.models import Model, ObjectName, keyed_by
from ebbtide.reconcilers.framework.formats.documents import Unreadable
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.children import SECRETS
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing
from ebbtide.watchers.errors import NotFound
from ebbtide.watchers.kinds import CONFIG_MAPS
from ebbtide.watchers.resources import Json, Key, Resource

LONGEST_VALUE = 4096
LogicalName = Annotated[str, Field(max_length=255, pattern="^[A-Za-z0-9]+$")]


class KeyRef(Model):
    name: ObjectName
    """An object in this namespace."""
    key: str = Field(min_length=1, max_length=255)
    """One of its keys or outputs."""


class Parameter(Model):
    exactly_one = (("value", "secret_key_ref", "stack_output_ref"),)

    name: LogicalName
    """As the template declares it."""
    value: str | None = Field(default=None, max_length=LONGEST_VALUE)
    """The value itself."""
    secret_key_ref: KeyRef | None = None
    """From a Secret. The parameter is made NoEcho."""
    stack_output_ref: KeyRef | None = None
    """From another Stack."""


class StackSpec(AwsSpec):
    exactly_one = (("template", "template_from"),)
    outside_template: ClassVar[tuple[str, ...]] = (*AwsSpec.outside_template, "status_outputs")

    template: str | None = Field(default=None, max_length=tenant_templates.LARGEST_SOURCE)
    """In YAML, short tags included, or JSON."""
    template_from: KeyRef | None = None
    """The same, from a ConfigMap."""
    parameters: Annotated[list[Parameter], *keyed_by("name")] = Field(
        default_factory=list, max_length=200
    )
    """Values for the template's parameters."""
    status_outputs: list[LogicalName] = Field(default_factory=list, max_length=200)
    """The outputs to show in the status. The Secret gets them all."""
    deletion_policy: Literal["Delete", "Retain"] = "Delete"
    """What becomes of the stack when this object is deleted."""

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
    """A CloudFormation stack of the namespace's own making."""

    resource = served("Stack", "stacks")

    spec: StackSpec
    """Its template and parameters."""


class StackKind(AwsKind[StackSpec]):
    model = Stack
    follows = ("Stack",)

    def holds_data(self, type_: str | None = None) -> bool:
        return type_ is None or review.may_hold_data(type_)

    def shown(self, spec: StackSpec | None, stack: stacks.LiveStack) -> dict[str, str]:
        listed = spec.status_outputs if spec else ()
        return {name: stack.outputs[name] for name in listed if name in stack.outputs}

    async def look_up(
        self, ctx: AwsContext, spec: StackSpec, grant: GrantSpec, caches: AwsCaches
    ) -> ResolvedRefs:
        assert grant.stack is not None
        text = spec.template or ""
        if spec.template_from:
            text = await _read(ctx, caches, CONFIG_MAPS, spec.template_from)
        values, secrets = dict[str, str](), dict[str, str]()
        for each in spec.parameters:
            if each.secret_key_ref:
                secrets[each.name] = await _read(ctx, caches, SECRETS, each.secret_key_ref)
            elif each.stack_output_ref:
                value, is_listed = await _output(ctx, caches, each.stack_output_ref)
                (values if is_listed else secrets)[each.name] = value
            else:
                values[each.name] = each.value or ""
        try:
            template = tenant_templates.parse(text)
        except Unreadable as error:
            raise ctx.lacking("InvalidTemplate", f"The template {error}.") from None
        _check(ctx, template, values | secrets, grant.stack)
        if absent := [
            name for name in spec.status_outputs if name not in template.get("Outputs", {})
        ]:
            message = f"spec.statusOutputs: the template has no output {listing(absent)}."
            raise ctx.lacking("InvalidSpec", message)
        expands = ["CAPABILITY_AUTO_EXPAND"] * ("Transforms" in grant.stack.allow)
        public = {
            "template": template,
            "values": values,
            "role": grant.stack.role_arn,
            "capabilities": [*grant.stack.capabilities, *expands],
        }
        return ResolvedRefs(public, secrets)

    def blueprint(self, spec: StackSpec, context: TemplateContext) -> t.StackTemplate:
        refs = context.refs.public
        template = deepcopy(refs["template"])
        for name in context.refs.secret:
            template["Parameters"][name]["NoEcho"] = True
        return t.StackTemplate(template, refs["values"], refs["role"], tuple(refs["capabilities"]))

    async def secrets(
        self, ctx: AwsContext, spec: StackSpec | None, caches: AwsCaches
    ) -> list[str]:
        found = []
        for each in spec.parameters if spec else ():
            with suppress(Progressing):
                if each.secret_key_ref:
                    found.append(await _read(ctx, caches, SECRETS, each.secret_key_ref))
                elif each.stack_output_ref:
                    found.append((await _output(ctx, caches, each.stack_output_ref))[0])
        return found

    def offline_facts(self, spec: StackSpec) -> ResolvedRefs | None:
        if spec.template is None:
            return None
        template = tenant_templates.parse(spec.template)
        return ResolvedRefs({"template": template, "values": {}, "role": None, "capabilities": ()})


def _check(ctx: AwsContext, template: Json, values: dict[str, str], grant: StackGrant) -> None:
    if found := tenant_templates.objections(template, values.values(), grant):
        message = f"The namespace's grant does not allow {listing(found)}."
        raise ctx.lacking("TemplateNotAllowed", message)
    declared = template.get("Parameters", {})
    required = [name for name, parameter in declared.items() if "Default" not in parameter]
    faults = [
        *(f"{name} is not in the template" for name in values if name not in declared),
        *(f"{name} has no value" for name in required if name not in values),
        *(
            f"{name} is longer than {LONGEST_VALUE:,} bytes"
            for name, value in values.items()
            if len(value.encode()) > LONGEST_VALUE
        ),
    ]
    if faults:
        raise ctx.lacking("InvalidParameters", f"The parameter {listing(faults)}.")


async def _read(ctx: AwsContext, caches: AwsCaches, resource: Resource, ref: KeyRef) -> str:
    """Live, as to watch them would be to cache every Secret of the cluster."""
    with suppress(NotFound, KeyError, UnicodeDecodeError):
        raw = await caches.client.get(resource, Key(ctx.obj.key.namespace, ref.name))
        value: str = raw["data"][ref.key]
        return base64.b64decode(value).decode() if resource == SECRETS else value
    message = f"There is no {resource.kind} {ref.name} with text under the key {ref.key}."
    raise ctx.waiting("ReferenceNotFound", message, age=inf)


async def _output(ctx: AwsContext, caches: AwsCaches, ref: KeyRef) -> tuple[str, bool]:
    """The value, and whether it is one that is shown in the status."""
    other = caches.objects["Stack"].store.get(Key(ctx.obj.key.namespace, ref.name))
    if other is None:
        raise Progressing("ReferenceNotFound", f"There is no Stack {ref.name} in this namespace.")
    record = other.status.stack
    stack = await stacks.describe(ctx.aws, record.id) if record.provisioned else None
    theirs = ctx.marker._replace(name=ref.name, uid=other.uid)
    if (
        stack is None
        or theirs.ownership_of(stack.tags) is Ownership.FOREIGN
        or ref.key not in stack.outputs
    ):
        message = f"The Stack {ref.name} has no output {ref.key} so far."
        raise ctx.waiting("ReferenceNotReady", message, age=inf)
    return stack.outputs[ref.key], ref.key in other.status.outputs
