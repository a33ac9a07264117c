"""The three kinds of cluster-stack-provider-openstack."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from ebbtide.reconcilers.clusterstacks.api.status import LAST_COLUMNS, READY_COLUMN, CapiReadyStatus
from ebbtide.reconcilers.framework.api.metadata import ADOPT
from ebbtide.reconcilers.framework.api.models import CustomResource, Model, ObjectName
from ebbtide.watchers.resources import Resource

GROUP = "infrastructure.clusterstack.x-k8s.io"
TEMPLATES, PROVIDER_RELEASES, NODE_IMAGES = (
    Resource(GROUP, "v1alpha1", f"{kind.lower()}s", kind)
    for kind in (
        "OpenStackClusterStackReleaseTemplate",
        "OpenStackClusterStackRelease",
        "OpenStackNodeImageRelease",
    )
)

_Text = Annotated[str, Field(max_length=255)]


class IdentityRef(Model):
    kind: Literal["Secret"]
    """Always Secret."""
    name: ObjectName
    """A Secret in this namespace with clouds.yaml, and perhaps cloudName and cacert."""


class ProviderReleaseSpec(Model):
    identity_ref: IdentityRef = IdentityRef(kind="Secret", name="openstack")
    """The credentials of the project that gets the images."""


class OpenStackClusterStackRelease(CustomResource):
    """Puts the node images of the release that it is named after into Glance."""

    resource = PROVIDER_RELEASES
    short_names = ("oscsr",)
    columns = (READY_COLUMN, *LAST_COLUMNS)

    spec: ProviderReleaseSpec = ProviderReleaseSpec()
    """Where the images go."""
    status: CapiReadyStatus = CapiReadyStatus()
    """Whether they are all there."""


class ProviderReleaseTemplate(Model):
    spec: ProviderReleaseSpec
    """The spec of each OpenStackClusterStackRelease."""


class ProviderTemplateSpec(Model):
    template: ProviderReleaseTemplate
    """What a ClusterStack copies for each of its releases."""


class OpenStackClusterStackReleaseTemplate(CustomResource):
    """What a ClusterStack makes its OpenStackClusterStackReleases from."""

    resource = TEMPLATES
    short_names = ("oscsrt",)
    columns = ()

    spec: ProviderTemplateSpec
    """The template."""


class CreateOpts(Model):
    model_config = ConfigDict(alias_generator=lambda name: name)  # Glance's own names.

    name: Annotated[_Text, Field(min_length=1)]
    """The image's name in Glance, by which machine templates find it."""
    id: Annotated[str, Field(pattern="^([0-9a-fA-F-]{32,36})?$")] | None = None
    """Its ID. With one, no other image of the name is looked at."""
    visibility: _Text | None = None
    """private, shared, community or public."""
    os_hidden: bool | None = None
    """Whether lists leave it out."""
    tags: list[_Text] = Field(default_factory=list, max_length=128)
    """An existing image counts only if it has them all."""
    container_format: _Text | None = None
    """Such as bare. An import needs it."""
    disk_format: _Text | None = None
    """Such as qcow2. An import needs it."""
    min_disk: int | None = None
    """The least disk that it boots with, in GiB."""
    min_ram: int | None = None
    """The least memory that it boots with, in MiB."""
    protected: bool | None = None
    """Whether Glance refuses to delete it."""
    properties: dict[str, str] = Field(default_factory=dict, max_length=100)
    """Its other properties. With os_hash_value and os_hash_algo, or checksum, it is verified."""


class NodeImage(Model):
    url: Annotated[str, Field(max_length=4096, pattern=r"^https?://\S+$")]
    """Where the image is downloaded from."""
    create_opts: CreateOpts
    """What Glance is told when the image is created. A later change does not reach it."""

    def as_spec(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_defaults=True)


class NodeImageSpec(Model):
    identity_ref: IdentityRef
    """The credentials of the project that gets the image."""
    image: NodeImage
    """The image."""


class NodeImageStatus(CapiReadyStatus):
    image_id: str = Field("", alias="imageID")
    """Its ID in Glance."""


class OpenStackNodeImageRelease(CustomResource):
    """One image in Glance, which is imported unless it is there."""

    resource = NODE_IMAGES
    short_names = ("osnir",)
    columns = (READY_COLUMN, *LAST_COLUMNS)
    annotations = (ADOPT,)

    spec: NodeImageSpec
    """The image, and where it goes."""
    status: NodeImageStatus = NodeImageStatus()
    """Whether it is active."""
