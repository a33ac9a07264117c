"""Tells whether a stack is up to date, and if not, whether anybody asked for the difference."""

import asyncio
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from ebbtide.reconcilers.aws.api.models import AwsSpec
from ebbtide.reconcilers.aws.cloudformation.names import TemplateContext, stack_name
from ebbtide.reconcilers.aws.cloudformation.templates import StackTemplate
from ebbtide.reconcilers.framework.formats.digests import digest

#: The stack's tag. CloudFormation changes it with the template, and rolls it back with it.
REVISION = "ebbtide.io/revision"


class StackRevision(NamedTuple):
    #: Of what people chose: the spec, the settings, and what it takes from other objects.
    inputs: str
    #: Of what this version of the operator made of them.
    rendered: str

    def __str__(self) -> str:
        return f"{self.inputs}-{self.rendered}"

    @classmethod
    def read(cls, tags: Mapping[str, str]) -> Self:
        inputs, _, rendered = tags.get(REVISION, "").partition("-")
        return cls(inputs, rendered)


@dataclass(frozen=True)
class DesiredStack:
    context: TemplateContext
    blueprint: StackTemplate
    revision: StackRevision
    tags: Mapping[str, str]

    def redact(self, message: str) -> str:
        return redact(message, self.context.refs.secret.values())


def redact(message: str, secrets: Iterable[str]) -> str:
    """CloudFormation quotes a value that a service refused, NoEcho or not."""
    for value in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(value, "****")
    return message


async def desired(
    spec: AwsSpec, context: TemplateContext, blueprint: StackTemplate, tags: Mapping[str, str]
) -> DesiredStack:
    secrets = {
        name: await asyncio.to_thread(_stretched, value, stack_name(context.marker))
        for name, value in context.refs.secret.items()
    }
    # Without the defaults, so that a new field in a new version is no change.
    chosen = spec.model_dump(mode="json", exclude_defaults=True, exclude=set(spec.outside_template))
    revision = StackRevision(
        inputs=digest(chosen, context.settings, context.refs.public, secrets, tags),
        rendered=digest(blueprint.template, blueprint.parameters, blueprint.role, secrets, tags),
    )
    return DesiredStack(
        context, blueprint, revision, {**tags, **context.marker.tags(), REVISION: str(revision)}
    )


def _stretched(secret: str, salt: str) -> str:
    """The revision is there for all to read, so guessing a password from it has to be slow."""
    return hashlib.scrypt(secret.encode(), salt=salt.encode(), n=2**13, r=8, p=2).hex()
