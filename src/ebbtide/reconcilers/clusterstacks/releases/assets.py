"""This module reads and checks the folder of one release."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, ModelWrapValidatorHandler, ValidationError, model_validator

from ebbtide.reconcilers.clusterstacks.api.hashes import wanted_hash
from ebbtide.reconcilers.clusterstacks.api.names import ReleaseName, node_image_name
from ebbtide.reconcilers.clusterstacks.api.provider_models import NodeImage
from ebbtide.reconcilers.framework.api.models import Like, Model, mistakes
from ebbtide.reconcilers.framework.formats.documents import Unreadable, decode, parse
from ebbtide.reconcilers.framework.formats.wording import listing, size
from ebbtide.reconcilers.helm import archives

METADATA = "metadata.yaml"
IMAGES = "node-images.yaml"
LARGEST_YAML = 2**20
LARGEST_ASSET = 32 * 2**20

_Version = Annotated[
    str, Field(max_length=64), Like(r"[A-Za-z0-9][A-Za-z0-9._+-]*", "a version, like v1.2.3")
]
M = TypeVar("M", bound=Model)


class BadRelease(Exception):
    """A release is refused. The text says why, and is safe to show in a condition."""


class _Components(Model):
    #: This is checked only when the add-ons are read, as nothing else depends on it.
    cluster_addon: Any = None
    node_image: _Version | None = None


class _Versions(Model):
    cluster_stack: _Version
    kubernetes: _Version
    components: _Components = _Components()


class _MetadataFile(Model):
    versions: _Versions


class _NodeImagesFile(Model):
    open_stack_node_images: list[NodeImage] = Field(default_factory=list, max_length=100)

    @model_validator(mode="wrap")
    @classmethod
    def _is_not_misspelt(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        # Unknown keys are ignored, so a typo would otherwise mean that there are no images.
        if isinstance(data, dict) and data and "openStackNodeImages" not in data:
            raise ValueError("openStackNodeImages: is required")
        return handler(data)


@dataclass(frozen=True)
class Assets:
    """This is what the operator uses of one release."""

    kubernetes_version: str
    #: This is None if the release has no add-ons.
    addon_version: str | None
    #: Each image is listed under the name of its OpenStackNodeImageRelease.
    images: dict[str, NodeImage]
    #: The class chart is an archive or a folder. It may be missing unless `with_chart` was given.
    chart: Path


def is_needed(name: str) -> bool:
    """Return whether a release's class or its images need this file of the release."""
    return name in (METADATA, IMAGES) or bool(re.fullmatch(r".+-cluster-class-.+\.tgz", name))


def read(folder: Path, release: ReleaseName, *, with_chart: bool) -> Assets:
    """Read a release from its folder, or raise `BadRelease`. This blocks on the disk."""
    versions = read_document(folder / METADATA, _MetadataFile).versions
    has_images = (folder / IMAGES).exists()
    images = (
        read_document(folder / IMAGES, _NodeImagesFile).open_stack_node_images if has_images else []
    )
    chart = folder / f"{release.family}-cluster-class-{versions.cluster_stack}"
    if not chart.is_dir():
        chart = folder / f"{chart.name}.tgz"
        if with_chart or chart.exists():
            _check_chart(chart)
    named = _by_object_name(images, release, versions)
    addon_version = str(versions.components.cluster_addon or "")[:64] or None
    return Assets(versions.kubernetes, addon_version, named, chart)


def check_archive(file: Path) -> list[str]:
    """Return the paths in an archive, or raise `BadRelease` if it is damaged or unsafe."""
    try:
        return [str(path) for path in archives.check(file)]
    except Unreadable as error:
        raise BadRelease(f"{file.name} {error}") from None


def check_size(file: Path) -> None:
    """Raise `BadRelease` if an archive is larger than a release's file may be."""
    if file.stat().st_size > LARGEST_ASSET:
        raise BadRelease(f"{file.name} is larger than {size(LARGEST_ASSET)}")


def _check_chart(file: Path) -> None:
    if not file.exists():
        raise BadRelease(f"{file.name} is missing")
    check_size(file)
    if not any(re.fullmatch(r"[^/]+/Chart\.yaml", path) for path in check_archive(file)):
        raise BadRelease(f"{file.name} holds no folder with a Chart.yaml")


def _by_object_name(
    images: list[NodeImage], release: ReleaseName, versions: _Versions
) -> dict[str, NodeImage]:
    named = {}
    for image in images:
        if (version := versions.components.node_image) is None:
            raise BadRelease(f"{METADATA}: versions.components.nodeImage: is required with images")
        name = node_image_name(release.family, image.create_opts.name, version)
        if name in named:
            raise BadRelease(f"{IMAGES} names the image {image.create_opts.name} twice")
        try:
            wanted_hash(image.create_opts)
        except ValueError as error:
            raise BadRelease(f"{IMAGES}: {image.create_opts.name}: {error}") from None
        named[name] = image
    return named


def read_text(file: Path, name: str = "") -> str:
    """Return a YAML file's text, or raise `BadRelease`. Messages call the file `name`, if given."""
    name = name or file.name
    try:
        with file.open("rb") as stream:
            data = stream.read(LARGEST_YAML + 1)
        if len(data) > LARGEST_YAML:
            raise Unreadable(f"is larger than {size(LARGEST_YAML)}")
        return decode(data)
    except FileNotFoundError:
        raise BadRelease(f"{name} is missing") from None
    except OSError as error:
        raise BadRelease(f"{name} cannot be read: {error.strerror}") from None
    except Unreadable as error:
        raise BadRelease(f"{name}: {error}") from None


def read_document(
    file: Path, model: type[M], *, extra: Literal["ignore", "forbid"] = "ignore"
) -> M:
    """Return a YAML file's first document as a model, or raise `BadRelease`."""
    try:
        document: object = next(filter(None, parse(read_text(file))), {})
        return model.model_validate(document, extra=extra)
    except Unreadable as error:
        raise BadRelease(f"{file.name}: {error}") from None
    except ValidationError as error:
        raise BadRelease(f"{file.name}: {listing(mistakes(error))}") from None
