"""This module works out which Principal may use which resource.

A resource names its Principals, but the policy is a part of each Principal's stack. So the two
may come and go in any order, a retained bucket gives no access, and one statement serves all the
buckets that a Principal uses at one level.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ebbtide.reconcilers.aws.api.models import ACCESS_GROUP, AccessLevel, SharedSpec
from ebbtide.reconcilers.aws.api.objects import AwsObject
from ebbtide.reconcilers.aws.api.status import PrincipalStatus
from ebbtide.reconcilers.aws.iam.policies import allow
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.watchers.resources import Json


class IamActions(NamedTuple):
    """This lists, separated by spaces, the IAM actions that access to one kind allows."""

    #: Every level allows these.
    common: str
    read: str
    write: str
    #: Every level allows these on all resources, because IAM cannot limit them to one.
    unscoped: str = ""
    #: The actions apply to each of the resource's ARNs with each of these endings.
    arn_suffixes: tuple[str, ...] = ("",)

    def at_level(self, level: AccessLevel) -> list[str]:
        """Return the actions that a level allows on the resource itself."""
        read, write = self.read * ("Read" in level), self.write * ("Write" in level)
        return f"{self.common} {read} {write}".split()


class ResourceAccess(NamedTuple):
    """This is a Principal's access to one resource. Its values go into the stack's revision."""

    kind: str
    name: str
    level: AccessLevel
    arns: Sequence[str]

    def __str__(self) -> str:
        return f"{self.kind}/{self.name} {self.level}"


def levels(resource: AwsObject, principals: Sequence[AwsObject]) -> dict[str, AccessLevel]:
    """Return the level that a resource gives to each Principal, by the Principal's name.

    A group label that several Principals share gives nothing to any of them.
    """
    if not isinstance(resource.spec, SharedSpec):
        return {}
    members = _group_members(resource, principals)
    by_label: dict[str, AccessLevel] = {members[0]: "ReadWrite"} if len(members) == 1 else {}
    return by_label | {entry.principal: entry.level for entry in resource.spec.access}


def access_to(resource: AwsObject, level: AccessLevel) -> ResourceAccess:
    """Return access to the ARNs among a resource's outputs."""
    # The status has the outputs of a stack only if that stack is the object's own.
    outputs = sorted(resource.status.outputs.items())
    arns = [value for name, value in outputs if name.endswith("Arn")]
    return ResourceAccess(resource.resource.kind, resource.key.name, level, arns)


def statements(accesses: Sequence[ResourceAccess], actions: Mapping[str, IamActions]) -> list[Json]:
    """Return one policy statement for each kind and level. `actions` is listed by kind."""
    arns: dict[tuple[str, AccessLevel], list[str]] = {}
    for kind, _, level, own in accesses:
        suffixes = actions[kind].arn_suffixes
        arns.setdefault((kind, level), []).extend(arn + end for arn in own for end in suffixes)
    found = [
        allow(actions[kind].at_level(level), arns[kind, level]) for kind, level in sorted(arns)
    ]
    if unscoped := {action for kind, _ in arns for action in actions[kind].unscoped.split()}:
        found.append(allow(unscoped, "*"))
    return found


def require_access(resource: AwsObject, principals: Sequence[AwsObject]) -> None:
    """Raise `NotReady` unless every Principal that the resource names has got its access."""
    members = _group_members(resource, principals)
    label = f"{ACCESS_GROUP}={resource.access_group}"
    if len(members) > 1:
        raise Stalled(
            "PRINCIPAL_MULTIPLE_MATCHES",
            f"The Principals {', '.join(members)} all have the label {label}. "
            "Leave it on one, or use spec.access.",
        )
    if resource.access_group is not None and not members:
        raise Progressing(
            "PRINCIPAL_NOT_FOUND", f"No Principal in this namespace has the label {label}."
        )
    by_name = {principal.key.name: principal.status for principal in principals}
    for name, level in levels(resource, principals).items():
        if not isinstance(status := by_name.get(name), PrincipalStatus):
            raise Progressing(
                "PRINCIPAL_NOT_FOUND", f"There is no Principal {name} in this namespace."
            )
        if str(access_to(resource, level)) not in status.access:
            raise Progressing(
                "PRINCIPAL_NOT_READY",
                f"The Principal {name} does not have {level} access yet. Its conditions say why.",
            )


def _group_members(resource: AwsObject, principals: Sequence[AwsObject]) -> list[str]:
    """Return the names of the Principals that share the resource's group label."""
    group = resource.access_group
    return [p.key.name for p in principals if group is not None and p.access_group == group]
