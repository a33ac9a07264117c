"""The two kinds of cluster-stack-operator that we serve."""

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
    Model,
    StatusModel,
    cel,
    unchanged,
)
from ebbtide.watchers.resources import Resource

GROUP = "clusterstack.x-k8s.io"
STACKS = Resource(GROUP, "v1alpha1", "clusterstacks", "ClusterStack")
RELEASES = Resource(GROUP, "v1alpha1", "clusterstackreleases", "ClusterStackRelease")

_Word = Annotated[str, Field(max_length=63, pattern=f"^{WORD}$")]
_NEEDS_PROVIDER = "give providerRef, or set noProvider"


class ProviderRef(Model):
    model_config = ConfigDict(json_schema_extra={"x-kubernetes-map-type": "atomic"})

    api_version: str | None = None
    """infrastructure.clusterstack.x-k8s.io/v1alpha1."""
    kind: str | None = None
    """Only OpenStack's kinds are supported."""
    name: str | None = None
    """The object's name."""
    namespace: str | None = None
    """If given, this object's own."""
    uid: str | None = None
    """If given, the object must have it."""
    resource_version: str | None = None
    """Not supported."""
    field_path: str | None = None
    """Not supported."""


class ClusterStackSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(
            ("self.noProvider || has(self.providerRef)", _NEEDS_PROVIDER),
            *map(unchanged, ("provider", "name", "kubernetesVersion", "channel")),
        )
    )

    provider: _Word
    """The first part of its releases' names, such as openstack. It has no dash."""
    name: _Word
    """The second part, such as scs. It has no dash."""
    kubernetes_version: Annotated[str, Field(max_length=8, pattern=r"^[0-9]\.[0-9]+$")]
    """The minor version, in quotes, such as "1.30"."""
    channel: Literal["stable", "custom"] = "stable"
    """What autoSubscribe follows: versions like v2, or those like v2-alpha.3."""
    versions: list[Annotated[str, Field(max_length=64, pattern=f"^{VERSION}$")]] = Field(
        default_factory=list, max_length=100
    )
    """The releases to have in any case, such as v1 or v0-sha.abc1234."""
    auto_subscribe: bool = True
    """Whether to have the source's newest release too."""
    no_provider: bool = False
    """Whether its releases need no images."""
    provider_ref: ProviderRef | None = None
    """An OpenStackClusterStackReleaseTemplate."""

    @model_validator(mode="after")
    def _has_provider(self) -> Self:
        if not (self.no_provider or self.provider_ref):
            raise ValueError(_NEEDS_PROVIDER)
        return self

    @property
    def family(self) -> str:
        return f"{self.provider}-{self.name}-{self.kubernetes_version.replace('.', '-')}"

    @property
    def listed(self) -> set[ReleaseName]:
        return set(filter(None, (ReleaseName.parse(f"{self.family}-{v}") for v in self.versions)))

    def follows(self, release: ReleaseName) -> bool:
        return release.family == self.family and bool(release.channel) == (self.channel == "custom")


class ReleaseSummary(StatusModel):
    name: str
    """The version, with dashes."""
    ready: bool
    """Whether Clusters can use it."""
    phase: str
    """How far it has got."""
    message: str = ""
    """The reason why it is not ready."""


class ClusterStackStatus(CapiStatus):
    latest_release: str = ""
    """The newest release that is ready, and its Kubernetes version."""
    usable_versions: str = ""
    """The versions that are ready."""
    summary: list[ReleaseSummary] = Field(default_factory=list)
    """Each of its releases."""


class ClusterStack(CustomResource):
    """Keeps the releases of one cluster stack, for one minor version of Kubernetes."""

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
    """Which releases."""
    status: ClusterStackStatus = ClusterStackStatus()
    """Which of them can be used."""

    def warnings(self) -> list[str]:
        warnings = super().warnings()
        if self.spec.no_provider and self.spec.provider_ref:
            warnings.append("spec.providerRef: has no effect beside noProvider")
        if not (self.spec.versions or self.spec.auto_subscribe):
            warnings.append("spec.versions: is empty and autoSubscribe is off: there is no release")
        return warnings


class ClusterStackReleaseSpec(Model):
    provider_ref: ProviderRef | None = None
    """The OpenStackClusterStackRelease to wait for, if any."""


class AppliedObject(StatusModel):
    group: str = ""
    """Its API group."""
    version: str = ""
    """Its API version."""
    kind: str = ""
    """Its kind."""
    namespace: str = ""
    """Its namespace."""
    name: str = ""
    """Its name."""
    status: str = ""
    """synced or not-synced."""
    error: str = ""
    """Why it is not synced."""

    @property
    def identity(self) -> tuple[str, str, str]:
        """Real charts give one name to objects of several kinds."""
        return self.group, self.kind, self.name


class ClusterStackReleaseStatus(CapiReadyStatus):
    kubernetes_version: str = ""
    """The version that a Cluster of this class must name."""
    resources: list[AppliedObject] = Field(default_factory=list)
    """The objects of its class chart. They are deleted with it."""


class ClusterStackRelease(CustomResource):
    """Applies the ClusterClass of the release that it is named after."""

    resource = RELEASES
    short_names = ("cskr",)
    columns = (Column("K8s Version", ".status.kubernetesVersion"), READY_COLUMN, *LAST_COLUMNS)
    annotations = (ADOPT,)

    spec: ClusterStackReleaseSpec = ClusterStackReleaseSpec()
    """What it waits for."""
    status: ClusterStackReleaseStatus = ClusterStackReleaseStatus()
    """What it has applied."""
