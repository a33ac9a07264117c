"""This module runs `ebbtide status`, to which each area contributes a section."""

import asyncio
import json
from pathlib import Path
from typing import Any

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands.cluster import (
    check_namespace,
    check_that_it_exists,
    connect,
)
from ebbtide.reconcilers.framework.commands.sections import StatusSection
from ebbtide.reconcilers.framework.commands.terminal import say, with_local_times


def status(kubeconfig: Path | None, namespace: str | None, *, as_json: bool) -> None:
    sections = asyncio.run(_read_sections(kubeconfig, check_namespace(namespace)))
    lines = [line for section in sections for line in section.lines]
    for section in sections:
        if section.error and not lines:
            raise section.error
    if as_json:
        data: dict[str, list[Any]] = {}
        for name, entries in (each for section in sections for each in section.data.items()):
            data.setdefault(name, []).extend(entries)
        print(json.dumps(data | {"notes": lines}, indent=2))
        return
    for section in sections:
        section.print_tables()
    if lines:
        say("", *map(with_local_times, lines))


async def _read_sections(kubeconfig: Path | None, namespace: str) -> list[StatusSection]:
    async with connect(kubeconfig) as client:
        if namespace:
            await check_that_it_exists(client, namespace)
        return [await area.status(client, namespace) for area in areas.load_all()]
