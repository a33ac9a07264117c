"""What a schedule decides, on objects in memory."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import objects as o
from tests.support.clock import stamp
from tests.support.schedules.world import World, merged

DAY, NIGHT, MORNING = "Mon 12:00", "Mon 22:00", "Tue 08:00"
OFFICE = o.schedule(namespaces=["shop"])
GITOPS = o.schedule(namespaces=["shop"], argoCD={}, fluxCD={})
OTHER = o.schedule("other", namespaces=["elsewhere"])
FROM_FLUX = {
    "kustomize.toolkit.fluxcd.io/name": "apps",
    "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
}


def web(replicas=3, **metadata):
    return o.deployment("shop", replicas=replicas, **metadata)


def asleep(original, *, by="office", replicas=0, **annotations):
    marks = merged(o.slept_by_lightsout(by, original), {"annotations": annotations})
    return web(replicas, **marks)


def job(suspend, mark=None):
    annotations = {o.ORIGINAL_SUSPEND: mark} if mark else None
    return o.cron_job("shop", suspend=suspend, annotations=annotations)


def ready(workload):
    return workload | {"status": {"readyReplicas": 99}}


def since(when):
    return {o.AWAKE_SINCE: stamp(when)}


@pytest.mark.parametrize(
    ("workload", "when", "replicas", "saved"),
    [
        pytest.param(web(), NIGHT, 0, "3", id="sleeps"),
        pytest.param(web(None), NIGHT, 0, "1", id="an unset count is one"),
        pytest.param(web(0), NIGHT, 0, None, id="zero is never claimed"),
        pytest.param(asleep(3), NIGHT, 0, "3", id="is saved only once"),
        pytest.param(asleep(3), DAY, 3, None, id="wakes"),
        pytest.param(asleep("many"), DAY, 1, None, id="an unreadable count is one"),
        pytest.param(asleep(-2), DAY, 1, None, id="a negative count is one"),
        pytest.param(asleep(10**12), DAY, 1, None, id="an impossible count is one"),
        pytest.param(asleep(3, replicas=5), DAY, 5, None, id="a newer count stays"),
        pytest.param(web(0, annotations={o.ORIGINAL_REPLICAS: "4"}), DAY, 4, None, id="no owner"),
        pytest.param(asleep(3, by="other"), DAY, 0, "3", id="another's stays asleep"),
        pytest.param(asleep(3, by="other", replicas=2), NIGHT, 2, "3", id="another's stays up"),
        pytest.param(asleep(3, by="unknown"), DAY, 0, "3", id="an unknown name is respected"),
        pytest.param(
            asleep(3, by="gone", **{o.OWNER: "LightsOutSchedule/gone/1"}),
            *(DAY, 3, None),
            id="our own orphan is adopted",
        ),
        pytest.param(
            asleep(3, **{o.OWNER: "LightsOutSchedule/other/1"}),
            *(DAY, 3, None),
            id="an owner annotation that lightsout outdated is ignored",
        ),
        pytest.param(asleep(3, replicas=5, **since("Mon 21:46")), NIGHT, 5, "3", id="in grace"),
        pytest.param(asleep(3, replicas=5, **since("Mon 21:45")), NIGHT, 0, "5", id="grace over"),
        pytest.param(asleep(3, replicas=5, **since("Mon 09:00")), NIGHT, 5, "3", id="old stamp"),
        pytest.param(
            asleep(3, replicas=5, **since("Mon 21:00"), **{o.SLEEP_UNDONE: "2"}),
            *(NIGHT, 5, "3"),
            id="contested",
        ),
    ],
)
def test_a_deployment(workload, when, replicas, saved):
    world = World(OFFICE, OTHER, workload)
    world.settle([OFFICE], when)
    assert world[workload]["spec"].get("replicas") == replicas
    assert o.marks_of(world[workload]).get(o.ORIGINAL_REPLICAS) == saved


@pytest.mark.parametrize(
    ("cron_job", "when", "suspend", "mark"),
    [
        (job(False), NIGHT, True, "lightsout"),
        (job(True), NIGHT, True, None),
        (job(True, "lightsout"), DAY, False, None),
        (job(True), DAY, True, "user"),
        (job(True, "user"), DAY, True, "user"),
        (job(False, "user"), DAY, False, None),
        (job(False, "user"), NIGHT, True, "lightsout"),
    ],
)
def test_a_cron_job(cron_job, when, suspend, mark):
    world = World(OFFICE, cron_job)
    world.settle([OFFICE], when)
    assert world[cron_job]["spec"]["suspend"] == suspend
    assert o.marks_of(world[cron_job]).get(o.ORIGINAL_SUSPEND) == mark


@pytest.mark.parametrize(
    ("metadata", "already_slept", "gets_grace"),
    [
        pytest.param({}, [], False, id="not reached yet"),
        pytest.param({}, ["shop"], True, id="scaled up from zero"),
        pytest.param({"creationTimestamp": stamp("Mon 21:59")}, [], True, id="created tonight"),
        pytest.param({"generation": 1}, ["shop"], False, id="hidden by a lagging watch"),
    ],
)
def test_only_a_latecomer_gets_the_grace_period(metadata, already_slept, gets_grace):
    workload = merged(web(), {"metadata": metadata})
    world = World(OFFICE, workload)
    world.settle([OFFICE], NIGHT, already_slept=already_slept)
    assert world[workload]["spec"]["replicas"] == (3 if gets_grace else 0)


def test_a_workload_that_is_scaled_back_by_hand_keeps_its_count_and_a_full_grace_period():
    world = World(OFFICE, asleep(3, replicas=1))
    world.settle([OFFICE], NIGHT)
    world.patch(web(), spec={"replicas": 0})
    world.settle([OFFICE], "Mon 22:05")
    assert o.marks_of(world[web()]).keys() == {o.MANAGED_BY, o.ORIGINAL_REPLICAS, o.OWNER}
    world.settle([OFFICE], MORNING)
    assert world[web()]["spec"]["replicas"] == 3


OWNED = merged(web(), {"metadata": {"ownerReferences": [{"controller": True}]}})


def excluding(operator, *values):
    requirement = {"key": "tier", "operator": operator, "values": list(values)}
    return {"excludeLabels": {"matchExpressions": [requirement]}}


@pytest.mark.parametrize(
    ("spec", "workload", "sleeps"),
    [
        ({"workloadTypes": []}, web(), True),
        ({"workloadTypes": ["CronJob"]}, web(), False),
        ({"excludeLabels": {}}, web(), False),
        ({"excludeLabels": {"matchLabels": {"tier": "a"}}}, web(labels={"tier": "a"}), False),
        ({"excludeLabels": {"matchLabels": {"tier": "a"}}}, web(labels={"tier": "b"}), True),
        (excluding("In", "a", "b"), web(labels={"tier": "b"}), False),
        (excluding("NotIn", "a"), web(), False),
        (excluding("Exists"), web(), True),
        (excluding("DoesNotExist"), web(), False),
        ({}, OWNED, True),
        ({"includeOwnedWorkloads": True}, OWNED, True),
        ({"includeOwnedWorkloads": False}, OWNED, False),
        ({}, merged(web(), {"metadata": {"deletionTimestamp": stamp(DAY)}}), False),
    ],
)
def test_filters(spec, workload, sleeps):
    schedule = o.schedule(namespaces=["shop"], **spec)
    assert bool(World(schedule, workload).settle([schedule], NIGHT)) == sleeps


@pytest.mark.parametrize(
    ("spec", "covered"),
    [
        ({"namespaceSelector": {}}, {"dev", "prod"}),
        ({"namespaceSelector": {"matchLabels": {"env": "dev"}}}, {"dev"}),
        ({"namespaceSelector": {"matchLabels": {"env": "dev"}}, "namespaces": ["x"]}, {"dev", "x"}),
        ({"namespaceSelector": {}, "excludeNamespaces": ["prod"]}, {"dev"}),
        ({"namespaces": ["kube-system", "ebbtide", "own", "prod"]}, {"prod"}),
    ],
)
def test_namespaces(spec, covered):
    schedule = o.schedule(**spec)
    world = World(
        schedule,
        o.schedule("broken", namespace="own", upscale="never", suspend=True),
        o.namespace("dev", labels={"env": "dev"}),
        *map(o.namespace, ["prod", "own", "ebbtide", "kube-system", "kube-public"]),
        operator_namespace="ebbtide",
    )
    assert world.coverage.scope(world.trimmed(schedule).key).namespaces == covered


def test_the_oldest_valid_namespace_schedule_wins():
    broken = o.schedule("a", namespace="shop", upscale="never")
    older, newer = o.schedule("z", namespace="shop"), o.schedule("b", namespace="shop")
    assert World(broken, older, newer).coverage.winner("shop").key.name == "z"


def test_stages_run_in_order_and_in_reverse():
    world = World(GITOPS, ready(web()), o.hpa("shop"), o.kustomization("shop", "apps"))
    assert [world.step(GITOPS, NIGHT) for _ in range(4)] == [
        ["put Kustomization shop/apps to sleep"],
        ["put HorizontalPodAutoscaler shop/web to sleep"],
        ["put Deployment shop/web to sleep"],
        [],
    ]
    assert [world.step(GITOPS, MORNING) for _ in range(5)] == [
        ["wake Deployment shop/web"],
        ["wake HorizontalPodAutoscaler shop/web"],
        ["start the warm-up of Kustomization shop/apps"],
        ["wake Kustomization shop/apps"],
        [],
    ]


def test_a_disabled_hpa_is_left_alone_and_a_newer_policy_stays():
    theirs, edited = o.hpa("shop", "api", policy="Disabled"), o.hpa("shop", policy="Max")
    world = World(OFFICE, web(), o.deployment("shop", "api"), theirs, edited)
    world.settle([OFFICE], NIGHT)
    assert o.marks_of(world[theirs]) == {}
    world.patch(edited, spec={"behavior": {"scaleUp": {"selectPolicy": "Min"}}})
    world.settle([OFFICE], MORNING)
    assert world[theirs]["spec"] == theirs["spec"]
    assert world[edited]["spec"]["behavior"]["scaleUp"]["selectPolicy"] == "Min"


TRACKED = web(annotations={"argocd.argoproj.io/tracking-id": "app:apps/Deployment:shop/web"})
BY_INSTANCE = web(labels={"app.kubernetes.io/instance": "app"})
REMOTE = {"secretRef": {"name": "remote"}}


def with_inventory(entry):
    status = {"inventory": {"entries": [{"id": entry, "v": "v1"}]}}
    return o.kustomization("flux-system", "apps") | {"status": status}


@pytest.mark.parametrize(
    ("source", "workload", "matches"),
    [
        (o.application("argocd", "app", "shop"), web(), True),
        (o.application("argocd", "app", "other"), web(), False),
        (o.application("argocd", "app", "other"), TRACKED, True),
        (o.application("argocd", "app", "other"), BY_INSTANCE, False),
        (o.application("argocd", "app", ""), BY_INSTANCE, True),
        (o.application("elsewhere", "app", "shop"), web(), False),
        (o.application("argocd", "app", "shop", server="https://prod.example"), TRACKED, False),
        (o.kustomization("anywhere", "apps", targetNamespace="shop"), web(), True),
        (o.kustomization("shop", "apps"), web(), True),
        (o.kustomization("shop", "apps", targetNamespace="other"), web(), False),
        (o.kustomization("flux-system", "apps"), web(), False),
        (o.kustomization("flux-system", "apps"), web(labels=FROM_FLUX), True),
        (
            o.kustomization("flux-system", "apps", targetNamespace="prod"),
            web(labels=FROM_FLUX),
            False,
        ),
        (with_inventory("shop_web_apps_Deployment"), web(labels=FROM_FLUX), True),
        (with_inventory("prod_web_apps_Deployment"), web(labels=FROM_FLUX), False),
        (o.helm_release("flux-system", "apps"), web(labels=FROM_FLUX), False),
        (o.helm_release("shop", "apps", kubeConfig=REMOTE), web(), False),
        (o.helm_release("shop", "apps", suspend=True), web(), False),
    ],
)
def test_which_gitops_objects_follow(source, workload, matches):
    schedule = o.schedule(namespaces=["shop", "flux-system"], argoCD={}, fluxCD={})
    world = World(schedule, source, workload)
    world.settle([schedule], NIGHT)
    assert o.marks_of(world[source]).get(o.STATE) == ("down" if matches else None)


@pytest.mark.parametrize(
    ("allowed", "target", "matches"),
    [([], "shop", False), (["flux-system"], "shop", True), (["flux-system"], "prod", False)],
)
def test_a_tenant_reaches_only_what_is_allowed_whatever_its_labels_say(allowed, target, matches):
    schedule = o.schedule(namespace="shop", fluxCD={})
    source = o.kustomization("flux-system", "apps", targetNamespace=target)
    world = World(schedule, source, web(labels=FROM_FLUX), gitops_namespaces=frozenset(allowed))
    world.settle([schedule], NIGHT)
    assert world[source]["spec"].get("suspend", False) == matches


def test_a_tenant_finishes_the_night_of_flux_objects_that_it_could_not_have_suspended():
    own = o.schedule("own", namespace="shop", fluxCD={})
    source = o.kustomization("flux-system", "apps", targetNamespace="shop")
    world = World(GITOPS, source, ready(web()))
    world.settle([GITOPS], NIGHT)
    world.add(own)
    suspended = []
    for when in NIGHT, MORNING, "Tue 21:00":
        world.settle([GITOPS, own], when)
        suspended.append("suspend" in world[source]["spec"])
    assert suspended == [True, False, False]


def test_a_workload_that_was_copied_from_another_namespace_in_its_sleep_wakes():
    theirs = o.schedule("team", namespace="original")
    copy = asleep(3, by="team", **{o.OWNER: "LightsOutNamespaceSchedule/original/team/uid-1"})
    world = World(theirs, OFFICE, copy)
    world.settle([theirs, OFFICE], DAY)
    assert world[copy]["spec"]["replicas"] == 3


@pytest.mark.parametrize("bad", [None, "yesterday", "2099-06-16T08:00:00", stamp("Sun 08:00")])
def test_a_bad_warm_up_stamp_is_rewritten_so_that_it_times_out(bad):
    labels = {o.MANAGED_BY: "office", o.STATE: "warming-up"}
    source = o.kustomization(
        "shop", "apps", suspend=True, labels=labels, annotations={o.WARMING_UP_SINCE: bad}
    )
    world = World(GITOPS, web(), source)
    world.settle([GITOPS], MORNING)
    assert o.marks_of(world[source])[o.WARMING_UP_SINCE] == stamp(MORNING)
    assert world.settle([GITOPS], "Tue 08:09:59") == []
    assert world.settle([GITOPS], "Tue 08:10") == ["wake Kustomization shop/apps"]


def test_a_warm_up_does_not_wait_for_what_something_else_deployed():
    source = o.kustomization("flux-system", "apps", targetNamespace="shop")
    world = World(GITOPS, source, ready(web(labels=FROM_FLUX)), o.deployment("shop", "broken"))
    world.settle([GITOPS], NIGHT)
    world.settle([GITOPS], MORNING)
    assert "suspend" not in world[source]["spec"]


def test_a_downscale_ends_a_warm_up():
    source = o.kustomization("shop", "apps")
    world = World(GITOPS, source, web())
    for when in NIGHT, "Tue 19:59", "Tue 20:00":
        world.settle([GITOPS], when)
    records = {"ebbtide.io/original-value", "ebbtide.io/slept-workloads"}
    assert o.marks_of(world[source]).keys() == {o.MANAGED_BY, o.STATE, o.OWNER, *records}
    assert o.marks_of(world[source])[o.STATE] == "down"


def test_flux_that_is_resumed_at_night_is_suspended_again_only_with_its_workload():
    source = o.kustomization("shop", "apps")
    world = World(GITOPS, source, web())
    world.settle([GITOPS], NIGHT)
    world.patch(source, spec={"suspend": False})
    world.patch(web(), spec={"replicas": 3})
    assert world.settle([GITOPS], NIGHT) == ["start the grace period of Deployment shop/web"]
    assert world.settle([GITOPS], "Mon 22:15") == [
        "put Kustomization shop/apps to sleep",
        "put Deployment shop/web to sleep",
    ]


def test_a_shared_kustomization_stays_suspended_until_its_last_namespace_wakes():
    late = o.schedule("late", namespaces=["lab"], upscale="0 11 * * *", fluxCD={})
    source = o.kustomization("flux-system", "apps")
    workloads = [ready(o.deployment(name, labels=FROM_FLUX)) for name in ("shop", "lab")]
    world = World(GITOPS, late, source, *workloads)
    world.settle([GITOPS, late], NIGHT)
    assert "wake Kustomization flux-system/apps" not in world.settle([GITOPS, late], MORNING)
    assert "wake Kustomization flux-system/apps" in world.settle([GITOPS, late], "Tue 11:00")


NAMESPACES = ["a", "b"]
specs = st.fixed_dictionaries(
    {
        "grace": st.sampled_from(["0s", "15m"]),
        "upscale": st.sampled_from(["0 8 * * *", "0 14 * * *"]),
    },
    optional={
        "argoCD": st.just({}),
        "fluxCD": st.just({}),
        "workloadTypes": st.just(["Deployment"]),
        "excludeLabels": st.just({"matchLabels": {"tier": "a"}}),
    },
)
scopes = st.one_of(
    st.builds(dict, namespace=st.sampled_from(NAMESPACES)),
    st.builds(dict, namespaces=st.lists(st.sampled_from(NAMESPACES), min_size=1, unique=True)),
)
schedules = st.builds(
    lambda name, scope, spec: o.schedule(name, **scope, **spec),
    st.sampled_from("xy"),
    scopes,
    specs,
)
times = st.sampled_from(["Tue 07:00", "Tue 09:00", "Tue 15:00", "Tue 21:00", "Tue 21:20"])


@settings(max_examples=150)
@given(
    changes=st.lists(st.tuples(schedules, st.booleans(), times), max_size=8),
    order=st.randoms(use_true_random=False),
)
def test_any_history_of_schedules_settles_and_ends_with_everything_as_it_was(changes, order):
    things = [o.kustomization("flux-system", "apps", suspend=False)]
    for name in NAMESPACES:
        things += [
            ready(o.deployment(name, labels=FROM_FLUX)),
            o.hpa(name, policy="Min"),
            o.stateful_set(name, labels={"tier": "a"}),
            o.cron_job(name),
            o.application("argocd", name, name),
            o.helm_release(name, "app", suspend=False),
        ]
    world = World(*things, gitops_namespaces=frozenset(["flux-system"]))
    present, known = {}, {}

    for schedule, is_deletion, when in changes:
        key = str(schedule["metadata"].get("namespace")), schedule["metadata"]["name"]
        known[key] = schedule
        if old := present.pop(key, None):
            world.remove(old)
        if not is_deletion:
            world.add(present.setdefault(key, schedule))
        world.settle(order.sample(list(known.values()), len(known)), when)
        for name in NAMESPACES:
            workload, autoscaler = world.trimmed(o.deployment(name)), world.trimmed(o.hpa(name))
            assert workload.replicas == 3 or workload.saved == 3
            assert autoscaler.claim == (workload.claim if workload.is_asleep else None)

    for schedule in present.values():
        world.remove(schedule)
    world.settle(list(known.values()), "Tue 21:00")
    for thing in things:
        assert (world[thing]["spec"], o.marks_of(world[thing])) == (thing["spec"], {})
