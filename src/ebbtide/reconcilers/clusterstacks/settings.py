"""The area's settings, under the flags and variables of the operators that it replaces."""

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
from ebbtide.reconcilers.framework.api.settings import (
    VARIABLE_ONLY,
    Hosts,
    Metavar,
    PollPeriod,
    ResyncPeriod,
    seconds,
)
from ebbtide.reconcilers.helm.settings import HelmSettings


def _minutes(text: str) -> float:
    return 60 * int(text) if text.isdecimal() else seconds(text)


def _bare(name: str, default: str = "") -> Any:
    """Its variable also counts without the prefix EBBTIDE_."""
    return Field(default=default, validation_alias=AliasChoices(f"ebbtide_{name}", name))


class ClusterStackSettings(OpenStackClientSettings, HelmSettings):
    provider_only: bool = False
    """Serve only the three kinds of the OpenStack provider."""
    source: Literal["github", "oci"] = "github"
    """Download cluster stacks from github or from an oci registry."""
    local: bool = False
    """Download nothing, and use only the releases that are in --release-dir."""
    release_dir: Path = Path("/tmp/downloads")
    """Keep the releases in this folder, each under cluster-stacks/RELEASE/."""

    git_provider: Annotated[str, VARIABLE_ONLY] = _bare("git_provider", "github")
    """Name the Git service that has the releases. Only github is supported."""
    git_org_name: str = _bare("git_org_name")
    """Name the owner of the GitHub repository that has the releases."""
    git_repository_name: str = _bare("git_repository_name")
    """Name the GitHub repository that has the releases."""
    git_access_token: Annotated[SecretStr, VARIABLE_ONLY] = _bare("git_access_token")
    """Log in to GitHub with this token."""
    github_api_url: Annotated[
        str, Field(pattern=r"^https?://[A-Za-z0-9.-]+(:\d+)?(/[\w./-]*)?$")
    ] = "https://api.github.com"
    """Reach GitHub's API at this address."""

    oci_registry: Annotated[str, VARIABLE_ONLY] = _bare("oci_registry")
    """Name the host of the OCI registry that has the releases."""
    oci_repository: str = _bare("oci_repository")
    """Give the host and the path of the OCI repository that has the releases."""
    oci_username: Annotated[str, VARIABLE_ONLY] = _bare("oci_username")
    """Log in to the OCI registry as this user."""
    oci_password: Annotated[SecretStr, VARIABLE_ONLY] = _bare("oci_password")
    """Log in to the OCI registry with this password."""
    oci_access_token: Annotated[SecretStr, VARIABLE_ONLY] = _bare("oci_access_token")
    """Log in to the OCI registry with this token."""
    oci_plain_http: bool = False
    """Reach the OCI registry without TLS."""
    source_ca_file: Path | None = None
    """Also trust the CAs in this PEM file when downloading releases."""

    image_import_timeout: Annotated[
        float, NoDecode, BeforeValidator(_minutes), Field(default="1h"), Metavar("DURATION")
    ]
    """Report an image import that takes longer than this. With 0s none is reported. A bare number
    is minutes."""
    image_import_attempts: Annotated[int, Field(ge=1, le=100)] = 10
    """Try to import an image at most this many times."""
    image_hosts: Hosts
    """Allow uploads of images that no release names from these hosts, separated by commas."""
    delete_unused_images: bool = False
    """Delete an image that this installation imported once nothing uses it."""
    clusterstacks_poll_period: PollPeriod
    """Wait at least this long before looking at an image import again."""
    clusterstacks_resync_period: ResyncPeriod
    """List the releases and read the images again after this long."""

    @field_validator("delete_unused_images")
    @classmethod
    def _knows_its_own(cls, deletes: bool, info: ValidationInfo) -> bool:
        if deletes and not info.data.get("cluster_name"):
            raise ValueError("needs --cluster-name, to tell our images from another cluster's")
        return deletes
