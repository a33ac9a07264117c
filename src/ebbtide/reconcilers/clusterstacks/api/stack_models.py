"""This module defines cluster-stack-operator's ClusterStack and ClusterStackRelease."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from ebbtide.reconcilers.clusterstacks.api.names import VERSION, WORD, ReleaseName
from ebbtide.reconcilers.clusterstacks.api.status import (
    LAST_COLUMNS,
    READY_COLUMN,
    CapiReadyStatus,
    CapiStatus,
)
from ebbtide.reconcilers.framework.api.metadata import ADOPT
from ebbtide.reconcilers.framework.api.models import (
    Column,
    CustomResource,
    Like,
    Model,
    StatusModel,
    cel,
    unchanged,
)
from ebbtide.watchers.resources import Resource

GROUP = "clusterstack.x-k8s.io"
STACKS = Resource(GROUP, "v1alpha1", "clusterstacks", "ClusterStack")
RELEASES = Resource(GROUP, "v1alpha1", "clusterstackreleases", "ClusterStackRelease")

_Word = Annotated[str, Field(max_length=63), Like(WORD, "made of a-z, 0-9 and '.', like openstack")]
_NEEDS_PROVIDER = "give providerRef, or set noProvider"


class ProviderRef(Model):
    model_config = ConfigDict(json_schema_extra={"x-kubernetes-map-type": "atomic"})

    api_version: str | None = None
    """The API version of the provider's object must be
    `infrastructure.clusterstack.x-k8s.io/v1alpha1`."""
    kind: str | None = None
    """The kind must be `OpenStackClusterStackReleaseTemplate` in a ClusterStack, and
    `OpenStackClusterStackRelease` in a ClusterStackRelease. No other provider is supported."""
    name: str | None = None
    """The provider's object has this name, which must be given."""
    namespace: str | None = None
    """The namespace may be left out. If given, it must be that of the referring object."""
    uid: str | None = None
    """The provider's object must have this UID, if one is given."""
    resource_version: str | None = None
    """A resource version is not supported, and makes the spec invalid."""
    field_path: str | None = None
    """A field path is not supported, and makes the spec invalid."""


class ClusterStackSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(
            ("self.noProvider || has(self.providerRef)", _NEEDS_PROVIDER),
            *map(unchanged, ("provider", "name", "kubernetesVersion", "channel")),
        )
    )

    provider: _Word
    """The provider, such as `openstack`, is the first part of each release's name. It has no
    dash, and cannot be changed."""
    name: _Word
    """The stack's name, such as `scs`, is the second part of each release's name. It has no
    dash, and cannot be changed."""
    kubernetes_version: Annotated[
        str, Field(max_length=8), Like(r"[0-9]\.[0-9]+", "a major and a minor version, like '1.33'")
    ]
    """The releases are for this minor version of Kubernetes. It is written in quotes, such as
    `"1.30"`, and cannot be changed."""
    channel: Literal["stable", "custom"] = "stable"
    """The channel says which versions `autoSubscribe` follows: `stable` has versions like `v2`, and
    `custom` has versions like `v2-alpha.3`. It cannot be changed."""
    versions: list[
        Annotated[str, Field(max_length=64), Like(VERSION, "a version, like v1 or v0-sha.abc1234")]
    ] = Field(default_factory=list, max_length=100)
    """The stack always keeps the releases with these versions, such as `v1` or
    `v0-sha.abc1234`."""
    auto_subscribe: bool = True
    """The stack also keeps the newest published release of its channel if this is true."""
    no_provider: bool = False
    """The stack's releases are applied without importing any node images if this is true."""
    provider_ref: ProviderRef | None = None
    """This field names the OpenStackClusterStackReleaseTemplate that says where the node images
    go. It is required unless `noProvider` is true."""

    @model_validator(mode="after")
    def _has_provider(self) -> Self:
        if not (self.no_provider or self.provider_ref):
            raise ValueError(_NEEDS_PROVIDER)
        return self

    @property
    def family(self) -> str:
        """Return what the names of all of the stack's releases begin with."""
        return f"{self.provider}-{self.name}-{self.kubernetes_version.replace('.', '-')}"

    @property
    def listed(self) -> set[ReleaseName]:
        """Return the releases that `versions` names."""
        return set(filter(None, (ReleaseName.parse(f"{self.family}-{v}") for v in self.versions)))

    def follows(self, release: ReleaseName) -> bool:
        """Return whether the release is of the stack's family and channel."""
        return release.family == self.family and bool(release.channel) == (self.channel == "custom")


