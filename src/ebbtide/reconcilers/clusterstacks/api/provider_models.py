"""This module defines the three kinds of cluster-stack-provider-openstack."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from ebbtide.reconcilers.clusterstacks.api.status import LAST_COLUMNS, READY_COLUMN, CapiReadyStatus
from ebbtide.reconcilers.framework.api.metadata import ADOPT
from ebbtide.reconcilers.framework.api.models import CustomResource, Like, Model, ObjectName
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
    """The kind of the object with the credentials must be `Secret`."""
    name: ObjectName
    """The credentials are in the Secret of this name, in the same namespace. It has the key
    `clouds.yaml`, and may have the keys `cloudName` and `cacert`."""


class ProviderReleaseSpec(Model):
    identity_ref: IdentityRef = IdentityRef(kind="Secret", name="openstack")
    """This field names the credentials of the OpenStack project that gets the node images."""


class OpenStackClusterStackRelease(CustomResource):
    """An OpenStackClusterStackRelease gets the node images of one release into Glance.

    It is named after the release, and creates an OpenStackNodeImageRelease for each image.
    """

    resource = PROVIDER_RELEASES
    short_names = ("oscsr",)
    columns = (READY_COLUMN, *LAST_COLUMNS)

    spec: ProviderReleaseSpec = ProviderReleaseSpec()
    """The spec says which OpenStack project gets the node images."""
    status: CapiReadyStatus = CapiReadyStatus()
    """The status says whether all of the release's node images are active in Glance."""


class ProviderReleaseTemplate(Model):
    spec: ProviderReleaseSpec
    """Each OpenStackClusterStackRelease that is made from the template gets this spec."""


class ProviderTemplateSpec(Model):
    template: ProviderReleaseTemplate
    """A ClusterStack makes an OpenStackClusterStackRelease from this template for each release."""


class OpenStackClusterStackReleaseTemplate(CustomResource):
    """An OpenStackClusterStackReleaseTemplate tells a ClusterStack where its node images go."""

    resource = TEMPLATES
    short_names = ("oscsrt",)
    columns = ()

    spec: ProviderTemplateSpec
    """The spec holds the template for the OpenStackClusterStackReleases of a ClusterStack."""


class CreateOpts(Model):
    # The fields keep Glance's own names, which are not in camel case.
    model_config = ConfigDict(alias_generator=lambda name: name)

    name: Annotated[_Text, Field(min_length=1)]
    """The image has this name in Glance, and machine templates find it by that name."""
    id: Annotated[str, Field(max_length=64), Like("([0-9a-fA-F-]{32,36})?", "a UUID")] | None = None
    """The image has this ID in Glance. If one is given, other images of the name are ignored."""
    visibility: _Text | None = None
    """The image's visibility is `private`, `shared`, `community` or `public`."""
    os_hidden: bool | None = None
    """Glance leaves the image out of its default listing if this is true."""
    tags: list[_Text] = Field(default_factory=list, max_length=128)
    """A new image gets these tags. An existing image is used only if it has all of them."""
    container_format: _Text | None = None
    """The image has this container format, such as `bare`. It is required for an import."""
    disk_format: _Text | None = None
    """The image has this disk format, such as `qcow2`. It is required for an import."""
    min_disk: int | None = None
    """A server needs at least this many GiB of disk to boot the image."""
    min_ram: int | None = None
    """A server needs at least this many MiB of memory to boot the image."""
    protected: bool | None = None
    """Glance refuses to delete the image if this is true."""
    properties: dict[str, str] = Field(default_factory=dict, max_length=100)
    """A new image gets these further properties. The image's data is verified against
    `os_hash_algo` and `os_hash_value`, or against the MD5 hash in `checksum`, if they are given."""


class NodeImage(Model):
    url: Annotated[
        str,
        Field(max_length=4096),
        Like(r"https?://\S+", "an address that begins with http:// or https://"),
    ]
    """The image is downloaded from this HTTP or HTTPS URL."""
    create_opts: CreateOpts
    """Glance creates the image with these options. Changing them later does not change an
    image that exists."""

    def as_spec(self) -> dict[str, Any]:
        """Return the image as `spec.image` of an OpenStackNodeImageRelease stores it."""
        return self.model_dump(by_alias=True, exclude_defaults=True)


class NodeImageSpec(Model):
    identity_ref: IdentityRef
    """This field names the credentials of the OpenStack project that gets the image."""
    image: NodeImage
    """This field says where the image comes from, and how it is created in Glance."""


class NodeImageStatus(CapiReadyStatus):
    image_id: str = Field("", alias="imageID")
    """The image has this ID in Glance."""


class OpenStackNodeImageRelease(CustomResource):
    """An OpenStackNodeImageRelease imports one image into Glance, unless it is there already."""

    resource = NODE_IMAGES
    short_names = ("osnir",)
    columns = (READY_COLUMN, *LAST_COLUMNS)
    annotations = (ADOPT,)

    spec: NodeImageSpec
    """The spec describes the image, and says which OpenStack project gets it."""
    status: NodeImageStatus = NodeImageStatus()
    """The status says whether the image is active in Glance."""
