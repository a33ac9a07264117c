"""This module defines Fleet's options, which a HelmOp sets and each target may override."""

from typing import Annotated, Literal, Self

import re2
from pydantic import AfterValidator, Field, model_validator

from ebbtide.reconcilers.framework.api.models import (
    LabelSelector,
    LabelValue,
    Like,
    Model,
    ObjectName,
)
from ebbtide.reconcilers.helm.releases.names import ReleaseName
from ebbtide.watchers.formats.selectors import DNS_LABEL, is_label_key
from ebbtide.watchers.resources import Json

LONGEST_TIMEOUT = 3600

# Fleet reads an empty string as an absent one, and existing manifests have both.
Namespace = Annotated[
    str, Field(max_length=63), Like(f"({DNS_LABEL})?", "a namespace name, made of a-z, 0-9 and '-'")
]
Text = Annotated[str, Field(max_length=2048)]
Pointer = Annotated[
    str, Field(max_length=2048), Like("(/([^~]|~[01])*)?", "a JSON Pointer, like /spec/replicas")
]


def _check_keys(mapping: dict[str, str]) -> dict[str, str]:
    for key in mapping:
        if not is_label_key(key):
            raise ValueError(f"{key!r} is not a valid key")
    return mapping


class ValuesKeyRef(Model):
    name: ObjectName
    """This is the name of the ConfigMap or Secret on the workload cluster."""
    namespace: Namespace = ""
    """The ConfigMap or Secret is in this namespace. The default is the release's namespace."""
    key: Text = ""
    """The values are under this key. The default is `values.yaml`."""


class ValuesFrom(Model):
    config_map_key_ref: ValuesKeyRef | None = None
    """Values are read from this ConfigMap on the workload cluster."""
    secret_key_ref: ValuesKeyRef | None = None
    """Values are read from this Secret on the workload cluster. They override those of the same
    entry's ConfigMap."""


class HelmFlags(Model):
    values_from: list[ValuesFrom] = Field(default_factory=list, max_length=50)
    """These values are merged in order over all other values. They are not rendered as
    templates."""
    timeout_seconds: int = Field(default=0, le=LONGEST_TIMEOUT)
    """If this is above 0, Helm waits this many seconds for the release to become ready. In a
    target, a negative number sets it back to 0."""
    wait_for_jobs: bool = False
    """If this is true, Helm's wait for readiness includes the completion of Jobs."""
    atomic: bool = False
    """If this is true, Helm waits for readiness, and undoes an install or upgrade that fails."""
    force: bool = False
    """If this is true, Helm replaces objects instead of patching them."""
    take_ownership: bool = False
    """If this is true, an install adopts objects that already exist. An upgrade always does."""
    max_history: int = Field(default=0, ge=0, le=100)
    """Helm keeps this many revisions of the release. With 0 it keeps 2."""
    skip_schema_validation: bool = False
    """If this is true, Helm does not check the values against the chart's schema."""


class HelmOptions(HelmFlags):
    repo: Text = ""
    """This is the URL of a chart repository, or oci://HOST/PATH/NAME for a chart in a registry."""
    chart: Text = ""
    """This is the chart's name in the repository. It is empty for an OCI chart, and the URL of a
    .tgz if `repo` is empty."""
    version: Text = ""
    """This is the chart's exact version, or a constraint such as 3.x. If it is empty, the highest
    version that is not a pre-release is used."""
    release_name: ReleaseName = ""
    """This is the name of the Helm release. The default is the HelmOp's name, and a change
    uninstalls the old release."""
    values: Json = Field(default_factory=dict)
    """These are the chart's values. Strings and keys may hold ${ } templates."""
    template_values: dict[str, str] = Field(default_factory=dict, max_length=200)
    """Each of these templates gives the YAML of one top-level key of the values, and replaces what
    `values` has under that key."""
    disable_pre_process: bool = False
    """If this is true, no template is rendered: `values` is used as it is, and `templateValues` is
    ignored."""
    disable_dns: bool = Field(default=False, alias="disableDNS")
    """This field has no effect, because a chart's DNS lookups are always off."""
    values_files: list[str] = Field(default_factory=list)
    """A HelmOp that sets `valuesFiles` is refused, because the field is for Git repositories."""
    disable_dependency_update: bool = False
    """A HelmOp that sets `disableDependencyUpdate` is refused, because the field is for Git
    repositories."""


class CorrectDrift(Model):
    enabled: bool = False
    """If this is true, changes to the release's objects are undone by a rollback to its present
    revision."""
    force: bool = False
    """If this is true, the rollback replaces objects instead of patching them."""
    keep_fail_history: bool = False
    """If this is true, the revision of a failed rollback stays in the release's history."""


class DiffOperation(Model):
    op: Literal["remove", "ignore"]
    """The operation `remove` hides the field at `path`, and `ignore` hides the whole object."""
    path: Pointer = ""
    """This JSON Pointer names the field that `remove` hides."""
    value: str = ""
    """This field has no effect, because neither operation takes a value."""

    @model_validator(mode="after")
    def _removes_something(self) -> Self:
        if self.op == "remove" and not self.path:
            raise ValueError("remove needs a path")
        return self


