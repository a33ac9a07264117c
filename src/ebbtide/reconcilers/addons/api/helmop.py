"""HelmOp and ClusterGroup, as Fleet defines them."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, WithJsonSchema, model_validator

from ebbtide.reconcilers.addons.api.options import AddonOptions, HelmOptions, Text
from ebbtide.reconcilers.addons.api.status import STATUS_COLUMN, HelmOpStatus, ReleaseState
from ebbtide.reconcilers.clients.oci import REPOSITORY
from ebbtide.reconcilers.framework.api.metadata import APPROVE
from ebbtide.reconcilers.framework.api.models import (
    Column,
    CustomResource,
    Duration,
    LabelSelector,
    Model,
)
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.watchers.resources import Json, Resource

HELM_OPS = Resource("fleet.cattle.io", "v1alpha1", "helmops", "HelmOp")

_GIT, _INTERNAL = "it is for Git repositories", "it is internal to Fleet"
_REFUSED = {
    "service_account": "there is no agent to impersonate it, and Helm would run as admin",
    "target_restrictions": "use targets",
    **dict.fromkeys(["kustomize", "yaml", "values_files", "disable_dependency_update"], _GIT),
    **dict.fromkeys(["resources", "contents_id", "helm_op_options"], _INTERNAL),
    **dict.fromkeys(["values_hash", "overwrites"], _INTERNAL),
}
# Fleet ignores these in a target. To heed them there would destroy what it leaves alone.
_REFUSED_IN_TARGETS = dict.fromkeys(
    ["delete_namespace", "delete_crd_resources"], "set it for the whole HelmOp"
)
_SHARE = "^[0-9]{1,9}%?$"


def _check_share(value: Any) -> Any:
    if not (isinstance(value, int | str) and re.fullmatch(_SHARE, str(value))):
        raise ValueError("must be a whole number, or a percentage like 25%")
    return value


#: Of some clusters or partitions.
IntOrPercent = Annotated[
    int | str,
    PlainValidator(_check_share),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": _SHARE}),
]


class ClusterCriteria(Model):
    name: Text = ""
    """For people."""
    cluster_name: Text = ""
    """A Cluster's name, or its label management.cattle.io/cluster-display-name."""
    cluster_selector: LabelSelector | None = None
    """On a Cluster's labels. An empty one matches all."""
    cluster_group: Text = ""
    """A ClusterGroup, or the group of a ClusterClass: CLASS, or CLASS.NAMESPACE."""
    cluster_group_selector: LabelSelector | None = None
    """On the labels of that same group."""

    @property
    def is_blank(self) -> bool:
        selectors = self.cluster_selector, self.cluster_group_selector
        return not (self.cluster_name or self.cluster_group) and selectors == (None, None)


class HelmOpTarget(AddonOptions, ClusterCriteria):
    do_not_deploy: bool = False
    """Leave out the clusters that this entry is the first to match."""


class Partition(ClusterCriteria):
    max_unavailable: IntOrPercent | None = None
    """Of its clusters. By default the strategy's."""


class RolloutStrategy(Model):
    max_unavailable: IntOrPercent | None = None
    """No ready cluster is updated while this many are not ready. By default 100%."""
    max_unavailable_partitions: IntOrPercent | None = None
    """Later partitions wait while more than this many exceed their limit. By default 0."""
    max_new: int = Field(default=50, ge=1)
    """First installs that are started in one pass."""
    auto_partition_size: IntOrPercent | None = None
    """Of each partition, where none are listed. By default 25%, and 0 makes one."""
    auto_partition_threshold: int = Field(default=200, ge=0)
    """Fewer clusters than this make one partition."""
    partitions: list[Partition] = Field(default_factory=list, max_length=100)
    """Updated in order. Clusters that are in none come last."""


