"""The options that a HelmOp gives for all clusters, and a target for some. The API is Fleet's."""

from typing import Annotated, Literal, Self

import re2
from pydantic import AfterValidator, Field, model_validator

from ebbtide.reconcilers.framework.api.models import LabelSelector, LabelValue, Model, ObjectName
from ebbtide.reconcilers.helm.releases.names import ReleaseName
from ebbtide.watchers.resources import Json
from ebbtide.watchers.selectors import DNS_LABEL, is_label_key

LONGEST_TIMEOUT = 3600

# To Fleet an empty string is an absent one, and manifests have both.
Namespace = Annotated[str, Field(max_length=63, pattern=f"^({DNS_LABEL})?$")]
Text = Annotated[str, Field(max_length=2048)]
Pointer = Annotated[str, Field(max_length=2048, pattern="^(/([^~]|~[01])*)?$")]


def _check_keys(mapping: dict[str, str]) -> dict[str, str]:
    for key in mapping:
        if not is_label_key(key):
            raise ValueError(f"{key!r} is not a valid key")
    return mapping


class ValuesKeyRef(Model):
    name: ObjectName
    """The object, on the workload cluster."""
    namespace: Namespace = ""
    """By default the release's."""
    key: Text = ""
    """By default values.yaml."""


class ValuesFrom(Model):
    config_map_key_ref: ValuesKeyRef | None = None
    """Values in a ConfigMap."""
    secret_key_ref: ValuesKeyRef | None = None
    """Values in a Secret. They win over the ConfigMap's."""


class HelmFlags(Model):
    values_from: list[ValuesFrom] = Field(default_factory=list, max_length=50)
    """Merged in order over all other values. They are not templated."""
    timeout_seconds: int = Field(default=0, le=LONGEST_TIMEOUT)
    """Above 0, Helm waits this long for readiness. In a target, a negative one means 0."""
    wait_for_jobs: bool = False
    """That wait includes Jobs."""
    atomic: bool = False
    """Wait, and undo an install or upgrade that fails."""
    force: bool = False
    """Replace objects, and do not patch them."""
    take_ownership: bool = False
    """Let an install adopt objects that exist. An upgrade always does."""
    max_history: int = Field(default=0, ge=0, le=100)
    """Revisions to keep. 0 means 2."""
    skip_schema_validation: bool = False
    """Do not check the values against the chart's schema."""


class HelmOptions(HelmFlags):
    repo: Text = ""
    """The URL of a chart repository, or oci://HOST/PATH/NAME."""
    chart: Text = ""
    """A name in that repository, empty for OCI, or without a repo the URL of a .tgz."""
    version: Text = ""
    """Exact, or a constraint such as 3.x. Empty is the highest that is no pre-release."""
    release_name: ReleaseName = ""
    """By default the HelmOp's name. A new one uninstalls the old release."""
    values: Json = Field(default_factory=dict)
    """The chart's values. Strings and keys may hold ${ } templates."""
    template_values: dict[str, str] = Field(default_factory=dict, max_length=200)
    """Templates that each give the YAML of one top-level key, in place of what values has."""
    disable_pre_process: bool = False
    """No templating: values are taken as they are, and templateValues are dropped."""
    disable_dns: bool = Field(default=False, alias="disableDNS")
    """A chart's DNS lookups are off either way."""
    values_files: list[str] = Field(default_factory=list)
    """Refused."""
    disable_dependency_update: bool = False
    """Refused."""


class CorrectDrift(Model):
    enabled: bool = False
    """Undo changes to the release's objects, with a rollback to its present revision."""
    force: bool = False
    """Replace objects, and do not patch them."""
    keep_fail_history: bool = False
    """Keep the revision of a rollback that failed."""


class DiffOperation(Model):
    op: Literal["remove", "ignore"]
    """remove hides the field at path, and ignore the whole object."""
    path: Pointer = ""
    """A JSON Pointer."""
    value: str = ""
    """Neither operation has one."""

    @model_validator(mode="after")
    def _removes_something(self) -> Self:
        if self.op == "remove" and not self.path:
            raise ValueError("remove needs a path")
        return self


class ComparePatch(Model):
    api_version: Text = ""
    """Of the object. This and the next three match any if they are empty."""
    kind: Text = ""
    """Of the object."""
    namespace: Text = ""
    """Of the object."""
    name: Text = ""
    """Of the object. With ignore, it may be a regular expression."""
    operations: list[DiffOperation] = Field(default_factory=list, max_length=100)
    """What to hide."""
    json_pointers: list[Pointer] = Field(default_factory=list, max_length=100)
    """Fields to hide."""

    @property
    def ignores(self) -> bool:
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
    """Differences that do not count as drift."""


class Ignore(Model):
    conditions: list[dict[str, str]] = Field(default_factory=list, max_length=100)
    """A condition that has all the fields of one of these does not count against readiness."""


class DownstreamResource(Model):
    kind: Annotated[str, Field(pattern="^([Ss]ecret|[Cc]onfig[Mm]ap)$")]
    """Secret or ConfigMap."""
    name: ObjectName
    """In the HelmOp's namespace."""


class InstallOptions(Model):
    """What is done around Helm."""

    create_namespace: bool | None = None
    """Create the release's namespace if it is missing. Unset means true."""
    namespace_labels: Annotated[dict[str, LabelValue], AfterValidator(_check_keys)] = Field(
        default_factory=dict, max_length=100
    )
    """For the release's namespace. Other keys there are left alone."""
    namespace_annotations: Annotated[dict[str, str], AfterValidator(_check_keys)] = Field(
        default_factory=dict, max_length=100
    )
    """Likewise."""
    allowed_target_namespace_selector: LabelSelector | None = None
    """The release's namespace must exist, and match."""
    downstream_resources: list[DownstreamResource] = Field(default_factory=list, max_length=50)
    """Copied into the release's namespace. A change upgrades the release."""
    delete_crd_resources: bool = Field(default=False, alias="deleteCRDResources")
    """Let Helm delete the CRDs among the chart's templates, and so all their objects."""
    force_sync_generation: int = 0
    """Any change upgrades the release."""


class LifecycleOptions(Model):
    """What changes without an upgrade, and so on all clusters at once."""

    correct_drift: CorrectDrift | None = None
    """Drift is always reported. This repairs it."""
    diff: Diff = Field(default_factory=Diff)
    """What is not drift."""
    ignore: Ignore = Field(default_factory=Ignore)
    """What is not unreadiness."""
    keep_resources: bool = False
    """In place of an uninstall, leave the release running."""
    delete_namespace: bool = False
    """Delete `namespace` on the workload clusters when the HelmOp is deleted."""


class AddonOptions(LifecycleOptions, InstallOptions):
    helm: HelmOptions = Field(default_factory=HelmOptions)
    """The chart, its values, and how Helm runs."""
    default_namespace: Namespace = ""
    """Of the release, and of its objects that name none. By default `default`."""
    namespace: Namespace = ""
    """Likewise, but it moves every object there and refuses cluster-scoped ones."""
    service_account: str = ""
    """Refused."""
    kustomize: Json = Field(default_factory=dict)
    """Refused."""
    yaml: Json = Field(default_factory=dict)
    """Refused."""
    overwrites: list[Json] = Field(default_factory=list)
    """Refused."""
