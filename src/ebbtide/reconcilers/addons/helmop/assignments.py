"""This module decides what each cluster's AddonRelease should say."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ebbtide.reconcilers.addons.api.addonrelease import (
    AddonReleaseSpec,
    ClusterRef,
    HelmReleaseSpec,
    Withheld,
)
from ebbtide.reconcilers.addons.api.helmop import HelmOpSpec
from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease, CachedHelmOp
from ebbtide.reconcilers.addons.api.options import (
    AddonOptions,
    HelmFlags,
    InstallOptions,
    LifecycleOptions,
)
from ebbtide.reconcilers.addons.helmop import rollout
from ebbtide.reconcilers.addons.targeting.options import release_ref
from ebbtide.reconcilers.addons.targeting.targets import Candidate
from ebbtide.reconcilers.framework.api.models import Model
from ebbtide.reconcilers.helm.charts.source import ChartSource
from ebbtide.watchers.resources import Json


class DesiredRelease(NamedTuple):
    """This is what a HelmOp asks of one cluster, before the rollout decides whose turn it is."""

    candidate: Candidate
    options: AddonOptions
    #: This is None if there is an error, or if the cluster is not initialized yet.
    deployment: HelmReleaseSpec | None = None
    rendered_from: str = ""
    error: str = ""
    #: This is True if the cluster's release would move, and that waits for consent or a pause.
    is_blocked: bool = False

    @property
    def cluster_name(self) -> str:
        return self.candidate.cluster.key.name


def source_of(spec: HelmOpSpec, options: AddonOptions) -> ChartSource:
    helm = options.helm
    return ChartSource(
        repo=helm.repo,
        chart=helm.chart,
        version=helm.version,
        secretName=spec.helm_secret_name,
        insecure=spec.insecure_skip_tls_verify,
    )


def release_spec(
    helm_op: str, options: AddonOptions, source: ChartSource, version: str, values: str
) -> HelmReleaseSpec:
    """Put the options, the chart and the values together into an AddonRelease's `deployment`."""
    return HelmReleaseSpec.model_validate(
        _part(options, InstallOptions)
        | _part(options.helm, HelmFlags)
        | {
            "timeoutSeconds": max(options.helm.timeout_seconds, 0),
            "source": source,
            "version": version,
            "release": release_ref(helm_op, options),
            "confined": bool(options.namespace),
            "values": values,
        }
    )


def _part(whole: Model, part: type[Model]) -> Json:
    """Return those fields of a model that it inherits from `part`."""
    return {field.alias or name: getattr(whole, name) for name, field in part.model_fields.items()}


def assign(
    helm_op: str,
    spec: HelmOpSpec,
    plan: Sequence[DesiredRelease],
    releases: Mapping[str, CachedAddonRelease],
) -> dict[str, AddonReleaseSpec]:
    """Return the spec of each cluster's AddonRelease, with the changes that the rollout admits.

    `releases` holds the AddonReleases of the Clusters that exist. It and the result are keyed by
    the cluster's name.
    """
    members = []
    for desired in plan:
        cluster = desired.candidate.cluster
        release = releases.get(cluster.key.name)
        given = release and release.spec.deployment
        state = release.own_state[0] if release else "Pending"
        if cluster.is_initialized:  # A cluster that is being built must not delay all others.
            must_wait = cluster.is_paused or desired.is_blocked
            member = rollout.RolloutMember(
                desired.candidate,
                is_new=given is None,
                is_stale=desired.deployment is None or given != desired.deployment,
                is_unavailable=state in ("ErrApplied", "WaitApplied", "NotReady"),
                can_change=bool(desired.deployment) and not must_wait,
            )
            members.append(member)
    admitted = set() if spec.paused else rollout.admitted(spec.rollout_strategy, members)

    assigned = {}
    for desired in plan:
        cluster = desired.candidate.cluster
        old = release.spec if (release := releases.get(name := cluster.key.name)) else None
        fields = _part(desired.options, LifecycleOptions)
        fields |= {"helmOp": helm_op, "cluster": ClusterRef(name=name, uid=cluster.uid)}
        is_current = old and desired.deployment and old.deployment == desired.deployment
        if name in admitted or is_current:
            fields |= {"deployment": desired.deployment, "renderedFrom": desired.rendered_from}
        else:
            if old:
                fields |= {"deployment": old.deployment, "renderedFrom": old.rendered_from}
            fields["withheld"] = _withheld(spec, desired, is_new=not fields.get("deployment"))
        assigned[name] = AddonReleaseSpec.model_validate(fields)
    return assigned


def _withheld(spec: HelmOpSpec, desired: DesiredRelease, *, is_new: bool) -> Withheld:
    """Return why a cluster is not given what the HelmOp asks for."""
    cluster = desired.candidate.cluster
    if desired.error:
        return Withheld(state="ErrApplied", message=desired.error)
    if cluster.is_paused:
        message = f"the Cluster {cluster.key.name} is paused"
    elif not cluster.is_initialized:
        message = f"the control plane of the Cluster {cluster.key.name} is not initialized"
    elif spec.paused:
        message = "the HelmOp is paused"
    else:
        message = "held for consent" if desired.is_blocked else "held back by rolloutStrategy"
    return Withheld(state="Pending" if is_new else "OutOfSync", message=message)


def marked_for_uninstall(
    helm_op: CachedHelmOp, release: CachedAddonRelease, options: AddonOptions | None
) -> AddonReleaseSpec:
    """Return an AddonRelease's spec, changed so that it uninstalls.

    An edit may have come together with the deletion, so the HelmOp's latest spec says what is kept.
    """
    old, raw = release.spec, helm_op.raw_spec
    keeps = options.keep_resources if options else old.keep_resources or raw.get("keepResources")
    return old.model_copy(
        update={
            "uninstall": True,
            "withheld": None,
            "keep_resources": bool(keeps),
            "delete_namespace": helm_op.is_deleting and bool(raw.get("deleteNamespace")),
        }
    )
