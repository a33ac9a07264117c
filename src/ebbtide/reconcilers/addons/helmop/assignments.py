"""What each cluster's AddonRelease should say."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ebbtide.reconcilers.addons.api.addonrelease import (
    AddonReleaseSpec,
    ClusterRef,
    Deployment,
    Source,
    Withheld,
)
from ebbtide.reconcilers.addons.api.helmop import HelmOpSpec
from ebbtide.reconcilers.addons.api.objects import Cluster, HelmOp, Release
from ebbtide.reconcilers.addons.api.options import Care, HelmSwitches, Options, Setup
from ebbtide.reconcilers.addons.helmop import rollout
from ebbtide.reconcilers.addons.targeting import targets
from ebbtide.reconcilers.addons.targeting.targets import Candidate
from ebbtide.reconcilers.framework.api.models import Model
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.watchers.resources import Json


class Wish(NamedTuple):
    """What the HelmOp says about one cluster, before the rollout has its say."""

    candidate: Candidate
    options: Options
    #: None if it cannot be worked out, or not yet.
    deployment: Deployment | None = None
    rendered_from: str = ""
    error: str = ""
    #: Its release would move, and that is held.
    is_spared: bool = False


def release_name(helm_op: str, cluster: str) -> str:
    """It is a label's value too. The digest tells a-b on c from a on b-c."""
    readable = f"{helm_op}-{cluster}".replace(".", "-")[:54].rstrip("-")
    return f"{readable}-{digest(helm_op, cluster, length=8)}"


def source_of(spec: HelmOpSpec, options: Options) -> Source:
    helm = options.helm
    return Source(
        repo=helm.repo,
        chart=helm.chart,
        version=helm.version,
        secretName=spec.helm_secret_name,
        insecure=spec.insecure_skip_tls_verify,
    )


def deployment_of(
    helm_op: str, options: Options, source: Source, version: str, values: str
) -> Deployment:
    return Deployment.model_validate(
        _part(options, Setup)
        | _part(options.helm, HelmSwitches)
        | {
            "timeoutSeconds": max(options.helm.timeout_seconds, 0),
            "source": source,
            "version": version,
            "release": targets.place(helm_op, options),
            "confined": bool(options.namespace),
            "values": values,
        }
    )


def _part(whole: Model, part: type[Model]) -> Json:
    return {field.alias or name: getattr(whole, name) for name, field in part.model_fields.items()}


def is_for(release: Release, cluster: Cluster | None) -> bool:
    """False once its cluster is going, gone, or made anew. Then nothing is to be contacted."""
    return bool(cluster and cluster.uid == release.spec.cluster.uid and not cluster.is_deleting)


def assign(
    helm_op: str, spec: HelmOpSpec, wishes: Sequence[Wish], releases: Mapping[str, Release]
) -> dict[str, AddonReleaseSpec]:
    """Both mappings are by the cluster's name. The `releases` are for the present clusters."""
    members = []
    for wish in wishes:
        cluster = wish.candidate.cluster
        release = releases.get(cluster.key.name)
        given = release and release.spec.deployment
        state = release.own_state[0] if release else "Pending"
        if cluster.is_initialized:  # Or one that is being built would hold up all others.
            member = rollout.Member(
                wish.candidate,
                is_new=given is None,
                is_stale=wish.deployment is None or given != wish.deployment,
                is_unavailable=state in ("ErrApplied", "WaitApplied", "NotReady"),
                can_change=bool(wish.deployment) and not (cluster.is_paused or wish.is_spared),
            )
            members.append(member)
    admitted = set() if spec.paused else rollout.admitted(spec.rollout_strategy, members)

    assigned = {}
    for wish in wishes:
        cluster = wish.candidate.cluster
        old = release.spec if (release := releases.get(name := cluster.key.name)) else None
        fields = _part(wish.options, Care)
        fields |= {"helmOp": helm_op, "cluster": ClusterRef(name=name, uid=cluster.uid)}
        if name in admitted or (old and wish.deployment and old.deployment == wish.deployment):
            fields |= {"deployment": wish.deployment, "renderedFrom": wish.rendered_from}
        else:
            if old:
                fields |= {"deployment": old.deployment, "renderedFrom": old.rendered_from}
            fields["withheld"] = _withheld(spec, wish, is_new=not fields.get("deployment"))
        assigned[name] = AddonReleaseSpec.model_validate(fields)
    return assigned


def _withheld(spec: HelmOpSpec, wish: Wish, *, is_new: bool) -> Withheld:
    cluster = wish.candidate.cluster
    if wish.error:
        return Withheld(state="ErrApplied", message=wish.error)
    if cluster.is_paused:
        message = f"the Cluster {cluster.key.name} is paused"
    elif not cluster.is_initialized:
        message = f"the control plane of the Cluster {cluster.key.name} is not initialized"
    elif spec.paused:
        message = "the HelmOp is paused"
    else:
        message = "held for consent" if wish.is_spared else "held back by rolloutStrategy"
    return Withheld(state="Pending" if is_new else "OutOfSync", message=message)


def dismissed(helm_op: HelmOp, release: Release, options: Options | None) -> AddonReleaseSpec:
    """An edit may have come together with the deletion, so the HelmOp's last word counts."""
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
