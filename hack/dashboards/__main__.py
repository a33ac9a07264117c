"""This command writes each dashboard to NAME.json, where the chart finds it by its area's name."""

import argparse
import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from hack.dashboards import addons, aws, clusterstacks, openstack, operator, schedules

DASHBOARDS = {
    "operator": operator.build,
    "schedules": schedules.build,
    "aws": aws.build,
    "openstack": openstack.build,
    "clusterstacks": clusterstacks.build,
    "addons": addons.build,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m hack.dashboards", description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    directory.mkdir(parents=True, exist_ok=True)
    for name, build in DASHBOARDS.items():
        text = json.dumps(build(), cls=JSONEncoder, indent=2, sort_keys=True)
        (directory / f"{name}.json").write_text(f"{text}\n")


if __name__ == "__main__":
    main()
