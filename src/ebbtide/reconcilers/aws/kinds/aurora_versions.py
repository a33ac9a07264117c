"""This module chooses the version of PostgreSQL that a restore or an update asks RDS for."""

import re
from collections.abc import Iterable

from ebbtide.reconcilers.aws.engine.context import AwsContext
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled

ENGINE = "aurora-postgresql"


async def version_after(ctx: AwsContext, current: str, asked: str, *, subject: str) -> str | None:
    """Return the version to upgrade to, or None if the current one satisfies `asked`.

    `subject` names what has the current version, at the start of a sentence.
    """
    has, wanted = _parts(current), _parts(asked)
    if wanted[0] < has[0]:
        message = f"{subject} has the version {current}, and cannot go back to {asked}."
        raise Stalled("Downgrade", f"{message} Raise spec.engineVersion.")
    if wanted[0] == has[0]:
        return asked if wanted > has else None
    targets = await _upgrade_targets(ctx, current)
    if target := choose_target(asked, targets):
        return target
    offered = listing(targets[::-1], limit=20, separator=", ") or "none"
    raise Stalled(
        "NoUpgradePath",
        f"{subject} has the version {current}, which RDS cannot upgrade to {asked}. "
        f"It offers {offered}. Change spec.engineVersion.",
        after=ctx.slow_poll,
    )


def choose_target(asked: str, targets: Iterable[str]) -> str | None:
    """Return the newest target of a bare major version, or the lowest that satisfies a minor one.

    RDS would read a bare major version as its default minor one, which may be no valid target.
    """
    wanted = _parts(asked)
    fitting = [each for each in targets if wanted <= _parts(each) < [wanted[0] + 1]]
    return (max if len(wanted) == 1 else min)(fitting, key=_parts, default=None)


async def _upgrade_targets(ctx: AwsContext, current: str) -> list[str]:
    """Return the versions to which RDS upgrades the current one in one step, the oldest first."""
    described = await ctx.aws.items(
        "rds",
        "DescribeDBEngineVersions",
        key="DBEngineVersions",
        Engine=ENGINE,
        EngineVersion=current,
        IncludeAll=True,  # The current version may be one that RDS no longer offers.
    )
    targets = {t["EngineVersion"] for each in described for t in each.get("ValidUpgradeTarget", ())}
    # A version such as 16.8-limitless is another product.
    return sorted((each for each in targets if re.fullmatch("[0-9.]+", each)), key=_parts)


def _parts(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)]
