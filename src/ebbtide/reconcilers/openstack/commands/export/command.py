"""This module logs in, reads a project, and prints its manifests."""

import asyncio
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ebbtide.reconcilers.clients.openstack import logins
from ebbtide.reconcilers.clients.openstack.clouds import Clouds
from ebbtide.reconcilers.clients.openstack.errors import OpenStackError
from ebbtide.reconcilers.framework.api.models import NamespaceName, ObjectName, mistakes
from ebbtide.reconcilers.framework.commands import terminal
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.formats.documents import to_yaml
from ebbtide.reconcilers.openstack.commands.export import manifests
from ebbtide.reconcilers.openstack.commands.export.project import Project, read_project
from ebbtide.reconcilers.openstack.resources.base import omit_none

TIMEOUT = 60.0


def run(
    files: Mapping[str, Path],
    *,
    cloud: str | None,
    region: str | None,
    namespace: str | None,
    secret: str | None,
) -> None:
    """Print the manifests. `files` has a file for each key of the operator's Secret."""
    for flag, type_, value in (
        ("namespace", NamespaceName, namespace),
        ("secret", ObjectName, secret),
    ):
        try:
            TypeAdapter(type_).validate_python(value or "default")
        except ValidationError as error:
            raise Failure(f"--{flag}: {mistakes(error)[0]}") from None
    try:
        data = {key: _read(path) for key, path in files.items()}
        project = asyncio.run(_read_project(logins.read(data, cloud=cloud, region=region)))
    except OpenStackError as error:
        raise Failure(f"Cannot read the project: {error}.") from None
    identity = omit_none(name=secret, cloudName=cloud)
    common = omit_none(identityRef=identity or None, region=region)
    export = manifests.of_project(project, namespace=namespace, common=common)
    print(to_yaml(*export.manifests), end="")
    for line in export.warnings:
        terminal.warn(line)
    if not export.manifests:
        terminal.note("The project has nothing to import.")


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(logins.LARGEST_BUNDLE + 1)  # The login refuses a file that long.
    except OSError as error:
        raise Failure(f"Cannot read {path}: {error.strerror}.") from None


async def _read_project(login: logins.Login) -> Project:
    with closing(Clouds(hosts=(), timeout=TIMEOUT, registry=None)) as clouds:
        return await read_project(clouds.open(login))
