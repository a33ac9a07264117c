"""This module defines HelmOp, whose API is Fleet's."""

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
# Fleet ignores these in a target, so obeying them there would delete what Fleet leaves alone.
_REFUSED_IN_TARGETS = dict.fromkeys(
    ["delete_namespace", "delete_crd_resources"], "set it for the whole HelmOp"
)
_SHARE = "^[0-9]{1,9}%?$"


def _check_share(value: Any) -> Any:
    if not (isinstance(value, int | str) and re.fullmatch(_SHARE, str(value))):
        raise ValueError("must be a whole number, or a percentage like 25%")
    return value


#: This is a number of clusters or partitions, or a percentage of them.
IntOrPercent = Annotated[
    int | str,
    PlainValidator(_check_share),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": _SHARE}),
]


class ClusterCriteria(Model):
    name: Text = ""
    """This name describes the entry to people, and has no effect."""
    cluster_name: Text = ""
    """A Cluster matches if this is its name, or the value of its label
    management.cattle.io/cluster-display-name."""
    cluster_selector: LabelSelector | None = None
    """A Cluster matches if its labels match this selector. An empty selector matches every
    Cluster."""
    cluster_group: Text = ""
    """A Cluster matches if it is in this group. The group is a ClusterGroup, or the group of a
    ClusterClass, which is called CLASS or CLASS.NAMESPACE."""
    cluster_group_selector: LabelSelector | None = None
    """A Cluster matches if one of its groups has labels that match this selector. If `clusterGroup`
    is set, only that group counts."""

    @property
    def is_blank(self) -> bool:
        """Return whether there are no criteria, in which case no Cluster matches."""
        selectors = self.cluster_selector, self.cluster_group_selector
        return not (self.cluster_name or self.cluster_group) and selectors == (None, None)


class HelmOpTarget(AddonOptions, ClusterCriteria):
    do_not_deploy: bool = False
    """If this is true, a Cluster that matches this entry and no earlier one does not get the
    add-on."""


class Partition(ClusterCriteria):
    max_unavailable: IntOrPercent | None = None
    """No ready cluster in the partition is updated while this many of its clusters are not ready.
    The limit is a number or a percentage. The default is the strategy's `maxUnavailable`."""


class RolloutStrategy(Model):
    max_unavailable: IntOrPercent | None = None
    """No ready cluster is updated while this many clusters are not ready. The limit is a number or
    a percentage, and the default is 100%."""
    max_unavailable_partitions: IntOrPercent | None = None
    """Later partitions wait while more than this many partitions exceed their limit. It is a number
    or a percentage, and the default is 0."""
    max_new: int = Field(default=50, ge=1)
    """One reconcile starts at most this many first installs."""
    auto_partition_size: IntOrPercent | None = None
    """If `partitions` is empty, each partition has this number or percentage of the clusters. The
    default is 25%, and 0 makes a single partition."""
    auto_partition_threshold: int = Field(default=200, ge=0)
    """If `partitions` is empty and there are fewer clusters than this, they form a single
    partition."""
    partitions: list[Partition] = Field(default_factory=list, max_length=100)
    """These partitions are updated in order. Clusters that are in none of them come last."""


class Dependency(Model):
    name: Text = ""
    """This is the name of the required HelmOp, in the same namespace."""
    selector: LabelSelector | None = None
    """If `name` is empty, the required HelmOps are those whose `spec.labels` match this
    selector."""
    accepted_states: list[ReleaseState] = Field(default_factory=list, max_length=10)
    """The required HelmOp must have one of these states on the same cluster. The default is
    Ready."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not self.name and self.selector is None:
            raise ValueError("give a name or a selector")
        return self


class HelmOpSpec(AddonOptions):
    targets: list[HelmOpTarget] = Field(default_factory=list, max_length=500)
    """These entries choose among the Clusters of this namespace, and the first one that matches a
    Cluster gives its options. With no entries, the target is the group `default`."""
    helm_secret_name: Text = ""
    """This Secret holds the credentials for the chart's source. Its keys are `username`,
    `password`, `cacerts` and `basicHTTP`."""
    insecure_skip_tls_verify: bool = Field(default=False, alias="insecureSkipTLSVerify")
    """The certificate of the chart's source is not verified if this is true. It has no effect on
    the connection to a cluster."""
    polling_interval: Duration = "0s"
    """The chart's source is checked for a newer version at this interval, unless `helm.version` is
    exactly X.Y.Z. The value 0s switches the check off."""
    paused: bool = False
    """No cluster is changed while this is true, unless the HelmOp is deleted."""
    rollout_strategy: RolloutStrategy = Field(default_factory=RolloutStrategy)
    """This strategy limits how many clusters get a change at a time."""
    depends_on: list[Dependency] = Field(default_factory=list, max_length=50)
    """A cluster must have these other add-ons before this one is installed or upgraded there."""
    labels: dict[str, str] = Field(default_factory=dict, max_length=100)
    """The `dependsOn` selectors of other HelmOps are matched against these labels."""
    target_customization_mode: Literal["FirstMatch", "AllMatches"] = "FirstMatch"
    """Only FirstMatch is supported, so the first target that matches a Cluster decides. AllMatches
    is refused."""
    target_restrictions: list[Json] = Field(default_factory=list)
    """A HelmOp that sets `targetRestrictions` is refused. Use `targets` instead."""
    resources: list[Json] = Field(default_factory=list)
    """A HelmOp that sets `resources` is refused, because the field is internal to Fleet."""
    contents_id: str = ""
    """A HelmOp that sets `contentsId` is refused, because the field is internal to Fleet."""
    helm_op_options: Json = Field(default_factory=dict)
    """A HelmOp that sets `helmOpOptions` is refused, because the field is internal to Fleet."""
    values_hash: str = ""
    """A HelmOp that sets `valuesHash` is refused, because the field is internal to Fleet."""


def source_problem(helm: HelmOptions) -> str:
    """Return why `repo`, `chart` and `version` name no chart, or nothing if they do."""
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
    """A HelmOp installs a Helm chart on each Cluster API cluster that it targets."""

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
    def _is_supported(self) -> Self:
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