class ReleaseSummary(StatusModel):
    name: str
    """The name is the release's version with a dash for each dot, such as `v2-alpha-3`."""
    ready: bool
    """Clusters can use the release if this is true."""
    phase: str
    """The phase is `done` for a release that is ready. Otherwise it names the step that has not
    succeeded: `downloading release assets`, `provider-specific work` or `applying objects`."""
    message: str = ""
    """This field repeats the reason of the release's condition Ready while that is False."""


class ClusterStackStatus(CapiStatus):
    latest_release: str = ""
    """This field gives the newest release that is ready, and its version of Kubernetes."""
    usable_versions: str = ""
    """This field lists the versions whose releases are ready, separated by commas."""
    summary: list[ReleaseSummary] = Field(default_factory=list)
    """The summary has one entry for each of the stack's releases."""


class ClusterStack(CustomResource):
    """A ClusterStack keeps the releases of one cluster stack for one minor version of Kubernetes.

    It creates a ClusterStackRelease for each release, and deletes those that are no longer needed.
    """

    resource = STACKS
    short_names = ("csk",)
    columns = (
        Column("Provider", ".spec.provider"),
        Column("ClusterStack", ".spec.name"),
        Column("K8s", ".spec.kubernetesVersion"),
        Column("Channel", ".spec.channel"),
        Column("Autosubscribe", ".spec.autoSubscribe"),
        Column("Usable", ".status.usableVersions"),
        Column("Latest", ".status.latestRelease"),
        *LAST_COLUMNS,
    )

    spec: ClusterStackSpec
    """The spec says which releases the stack keeps."""
    status: ClusterStackStatus = ClusterStackStatus()
    """The status says which of the stack's releases Clusters can use."""

    def warnings(self) -> list[str]:
        warnings = super().warnings()
        if self.spec.no_provider and self.spec.provider_ref:
            warnings.append("spec.providerRef: has no effect beside noProvider")
        if not (self.spec.versions or self.spec.auto_subscribe):
            warnings.append("spec.versions: is empty and autoSubscribe is off: there is no release")
        return warnings


class ClusterStackReleaseSpec(Model):
    provider_ref: ProviderRef | None = None
    """The ClusterClass is not created until this OpenStackClusterStackRelease is ready. If none
    is named, the ClusterClass is applied at once."""


class AppliedObject(StatusModel):
    group: str = ""
    """The applied object belongs to this API group."""
    version: str = ""
    """The object is applied in this version of its API group."""
    kind: str = ""
    """The applied object is of this kind."""
    namespace: str = ""
    """The applied object is in this namespace."""
    name: str = ""
    """The applied object has this name."""
    status: str = ""
    """The status is `synced` if the object matches the chart, and `not-synced` otherwise."""
    error: str = ""
    """The error says why the object could not be applied."""

    @property
    def identity(self) -> tuple[str, str, str]:
        """Return what tells the object from the chart's others, which may have the same name."""
        return self.group, self.kind, self.name


class ClusterStackReleaseStatus(CapiReadyStatus):
    kubernetes_version: str = ""
    """A Cluster that uses the release's ClusterClass must name this version of Kubernetes."""
    resources: list[AppliedObject] = Field(default_factory=list)
    """This field lists the objects of the release's class chart. They are deleted with the
    release, unless another release has them too."""


class ClusterStackRelease(CustomResource):
    """A ClusterStackRelease applies the ClusterClass of the release that it is named after."""

    resource = RELEASES
    short_names = ("cskr",)
    columns = (Column("K8s Version", ".status.kubernetesVersion"), READY_COLUMN, *LAST_COLUMNS)
    annotations = (ADOPT,)

    spec: ClusterStackReleaseSpec = ClusterStackReleaseSpec()
    """The spec names the provider's object that the release waits for."""
    status: ClusterStackReleaseStatus = ClusterStackReleaseStatus()
    """The status lists the objects that the release has applied."""