class Dependency(Model):
    name: Text = ""
    """A HelmOp in this namespace."""
    selector: LabelSelector | None = None
    """Without a name: on the `spec.labels` of HelmOps."""
    accepted_states: list[ReleaseState] = Field(default_factory=list, max_length=10)
    """The states that it may have on the same cluster. By default Ready."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not self.name and self.selector is None:
            raise ValueError("give a name or a selector")
        return self


class HelmOpSpec(AddonOptions):
    targets: list[HelmOpTarget] = Field(default_factory=list, max_length=500)
    """The first that matches a Cluster of this namespace decides. By default the group default."""
    helm_secret_name: Text = ""
    """A Secret for the chart's source, with username, password, cacerts and basicHTTP."""
    insecure_skip_tls_verify: bool = Field(default=False, alias="insecureSkipTLSVerify")
    """For the chart's source, and never for a cluster."""
    polling_interval: Duration = "0s"
    """How often a version that is not exactly X.Y.Z is resolved again. 0s is never."""
    paused: bool = False
    """Change no cluster, unless the HelmOp is deleted."""
    rollout_strategy: RolloutStrategy = Field(default_factory=RolloutStrategy)
    """How many clusters get a change at a time."""
    depends_on: list[Dependency] = Field(default_factory=list, max_length=50)
    """What each cluster must have before an install or an upgrade."""
    labels: dict[str, str] = Field(default_factory=dict, max_length=100)
    """What the `dependsOn` selectors of other HelmOps match."""
    target_customization_mode: Literal["FirstMatch", "AllMatches"] = "FirstMatch"
    """AllMatches is refused."""
    target_restrictions: list[Json] = Field(default_factory=list)
    """Refused."""
    resources: list[Json] = Field(default_factory=list)
    """Refused."""
    contents_id: str = ""
    """Refused."""
    helm_op_options: Json = Field(default_factory=dict)
    """Refused."""
    values_hash: str = ""
    """Refused."""


def source_problem(helm: HelmOptions) -> str:
    problem = _source_problem(helm)
    return problem and f"helm options invalid: {problem}"


def _source_problem(helm: HelmOptions) -> str:
    if helm.repo.startswith("oci://"):
        if helm.chart:
            return "with an OCI repo, chart must be empty"
        is_valid = re.fullmatch(f"oci://{REPOSITORY}", helm.repo)
        return "" if is_valid else "repo must be like oci://HOST/PATH/NAME, with no tag"
    if helm.chart.partition("?")[0].lower().endswith(".tgz"):
        if helm.repo or helm.version:
            return "with a tarball as chart, repo and version must be empty"
        return "" if re.match("https?://", helm.chart) else "chart must be an http or https URL"
    if not re.match("https?://", helm.repo):
        return "repo must be an http, https or oci URL, unless chart is the URL of a .tgz"
    return "" if helm.chart else "chart must name a chart of that repository"


def _refusals(path: str, options: Model, refused: dict[str, str]) -> Iterator[str]:
    for name, field in type(options).model_fields.items():
        if name in refused and getattr(options, name):
            yield f"{path}.{field.alias}: is not supported: {refused[name]}"
    if isinstance(options, AddonOptions):
        yield from _refusals(f"{path}.helm", options.helm, refused)


class HelmOp(CustomResource):
    """Installs a Helm chart on each Cluster API cluster that it targets."""

    resource = HELM_OPS
    shares_group = True
    annotations = (APPROVE,)
    columns = (
        Column("Repo", ".spec.helm.repo"),
        Column("Chart", ".spec.helm.chart"),
        Column("Version", ".status.version"),
        Column("BundleDeployments-Ready", ".status.display.readyBundleDeployments"),
        STATUS_COLUMN,
    )

    spec: HelmOpSpec
    status: HelmOpStatus = Field(default_factory=HelmOpStatus)

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        spec = self.spec
        found = [problem] if (problem := source_problem(spec.helm)) else []
        found += _refusals("spec", spec, _REFUSED)
        for index, target in enumerate(spec.targets):
            found += _refusals(f"spec.targets[{index}]", target, _REFUSED | _REFUSED_IN_TARGETS)
        if spec.target_customization_mode != "FirstMatch":
            found.append("spec.targetCustomizationMode: is not supported: the first match decides")
        if found:
            raise ValueError(listing(found))
        return self

    def warnings(self) -> list[str]:
        spec, warnings = self.spec, super().warnings()
        for index, target in enumerate(spec.targets):
            if target.is_blank:
                warnings.append(f"spec.targets[{index}]: has no criteria, so it matches nothing")
        if spec.delete_namespace and not any(each.namespace for each in [spec, *spec.targets]):
            warnings.append("spec.deleteNamespace: has no effect without spec.namespace")
        if spec.helm.disable_pre_process and spec.helm.template_values:
            warnings.append("spec.helm.templateValues: has no effect with disablePreProcess")
        return warnings
