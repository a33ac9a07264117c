"""This module runs `ebbtide status`, to which each area contributes a section."""

import asyncio
from pathlib import Path

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands.cluster import check_namespace, connect
from ebbtide.reconcilers.framework.commands.sections import StatusSection
from ebbtide.reconcilers.framework.commands.terminal import say


def status(kubeconfig: Path | None, namespace: str | None) -> None:
    sections = asyncio.run(_read_sections(kubeconfig, check_namespace(namespace)))
    lines = [line for section in sections for line in section.lines]
    for section in sections:
        if section.error and not lines:
            raise section.error
    for section in sections:
        section.print_tables()
    if lines:
        say("", *lines)


async def _read_sections(kubeconfig: Path | None, namespace: str) -> list[StatusSection]:
    async with connect(kubeconfig) as client:
        return [await area.status(client, namespace) for area in areas.load_all()]
