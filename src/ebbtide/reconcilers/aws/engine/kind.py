"""What a kind declares. It must have a template; each other ability is its own choice."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar, Generic, NamedTuple, TypeVar

from ebbtide.reconcilers.aws.api.models import AwsResource, AwsSpec
from ebbtide.reconcilers.aws.api.objects import AwsContext
from ebbtide.reconcilers.aws.cloudformation.names import ResolvedRefs, TemplateContext
from ebbtide.reconcilers.aws.cloudformation.stacks import LiveStack
from ebbtide.reconcilers.aws.cloudformation.templates import StackTemplate
from ebbtide.reconcilers.aws.engine.caches import AwsCaches
from ebbtide.reconcilers.aws.grants.models import GrantSpec
from ebbtide.reconcilers.framework.reconcile.children import Wanted

S = TypeVar("S", bound=AwsSpec)


class ServiceEndpoint(NamedTuple):
    host: str
    port: int
    protocol: str = "TCP"


@dataclass(frozen=True, kw_only=True)
class ConnectionDetails:
    """What an application needs to use the service."""

    #: For the Secret.
    values: Mapping[str, str] = field(repr=False)
    #: For Istio.
    endpoints: tuple[ServiceEndpoint, ...] = ()


async def stored_secret(ctx: AwsContext, secret_id: str, *fields: str) -> dict[str, str]:
    reply = await ctx.aws.call("secretsmanager", "GetSecretValue", SecretId=secret_id)
    with suppress(ValueError, LookupError, TypeError):
        stored = json.loads(reply["SecretString"])
        return {name: str(stored[name]) for name in fields}
    message = f"The AWS secret {secret_id} must be JSON with {' and '.join(fields)}."
    raise ctx.lacking("SecretUnreadable", message)


class AwsKind(ABC, Generic[S]):
    model: ClassVar[type[AwsResource]]
    #: A stack policy guards these types, and losing one needs consent.
    data_types: ClassVar[frozenset[str]] = frozenset()
    #: The outputs that may be shown in the status.
    listed: ClassVar[tuple[str, ...]] = ()
    #: The kinds in its namespace whose changes concern it.
    follows: ClassVar[tuple[str, ...]] = ()

    #: Whether its stack is kept up to date once its grant has gone.
    outlives_grant: ClassVar[bool] = False

    @abstractmethod
    def blueprint(self, spec: S, context: TemplateContext) -> StackTemplate:
        """A pure function."""

    def needs(self, spec: S) -> tuple[str, ...]:
        """The settings that `blueprint` reads."""
        return ()

    def excess(self, spec: S, grant: GrantSpec) -> str | None:
        """How it goes beyond a grant of its kind."""
        return None

    def holds_data(self, type_: str | None = None) -> bool:
        """Whether a resource of this type does, or without one, whether the stack does."""
        return type_ in self.data_types if type_ else bool(self.data_types)

    def retention(self, spec: S) -> dict[str, int]:
        """Return the fields that make AWS delete data when they are lowered, with their values."""
        return {}

    def shown(self, spec: S | None, stack: LiveStack) -> dict[str, str]:
        return {name: stack.outputs[name] for name in self.listed if name in stack.outputs}

    async def look_up(
        self, ctx: AwsContext, spec: S, grant: GrantSpec, caches: AwsCaches
    ) -> ResolvedRefs:
        return ResolvedRefs()

    async def secrets(self, ctx: AwsContext, spec: S | None, caches: AwsCaches) -> list[str]:
        """Those of `look_up` that can still be read, to blank them in a failed deletion."""
        return []

    def offline_facts(self, spec: S) -> ResolvedRefs | None:
        """What `ebbtide plan` makes do with. None if there is no template without a cluster."""
        return ResolvedRefs()

    async def before_create(self, ctx: AwsContext, spec: S) -> None:
        """Raise a verdict to prevent it."""

    async def before_update(self, ctx: AwsContext, spec: S, stack: LiveStack) -> frozenset[str]:
        """The parameters that are to keep their values."""
        return frozenset()

    async def reconcile_runtime(self, ctx: AwsContext, spec: S, stack: LiveStack) -> str | None:
        """Look after what CloudFormation cannot. Returns why an update has to wait."""
        return None

    async def connection(self, ctx: AwsContext, spec: S, stack: LiveStack) -> ConnectionDetails:
        return ConnectionDetails(values=stack.outputs)

    async def children(
        self, ctx: AwsContext, spec: S, stack: LiveStack, caches: AwsCaches
    ) -> list[Wanted]:
        """Besides the Secret and the ServiceEntries."""
        return []

    def note_applied(self, ctx: AwsContext, refs: ResolvedRefs) -> None:
        """The stack is up to date with these facts."""

    async def before_delete(self, ctx: AwsContext, stack: LiveStack) -> None:
        """Raise a verdict to put it off."""

    async def erase(self, ctx: AwsContext) -> None:
        """Delete what the stack retained. It is called once the stack has gone."""
