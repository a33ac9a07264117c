"""This module computes a stack's revision.

A revision tells whether a stack is up to date and, if it is not, whether a person asked for the
difference or a new version of the operator made it.
"""

import asyncio
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from ebbtide.reconcilers.aws.api.models import AwsSpec
from ebbtide.reconcilers.aws.cloudformation.inputs import TemplateContext
from ebbtide.reconcilers.aws.cloudformation.names import stack_name
from ebbtide.reconcilers.aws.cloudformation.templates import StackTemplate
from ebbtide.reconcilers.framework.formats.digests import digest

#: This tag holds the revision. CloudFormation updates it and rolls it back with the template.
REVISION = "ebbtide.io/revision"


class StackRevision(NamedTuple):
    """These two digests identify what has been applied to a stack, or should be."""

    #: This covers what people chose: the spec, the settings, and the values of other objects.
    inputs: str
    #: This covers what this version of the operator rendered from them.
    rendered: str

    def __str__(self) -> str:
        return f"{self.inputs}-{self.rendered}"

    @classmethod
    def parse(cls, text: str) -> Self:
        inputs, _, rendered = text.partition("-")
        return cls(inputs, rendered)

    @classmethod
    def read(cls, tags: Mapping[str, str]) -> Self:
        """Read the revision from a stack's tags. Both digests are empty if it has none."""
        return cls.parse(tags.get(REVISION, ""))


@dataclass(frozen=True)
class DesiredStack:
    """This is the stack that an object asks for."""

    context: TemplateContext
    template: StackTemplate
    revision: StackRevision
    tags: Mapping[str, str]

    def redact(self, message: str) -> str:
        """Blank the stack's secret parameters in a message from AWS."""
        return redact(message, self.context.refs.secret.values())


def redact(message: str, secrets: Iterable[str]) -> str:
    """Blank secrets in a message. CloudFormation quotes a refused value even if it is NoEcho."""
    for value in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(value, "****")
    return message


async def desired_stack(
    spec: AwsSpec, context: TemplateContext, template: StackTemplate, tags: Mapping[str, str]
) -> DesiredStack:
    """Compute a template's revision, and add it and the ownership marker to the tags."""
    secrets = {
        name: await asyncio.to_thread(_slow_hash, value, stack_name(context.marker))
        for name, value in context.refs.secret.items()
    }
    # Defaults are left out, so that a new field in a new version does not count as a change.
    chosen = spec.model_dump(mode="json", exclude_defaults=True, exclude=set(spec.outside_template))
    revision = StackRevision(
        inputs=digest(chosen, context.settings, context.refs.public, secrets, tags),
        rendered=digest(template.template, template.parameters, template.role, secrets, tags),
    )
    all_tags = {**tags, **context.marker.tags(), REVISION: str(revision)}
    return DesiredStack(context, template, revision, all_tags)


def _slow_hash(secret: str, salt: str) -> str:
    """Hash a secret slowly, as anybody who reads the revision could try to guess it."""
    return hashlib.scrypt(secret.encode(), salt=salt.encode(), n=2**13, r=8, p=2).hex()
