"""`ebbtide plan`."""

import json
from pathlib import Path

from ebbtide.controlplane.cli.offline import read_valid
from ebbtide.reconcilers.addons.commands import plan as plan_addons
from ebbtide.reconcilers.aws.commands import plan as plan_aws
from ebbtide.reconcilers.aws.models import AwsResource
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.terminal import say
from ebbtide.reconcilers.framework.formats.times import parse_time, wall_clock
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.openstack.commands import plan as plan_openstack
from ebbtide.reconcilers.openstack.models import OpenStackResource
from ebbtide.reconcilers.schedules.commands import plan as plan_schedules


def plan(paths: list[Path], at: str | None, *, as_json: bool) -> None:
    now = wall_clock() if at is None else parse_time(at)
    if now is None or not 1970 <= now.year < 9000:
        raise Failure(
            f"--at: {at!r} is not an instant with its offset. "
            "Write it like 2027-01-04T08:00:00Z or 2027-01-04T09:00+01:00."
        )
    manifests = read_valid(paths)
    objects = manifests.objects
    schedules = plan_schedules.weeks(manifests, now)
    stacks = [plan_aws.summary(obj) for obj in objects if isinstance(obj, AwsResource)]
    estates = [plan_openstack.summary(obj) for obj in objects if isinstance(obj, OpenStackResource)]
    addons = plan_addons.summaries(manifests)
    if as_json:
        weeks = map(plan_schedules.summary, schedules)
        print(json.dumps([*weeks, *stacks, *estates, *addons], indent=2))
    elif schedules or stacks or estates or addons:
        for area, summaries in (plan_aws, stacks), (plan_openstack, estates), (plan_addons, addons):
            for summary in summaries:
                say(*area.as_text(summary).split("\n"))
        if schedules:  # Last, or the templates would scroll them away.
            plan_schedules.draw(schedules)
    else:
        files = ", ".join(map(str, paths))
        raise Failure(f"There is no schedule, cloud resource or HelmOp in {files}.")
    if failures := plan_addons.failures(addons):
        raise Failure(f"The values cannot be rendered for {counted(failures, 'cluster')}.")
