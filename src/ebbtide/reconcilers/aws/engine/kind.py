"""This module defines what a kind declares. Only its model and its template are required."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, NamedTuple, TypeVar

from ebbtide.reconcilers.aws.api.limits import GrantLimits
from ebbtide.reconcilers.aws.api.models import AwsResource, AwsSpec
from ebbtide.reconcilers.aws.cloudformation.inputs import ResolvedRefs, TemplateContext
from ebbtide.reconcilers.aws.cloudformation.live_stacks import LiveStack
from ebbtide.reconcilers.aws.cloudformation.templates import ParameterOverrides, StackTemplate
from ebbtide.reconcilers.aws.engine.connection import ConnectionDetails
from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.aws.iam.access import IamActions
from ebbtide.reconcilers.framework.reconcile.children import Wanted

SpecT = TypeVar("SpecT", bound=AwsSpec)


class Postponement(NamedTuple):
    """This says why no update of a stack may begin now."""

    why: str
    #: This is true of a wait that is meant to be long, such as a database's night.
    stays_ready: bool


class AwsKind(ABC, Generic[SpecT]):
    """This describes one kind to the reconciler that all kinds with a stack share."""

    model: ClassVar[type[AwsResource]]
    #: Resources of these types hold data. A stack policy guards them, and losing one needs consent.
    data_types: ClassVar[frozenset[str]] = frozenset()
    #: These outputs are shown in the status. Principals get access to those that end in "Arn".
    public_outputs: ClassVar[tuple[str, ...]] = ()
    #: A kind with a `SharedSpec` sets this to the actions that its Principals are allowed.
    iam_actions: ClassVar[IamActions | None] = None
    #: If this is true, the stack is kept up to date even after its grant has been withdrawn.
    outlives_grant: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return self.model.resource.kind

    @property
    def watched_kinds(self) -> tuple[str, ...]:
        """Return the kinds whose related objects start a reconcile when they change."""
        return ("Principal",) if self.iam_actions else ()

    # Rendering the template

    @abstractmethod
    def render(self, spec: SpecT, context: TemplateContext) -> StackTemplate:
        """Return the stack's template. This must be a pure function of its arguments."""

    def required_settings(self, spec: SpecT) -> tuple[str, ...]:
        """Return the names of the settings that `render` reads."""
        return ()

    async def resolve_refs(self, ctx: AwsContext, spec: SpecT, grant: GrantLimits) -> ResolvedRefs:
        """Return the values that `render` needs from other objects, or raise `NotReady`."""
        return ResolvedRefs()

    def offline_refs(self, spec: SpecT) -> ResolvedRefs | None:
        """Return the values for `ebbtide plan`, or None if rendering needs a cluster."""
        return ResolvedRefs()

    # Limits and data

    def exceeded_limit(self, spec: SpecT, grant: GrantLimits) -> str | None:
        """Return a phrase for the limit of the grant that the spec exceeds, if there is one."""
        return None

    def holds_data(self, type_: str | None = None) -> bool:
        """Return whether a resource of this type holds data or, without a type, the stack does."""
        return type_ in self.data_types if type_ else bool(self.data_types)

    def retention(self, spec: SpecT) -> dict[str, int]:
        """Return the fields that make AWS delete data when they are lowered, with their values."""
        return {}

    # Creating and updating the stack

    async def before_create(self, ctx: AwsContext, spec: SpecT) -> ParameterOverrides:
        """Return the parameters that depend on what is in AWS, or raise `NotReady`."""
        return {}

    async def before_update(
        self, ctx: AwsContext, spec: SpecT, stack: LiveStack
    ) -> ParameterOverrides:
        """Return the parameters that depend on what is in AWS, or raise `NotReady`."""
        return {}

    def on_applied(self, ctx: AwsContext, refs: ResolvedRefs) -> None:
        """Set the kind's own status fields, now that the stack is up to date with these values."""

    async def reconcile_runtime(
        self, ctx: AwsContext, spec: SpecT, stack: LiveStack
    ) -> Postponement | None:
        """Do what CloudFormation cannot, such as stopping a database.

        Return why an update of the stack has to wait, or None if it need not.
        """
        return None

    # Publishing the outputs

    def status_outputs(self, spec: SpecT | None, stack: LiveStack) -> dict[str, str]:
        """Return the outputs to show in the status. The spec is None if it is invalid."""
        return {name: stack.outputs[name] for name in self.public_outputs if name in stack.outputs}

    async def connection(self, ctx: AwsContext, spec: SpecT, stack: LiveStack) -> ConnectionDetails:
        """Return what an application needs to use the service. By default that is every output."""
        return ConnectionDetails(values=stack.outputs)

    async def children(self, ctx: AwsContext, spec: SpecT, stack: LiveStack) -> list[Wanted]:
        """Return the objects that the kind owns besides its Secret and its ServiceEntries."""
        return []

    # Deleting the stack

    async def before_delete(self, ctx: AwsContext, stack: LiveStack) -> None:
        """Raise `NotReady` if the stack must not be deleted yet."""

    async def secrets_to_redact(self, ctx: AwsContext, spec: SpecT | None) -> list[str]:
        """Return the secret parameters that can still be read, to blank them if deletion fails."""
        return []

    async def erase(self, ctx: AwsContext) -> None:
        """Delete the resources that the stack retained. This is called once the stack has gone."""
