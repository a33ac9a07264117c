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
from ebbtide.reconcilers.framework.api.settings import Hosts, PollPeriod, ResyncPeriod, seconds
from ebbtide.reconcilers.helm.program import HelmSettings


def _minutes(text: str) -> float:
    return 60 * int(text) if text.isdecimal() else seconds(text)


def _bare(name: str, default: str = "") -> Any:
    """Its variable also counts without the prefix EBBTIDE_."""
    return Field(default=default, validation_alias=AliasChoices(f"ebbtide_{name}", name))


class ClusterStackSettings(OpenStackClientSettings, HelmSettings):
    provider_only: bool = False
    source: Literal["github", "oci"] = "github"
    local: bool = False
    release_dir: Path = Path("/tmp/downloads")

    git_provider: str = _bare("git_provider", "github")
    git_org_name: str = _bare("git_org_name")
    git_repository_name: str = _bare("git_repository_name")
    git_access_token: SecretStr = _bare("git_access_token")
    github_api_url: Annotated[
        str, Field(pattern=r"^https?://[A-Za-z0-9.-]+(:\d+)?(/[\w./-]*)?$")
    ] = "https://api.github.com"

    oci_registry: str = _bare("oci_registry")
    oci_repository: str = _bare("oci_repository")
    oci_username: str = _bare("oci_username")
    oci_password: SecretStr = _bare("oci_password")
    oci_access_token: SecretStr = _bare("oci_access_token")
    oci_plain_http: bool = False
    source_ca_file: Path | None = None

    #: In seconds. Zero is never.
    image_import_timeout: Annotated[float, NoDecode, BeforeValidator(_minutes), Field(default="1h")]
    image_import_attempts: Annotated[int, Field(ge=1, le=100)] = 10
    image_hosts: Hosts
    delete_unused_images: bool = False
    clusterstacks_poll_period: PollPeriod
    clusterstacks_resync_period: ResyncPeriod

    @field_validator("delete_unused_images")
    @classmethod
    def _knows_its_own(cls, deletes: bool, info: ValidationInfo) -> bool:
        if deletes and not info.data.get("cluster_name"):
            raise ValueError("needs --cluster-name, to tell our images from another cluster's")
        return deletes