class ComparePatch(Model):
    api_version: Text = ""
    """The entry applies to objects with this apiVersion, or with any if this is empty."""
    kind: Text = ""
    """The entry applies to objects of this kind, or of any if this is empty."""
    namespace: Text = ""
    """The entry applies to objects in this namespace, or in any if this is empty."""
    name: Text = ""
    """The entry applies to objects with this name, or with any if this is empty. With the operation
    `ignore`, the name may be a regular expression."""
    operations: list[DiffOperation] = Field(default_factory=list, max_length=100)
    """These operations hide fields, or the whole object, from the check for drift."""
    json_pointers: list[Pointer] = Field(default_factory=list, max_length=100)
    """The fields at these JSON Pointers are hidden from the check for drift."""

    @property
    def ignores(self) -> bool:
        """Return whether the entry hides whole objects."""
        return any(operation.op == "ignore" for operation in self.operations)

    @model_validator(mode="after")
    def _name_compiles(self) -> Self:
        options = re2.Options()
        options.log_errors = False
        try:
            re2.compile(self.name if self.ignores else "", options)
        except re2.error:
            raise ValueError(f"the name {self.name!r} is not a regular expression") from None
        return self


class Diff(Model):
    compare_patches: list[ComparePatch] = Field(default_factory=list, max_length=200)
    """These entries list the differences that do not count as drift."""


class Ignore(Model):
    conditions: list[dict[str, str]] = Field(default_factory=list, max_length=100)
    """An object's condition does not count against its readiness if it has all the fields of one of
    these entries."""


class DownstreamResource(Model):
    kind: Annotated[
        str, Field(max_length=64), Like("([Ss]ecret|[Cc]onfig[Mm]ap)", "Secret or ConfigMap")
    ]
    """The kind of the object to copy is Secret or ConfigMap."""
    name: ObjectName
    """This is the name of the object to copy, in the HelmOp's namespace."""


class InstallOptions(Model):
    """These options are rolled out with the release, but are not flags of Helm."""

    create_namespace: bool | None = None
    """The release's namespace is created if it is missing, unless this is false."""
    namespace_labels: Annotated[dict[str, LabelValue], AfterValidator(_check_keys)] = Field(
        default_factory=dict, max_length=100
    )
    """These labels are set on the release's namespace. Its other labels are left alone."""
    namespace_annotations: Annotated[dict[str, str], AfterValidator(_check_keys)] = Field(
        default_factory=dict, max_length=100
    )
    """These annotations are set on the release's namespace. Its other annotations are left
    alone."""
    allowed_target_namespace_selector: LabelSelector | None = None
    """If this is set, the release's namespace must already exist, and its labels must match."""
    downstream_resources: list[DownstreamResource] = Field(default_factory=list, max_length=50)
    """These Secrets and ConfigMaps are copied into the release's namespace. A change of their
    content upgrades the release."""
    delete_crd_resources: bool = Field(default=False, alias="deleteCRDResources")
    """If this is true, Helm may delete the CRDs among the chart's templates, which deletes all
    objects of those kinds."""
    force_sync_generation: int = 0
    """Any change of this number upgrades the release."""


class LifecycleOptions(Model):
    """These options change without an upgrade, and therefore on all clusters at once."""

    correct_drift: CorrectDrift | None = None
    """These settings make the operator repair drift. Drift is reported with or without them."""
    diff: Diff = Field(default_factory=Diff)
    """These settings say which differences from the manifest do not count as drift."""
    ignore: Ignore = Field(default_factory=Ignore)
    """These settings say which conditions do not count against readiness."""
    keep_resources: bool = False
    """If this is true, the release is left running when it would otherwise be uninstalled."""
    delete_namespace: bool = False
    """If this is true, the namespace that `namespace` names is deleted on the workload clusters
    when the HelmOp is deleted."""


class AddonOptions(LifecycleOptions, InstallOptions):
    helm: HelmOptions = Field(default_factory=HelmOptions)
    """These settings give the chart, its values, and how Helm runs."""
    default_namespace: Namespace = ""
    """The release, and those of its objects that name no namespace, go into this namespace. The
    default is `default`."""
    namespace: Namespace = ""
    """The release and every one of its objects go into this namespace, and cluster-scoped objects
    are refused. It overrides `defaultNamespace`."""
    service_account: str = ""
    """A HelmOp that sets `serviceAccount` is refused, because there is no agent to impersonate the
    account."""
    kustomize: Json = Field(default_factory=dict)
    """A HelmOp that sets `kustomize` is refused, because the field is for Git repositories."""
    yaml: Json = Field(default_factory=dict)
    """A HelmOp that sets `yaml` is refused, because the field is for Git repositories."""
    overwrites: list[Json] = Field(default_factory=list)
    """A HelmOp that sets `overwrites` is refused, because the field is internal to Fleet."""
