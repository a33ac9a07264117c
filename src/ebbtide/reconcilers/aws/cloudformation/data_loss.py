"""This module finds the data that an update would destroy.

Its phrases go into the hash that approves the update, so their wording must never change.
"""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from math import inf

from ebbtide.watchers.resources import Json

#: This stands for a retention field that sets no limit.
UNLIMITED = -1

#: These types hold no data. In a tenant's template, every other type is assumed to.
_STATELESS = (
    "AWS::IAM::*",
    "AWS::*::*Policy",
    "AWS::*::*Permission",
    "AWS::*::*ParameterGroup",
    "AWS::*::*SubnetGroup",
    "AWS::CloudFormation::WaitCondition*",
    "AWS::CloudWatch::*",
    "AWS::EC2::SecurityGroup*",
    "AWS::ECS::TaskDefinition",
    "AWS::Events::Rule",
    "AWS::Lambda::*",
    "AWS::SNS::Subscription",
)


def may_hold_data(type_: str) -> bool:
    return not any(fnmatchcase(type_, pattern) for pattern in _STATELESS)


def losses(change_set: Json, holds_data: Callable[[str], bool], *, is_guarded: bool) -> list[str]:
    """Return one phrase for each resource with data that a change set would remove or replace.

    CloudFormation often cannot tell whether it will replace a resource. Such a change is not
    listed if the stack is guarded, because the stack policy would stop the replacement.
    """
    found = []
    for change in (each["ResourceChange"] for each in change_set["Changes"]):
        if not holds_data(change["ResourceType"]):
            continue
        what = f"{change['LogicalResourceId']} ({change['ResourceType']})"
        causes = {
            target["Name"]
            for target in (detail["Target"] for detail in change.get("Details", ()))
            if target.get("RequiresRecreation", "Never") != "Never" and "Name" in target
        }
        because = f" for a change of {', '.join(sorted(causes))}" if causes else ""
        match change["Action"], change.get("Replacement"):
            case "Remove", _:
                found.append(f"remove {what}")
            case "Modify", "True":
                found.append(f"replace {what}{because}")
            case "Modify", _ if change["ResourceType"] == "AWS::CloudFormation::Stack":
                found.append(f"perhaps replace what is in {what}")
            case ("Modify", "Conditional") | ("Dynamic", _) if not is_guarded:
                found.append(f"perhaps replace {what}{because}")
    return sorted(found)


def lowered(applied: Mapping[str, int], wanted: Mapping[str, int]) -> list[str]:
    """Return one phrase for each limit on kept data that would fall. A change set shows none."""
    return [
        f"lower spec.{field} from {'no limit' if old == UNLIMITED else old} to {wanted[field]}"
        for field, old in sorted(applied.items())
        if _amount(wanted.get(field, old)) < _amount(old)
    ]


def highest(applied: Mapping[str, int], wanted: Mapping[str, int]) -> dict[str, int]:
    """Return the limits to go by while it is unknown whether an update will succeed."""
    return {field: max(new, applied.get(field, new), key=_amount) for field, new in wanted.items()}


def _amount(limit: int) -> float:
    return inf if limit == UNLIMITED else limit
