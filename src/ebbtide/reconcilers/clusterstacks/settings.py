"""This module defines the area's settings, under the names that the operators it replaces use."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import NoDecode

from ebbtide.reconcilers.clients.openstack.settings import OpenStackClientSettings
from ebbtide.reconcilers.framework.api.models import Like
from ebbtide.reconcilers.framework.api.settings import (
    VARIABLE_ONLY,
    Hosts,
    Metavar,
    PollPeriod,
    ResyncPeriod,
    seconds,
)
from ebbtide.reconcilers.helm.settings import WorkloadSettings


def _minutes(text: str) -> float:
    """Return the seconds in a duration, or in a bare number of minutes."""
    return 60 * int(text) if text.isdecimal() else seconds(text)


def _also_unprefixed(name: str, default: str = "") -> Any:
    """Return a field whose variable is also read without the prefix `EBBTIDE_`."""
    return Field(default=default, validation_alias=AliasChoices(f"ebbtide_{name}", name))


class ClusterStackSettings(OpenStackClientSettings, WorkloadSettings):
    provider_only: bool = False
    """Serve only the three OpenStack kinds, and leave ClusterStacks and their releases to
    cluster-stack-operator."""
    cluster_addons: bool = False
    """Install each release's add-ons on the workload clusters that have its class, and upgrade
    them when the class changes."""
    hold_upgrades: bool = False
    """Keep Cluster API from upgrading a control plane until the add-ons of its new class have been
    applied. This needs --cluster-addons, and Cluster API 1.10 or later with RuntimeSDK."""
    source: Literal["github", "oci"] = "github"
    """Download releases from GitHub (github) or from an OCI registry (oci)."""
    local: bool = False
    """Download nothing, and use only the releases that are in --release-dir."""
    release_dir: Path = Path("/tmp/downloads")
    """Keep the releases in this folder, each under cluster-stacks/RELEASE/."""

    git_provider: Annotated[str, VARIABLE_ONLY] = _also_unprefixed("git_provider", "github")
    """Name the Git service that has the releases. Only github is supported."""
    git_org_name: str = _also_unprefixed("git_org_name")
    """Name the owner of the GitHub repository that has the releases."""
    git_repository_name: str = _also_unprefixed("git_repository_name")
    """Name the GitHub repository that has the releases."""
    git_access_token: Annotated[SecretStr, VARIABLE_ONLY] = _also_unprefixed("git_access_token")
    """Log in to GitHub with this token."""
    github_api_url: Annotated[
        str,
        Like(
            r"https?://[A-Za-z0-9.-]+(:\d+)?(/[\w./-]*)?", "an address, like https://api.github.com"
        ),
    ] = "https://api.github.com"
    """Reach GitHub's API at this address."""

    oci_registry: Annotated[str, VARIABLE_ONLY] = _also_unprefixed("oci_registry")
    """Name the host that the OCI credentials are for. If set, it must be the repository's host."""
    oci_repository: str = _also_unprefixed("oci_repository")
    """Give the host and the path of the OCI repository that has the releases."""
    oci_username: Annotated[str, VARIABLE_ONLY] = _also_unprefixed("oci_username")
    """Log in to the OCI registry as this user."""
    oci_password: Annotated[SecretStr, VARIABLE_ONLY] = _also_unprefixed("oci_password")
    """Log in to the OCI registry with this password."""
    oci_access_token: Annotated[SecretStr, VARIABLE_ONLY] = _also_unprefixed("oci_access_token")
    """Log in to the OCI registry with this token."""
    oci_plain_http: bool = False
    """Reach the OCI registry without TLS."""
    source_ca_file: Path | None = None
    """Also trust the CAs in this PEM file when downloading releases."""

    image_import_timeout: Annotated[
        float, NoDecode, BeforeValidator(_minutes), Field(default="1h"), Metavar("DURATION")
    ]
    """Report an image import that takes longer than this. The value 0s switches the report off, and
    a bare number is minutes."""
    image_import_attempts: Annotated[int, Field(ge=1, le=100)] = 10
    """Try to import an image at most this many times, until its URL or the annotation
    ebbtide.io/reconcile-at changes."""
    image_hosts: Hosts
    """Let the operator download images from these hosts, separated by commas, with * as a wildcard.
    This applies only if Glance lacks web-download and no release lists the image's URL."""
    delete_unused_images: bool = False
    """Delete an image that this installation created once nothing uses it. This needs
    --cluster-name."""
    clusterstacks_poll_period: PollPeriod
    """Wait at least this long before looking at an image import, or at add-ons that are not
    ready, again."""
    clusterstacks_resync_period: ResyncPeriod
    """List the releases, and check each class, image and add-on, again after this long."""

    @field_validator("delete_unused_images")
    @classmethod
    def _needs_cluster_name(cls, deletes: bool, info: ValidationInfo) -> bool:
        if deletes and not info.data.get("cluster_name"):
            raise ValueError("needs --cluster-name, to tell this cluster's images from another's")
        return deletes

    @field_validator("cluster_addons")
    @classmethod
    def _needs_releases(cls, installs: bool, info: ValidationInfo) -> bool:
        if installs and info.data.get("provider_only"):
            raise ValueError("cannot be used with --provider-only, which leaves add-ons to others")
        return installs

    @field_validator("hold_upgrades")
    @classmethod
    def _needs_addons(cls, holds: bool, info: ValidationInfo) -> bool:
        if holds and not info.data.get("cluster_addons", True):
            raise ValueError("needs --cluster-addons, as an upgrade waits for the add-ons")
        return holds
