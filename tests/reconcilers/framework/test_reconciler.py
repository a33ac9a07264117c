"""The object reconciler, with a small kind of its own on an informer that has no server."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from pydantic import Field, ValidationError

from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.api.metadata import ADOPT, APPROVE, PAUSED
from ebbtide.reconcilers.framework.api.models import CustomResource, EditableStatusModel, Model
from ebbtide.reconcilers.framework.api.objects import CachedObject, is_edit
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.framework.reconcile import consent
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled, Transient, worst
from ebbtide.reconcilers.framework.reconcile.reconciler import FINALIZER, ObjectReconciler
from ebbtide.reconcilers.framework.reconcile.retries import RetryState
from ebbtide.reconcilers.framework.runtime.controller import Requeue, RetryableError
from ebbtide.reconcilers.framework.runtime.errors import AuthError, PermanentError, TransientError
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.errors import Conflict
from ebbtide.watchers.resources import Key, Resource
from ebbtide.watchers.store import Store
from tests.support.clock import at

NOW = at("Mon 12:00")
KEY = Key("team", "lamp")


class LampSpec(Model):
    watts: int


class Bulb(EditableStatusModel):
    serial: str | None = None
    maker: str | None = None


class LampStatus(Status):
    bulb: Bulb = Field(default_factory=Bulb)
    colour: str | None = None
    hours: int | None = None


class Lamp(CustomResource):
    resource = Resource("example.test", "v1", "lamps", "Lamp")
    spec: LampSpec
    status: LampStatus = Field(default_factory=LampStatus)


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    both = old | {name: merged(old.get(name), value) for name, value in patch.items()}
    return {name: value for name, value in both.items() if value is not None}


class Lamps:
    """Stands in for the informer, and applies each merge patch to the one object that it has."""

    resource = Lamp.resource

    def __init__(self, **patch):
        self.store, self.patches = Store(), []
        identity = {"uid": "u", "resourceVersion": "1", "generation": 1}
        metadata = KEY._asdict() | identity | {"creationTimestamp": NOW.isoformat()}
        self.raw = {"apiVersion": "example.test/v1", "kind": "Lamp", "metadata": metadata}
        self.edit(merged({"spec": {"watts": 40}}, patch))

    def edit(self, patch):
        self.raw = merged(self.raw, patch)
        self.obj = CachedObject.from_json(Lamp, self.raw)
        self.store.put(self.obj)

    async def patch(self, obj, patch, subresource=""):
        self.patches.append(patch)
        self.edit(patch)

    @property
    def conditions(self):
        return {c.type: (c.status, c.reason) for c in self.obj.status.conditions}


class LampReconciler(ObjectReconciler):
    finalizer = FINALIZER

    def __init__(self, lamps, work, **options):
        self.events, self._work = [], work
        events = SimpleNamespace(emit=lambda _, event, **__: self.events.append(event.reason))
        super().__init__(SimpleNamespace(clock=lambda: NOW, events=events), lamps, **options)

    async def apply(self, ctx):
        watts = ctx.spec.watts
        await ctx.add_finalizer()
        self._work(ctx)
        return f"It shines with {watts} W."

    async def cleanup(self, ctx):
        self._work(ctx)


async def reconcile(lamps, work=lambda _: None, **options):
    return await LampReconciler(lamps, work, **options).reconcile(KEY)


def raising(error):
    def work(ctx):
        raise error

    return work


async def test_a_settled_object_costs_no_write_and_no_event():
    reconciler = LampReconciler(lamps := Lamps(), lambda _: None)
    for _ in range(3):
        assert await reconciler.reconcile(KEY) is None
    assert (lamps.conditions, reconciler.events) == ({"Ready": ("True", "Ready")}, ["Ready"])
    assert (len(lamps.patches), lamps.obj.status.observed_generation) == (2, 1)


@pytest.mark.parametrize(
    ("error", "type_", "reason", "requeue"),
    [
        (Progressing("Warming", "", after=3), "Reconciling", "Warming", Requeue(after=3)),
        (Stalled("NoBulb", ""), "Stalled", "NoBulb", Requeue(is_stalled=True)),
        (PermanentError("no"), "Stalled", "CloudRefused", Requeue(after=20, is_stalled=True)),
        (AuthError("who?"), "Stalled", "InvalidCredentials", Requeue(is_stalled=True)),
    ],
)
async def test_an_outcome_becomes_conditions(error, type_, reason, requeue):
    assert await reconcile(lamps := Lamps(), raising(error)) == requeue
    assert lamps.conditions == {"Ready": ("False", reason), type_: ("True", reason)}


@pytest.mark.parametrize("was_ready", [True, False])
async def test_a_transient_error_is_retried_and_leaves_a_ready_object_ready(was_ready):
    lamps = Lamps()
    if was_ready:
        await reconcile(lamps)
    with pytest.raises(RetryableError):
        await reconcile(lamps, raising(TransientError("later")))
    expected = ("True", "Ready") if was_ready else ("False", "CloudUnavailable")
    assert lamps.conditions["Ready"] == expected


@pytest.mark.parametrize("was_ready", [True, False])
async def test_a_timeout_shows_beside_what_is_known_until_a_reconcile_ends(was_ready):
    reconciler = LampReconciler(lamps := Lamps(), lambda _: None)
    expected = {"Ready": ("False", "DeadlineExceeded"), "Reconciling": ("True", "DeadlineExceeded")}
    if was_ready:
        await reconciler.reconcile(KEY)
        expected = lamps.conditions
    writes = len(lamps.patches)
    for _ in range(2):
        await reconciler.report_timeout(lamps.obj, 120)
    assert lamps.conditions == expected | {"TimedOut": ("True", "DeadlineExceeded")}
    assert (len(lamps.patches), reconciler.events[-1]) == (writes + 1, "DeadlineExceeded")
    await reconciler.reconcile(KEY)
    assert lamps.conditions == {"Ready": ("True", "Ready")}


async def test_an_unexpected_error_is_reported_without_its_text_and_raised():
    with pytest.raises(KeyError):
        await reconcile(lamps := Lamps(), raising(KeyError("hunter2")))
    assert lamps.conditions["Stalled"] == ("True", "InternalError")
    assert "hunter2" not in str(lamps.raw)


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ({"spec": {"watts": "many"}}, "InvalidSpec"),
        ({"metadata": {"annotations": {PAUSED: "True"}}}, "Paused"),
    ],
)
async def test_an_invalid_or_paused_object_is_only_reported(patch, reason):
    await reconcile(lamps := Lamps(**patch), raising(AssertionError()))
    assert (lamps.conditions["Stalled"], lamps.obj.finalizers) == (("True", reason), ())


async def test_the_finalizer_goes_only_when_cleanup_returns():
    await reconcile(lamps := Lamps())
    lamps.edit({"metadata": {"deletionTimestamp": NOW.isoformat()}})
    await reconcile(lamps, raising(Progressing("Cooling", "")))
    assert lamps.obj.finalizers == (FINALIZER,)
    await reconcile(lamps)
    assert lamps.patches[-1] == {"metadata": {"finalizers": []}}
    assert await reconcile(lamps, raising(AssertionError())) is None


async def test_the_worst_deferred_outcome_is_reported_at_the_earliest_requeue():
    def work(ctx):
        for outcome in Progressing("Warming", "", after=1), Stalled("NoBulb", "", after=9):
            with ctx.continue_on_error():
                raise outcome

    assert await reconcile(lamps := Lamps(), work, resync_period=60) == Requeue(
        after=1, is_stalled=True
    )
    assert lamps.conditions["Ready"] == ("False", "NoBulb")


def test_errors_rank_by_who_has_to_act():
    errors = [Progressing("", ""), Transient("", ""), Stalled("", ""), KeyError()]
    for count in range(1, 5):
        assert worst(errors[:count]) is worst(reversed(errors[:count])) is errors[count - 1]
    assert worst([errors[2], Stalled("", "")]) is errors[2]


async def test_assignments_to_the_status_are_checked_and_never_reach_the_cache():
    lamps = Lamps(status={"colour": "red", "bulb": {"maker": "a"}})
    before = lamps.obj.status

    def work(ctx):
        ctx.status.colour = None
        ctx.status.hours = 7
        ctx.status.bulb.serial = "b1"
        assert ctx.status.colour is None
        ctx.set_condition(ConditionUpdate("Lit", True, "Lit", ""))
        with pytest.raises(ValidationError):
            ctx.status.hours = "many"

    await reconcile(lamps, work)
    assert before.to_json() == {"colour": "red", "bulb": {"maker": "a"}}
    stored = lamps.raw["status"]
    assert (stored.get("colour"), stored["hours"]) == (None, 7)
    assert stored["bulb"] == {"maker": "a", "serial": "b1"}
    await reconcile(lamps, raising(Stalled("NoBulb", "")))
    assert lamps.conditions["Lit"] == ("True", "Lit")


async def test_an_edit_during_the_reconcile_voids_its_status():
    lamps = Lamps()
    with pytest.raises(Conflict):
        await reconcile(lamps, lambda _: lamps.edit({"metadata": {"generation": 2}}))
    assert lamps.conditions == {}


async def test_beside_a_live_predecessor_only_holding_off_is_added():
    theirs = {"type": "Ready", "status": "True", "reason": "Theirs", "message": ""}
    lamps = Lamps(status={"conditions": [theirs | {"lastTransitionTime": NOW.isoformat()}]})
    lease = SimpleNamespace(remaining=lambda: 12)
    predecessor = SimpleNamespace(live_lease=lambda: lease, explain=lambda _: "It is running.")
    for _ in range(2):
        assert await reconcile(lamps, predecessor=predecessor) == Requeue(after=12)
    assert lamps.conditions == {"Ready": ("True", "Theirs"), "HoldingOff": ("True", "HoldingOff")}
    assert len(lamps.patches) == 1


@pytest.mark.parametrize(
    ("patch", "expected"),
    [
        ({"status": {"hours": 1}}, False),
        ({"metadata": {"annotations": {"example.test/note": "x"}}}, False),
        ({"metadata": {"annotations": {APPROVE: "c1"}}}, True),
        ({"metadata": {"labels": {"team": "a"}}}, True),
        ({"spec": {"watts": 60}}, True),
    ],
)
def test_only_an_edit_starts_a_reconcile(patch, expected):
    assert is_edit(Lamps().obj, Lamps(**patch).obj) is expected


def test_an_approval_allows_one_step_of_one_object():
    with pytest.raises(consent.ApprovalRequired) as held:
        consent.require_approval(Lamps().obj, ("smash", 1), "It would break.")
    approval = {"annotations": {APPROVE: f"other, {held.value.message.rpartition('=')[2]}"}}
    consent.require_approval(Lamps(metadata=approval).obj, ("smash", 1), "")
    assert not consent.is_approved(Lamps(metadata=approval).obj, ("smash", 2))
    assert not consent.is_approved(Lamps(metadata=approval | {"uid": "v"}).obj, ("smash", 1))


@pytest.mark.parametrize(
    ("adopt", "was_ours", "reason"),
    [("false", False, "AdoptionRequired"), ("true", True, "AdoptedElsewhere")],
)
def test_adoption_needs_the_annotation_and_never_takes_back(adopt, was_ours, reason):
    obj = Lamps(metadata={"annotations": {ADOPT: adopt}}).obj
    with pytest.raises(Stalled) as refusal:
        consent.require_adoption(obj, "The bulb", was_ours=was_ours)
    assert refusal.value.reason == reason


def test_each_try_of_a_request_waits_longer_and_another_request_starts_afresh():
    backoff, state, waits = Backoff(10, 30), RetryState("a"), []
    for _ in range(4):
        waits.append(state.seconds_left(backoff, NOW))
        state = state.for_request("a").tried(NOW)
    assert waits == [0, 10, 20, 30]
    assert state.seconds_left(backoff, NOW + timedelta(seconds=45)) == 0
    assert state.for_request("b").due_at(backoff, NOW) == NOW
