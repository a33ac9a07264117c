"""These tests cover the pure decisions about stacks, attempts, change sets and names."""

import re
from datetime import timedelta
from string import ascii_lowercase, digits

import botocore.session
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.aws.api.status import ApplyAttempt
from ebbtide.reconcilers.aws.cloudformation import attempts, data_loss, decide
from ebbtide.reconcilers.aws.cloudformation.decide import StackAction
from ebbtide.reconcilers.aws.cloudformation.names import name_of, stack_name
from ebbtide.reconcilers.aws.kinds import aurora
from ebbtide.reconcilers.framework.api.markers import Marker, Ownership
from tests.support.clock import at

# The columns give the action for a stack that is up to date, after an edit, after that edit has
# failed, and while its object is being deleted.
TABLE = """
DELETE_COMPLETE                               CREATE     CREATE     REPORT     FINALIZE
REVIEW_IN_PROGRESS                            DISCARD    DISCARD    DISCARD    DELETE
CREATE_IN_PROGRESS                            POLL       POLL       POLL       POLL
CREATE_COMPLETE                               SETTLE     UPDATE     REPORT     DELETE
CREATE_FAILED                                 UPDATE     UPDATE     REPORT     DELETE
ROLLBACK_IN_PROGRESS                          POLL       POLL       POLL       POLL
ROLLBACK_COMPLETE                             DISCARD    DISCARD    REPORT     DELETE
ROLLBACK_FAILED                               DISCARD    DISCARD    DISCARD    DELETE
UPDATE_IN_PROGRESS                            POLL       POLL       POLL       POLL
UPDATE_COMPLETE_CLEANUP_IN_PROGRESS           POLL       POLL       POLL       POLL
UPDATE_COMPLETE                               SETTLE     UPDATE     REPORT     DELETE
UPDATE_FAILED                                 ROLL_BACK  ROLL_BACK  ROLL_BACK  DELETE
UPDATE_ROLLBACK_IN_PROGRESS                   POLL       POLL       POLL       POLL
UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS  POLL       POLL       POLL       POLL
UPDATE_ROLLBACK_COMPLETE                      SETTLE     UPDATE     REPORT     DELETE
UPDATE_ROLLBACK_FAILED        CONTINUE_ROLLBACK CONTINUE_ROLLBACK CONTINUE_ROLLBACK DELETE
DELETE_IN_PROGRESS                            POLL       POLL       POLL       POLL
DELETE_FAILED                                 DISCARD    DISCARD    DISCARD    DELETE
IMPORT_IN_PROGRESS                            POLL       POLL       POLL       POLL
IMPORT_COMPLETE                               SETTLE     UPDATE     REPORT     DELETE
IMPORT_ROLLBACK_IN_PROGRESS                   POLL       POLL       POLL       POLL
IMPORT_ROLLBACK_COMPLETE                      SETTLE     UPDATE     REPORT     DELETE
IMPORT_ROLLBACK_FAILED                        REPORT     REPORT     REPORT     DELETE_WITH_CONSENT
"""
ACTIONS = {status: steps for status, *steps in map(str.split, TABLE.strip().splitlines())}


def test_every_status_that_botocore_knows_is_decided():
    model = botocore.session.get_session().get_service_model("cloudformation")
    assert set(model.shape_for("StackStatus").enum) == decide.STATES.keys() == ACTIONS.keys()
    assert len(ACTIONS) == 23


@pytest.mark.parametrize(("status", "expected"), [*ACTIONS.items(), ("NEW_STATUS", ["POLL"] * 4)])
def test_each_status_has_its_actions(status, expected):
    state = decide.state_of(status)
    live = [
        decide.action_for_apply(state, is_current=is_current, is_due=is_due, had_data=False)
        for is_current, is_due in [(True, True), (False, True), (False, False)]
    ]
    assert [action.name for action in (*live, decide.action_for_cleanup(state))] == expected


@given(st.sampled_from(list(decide.StackState)), st.booleans(), st.booleans())
def test_what_held_data_is_never_deleted_or_made_anew_unasked(state, is_current, is_due):
    action = decide.action_for_apply(state, is_current=is_current, is_due=is_due, had_data=True)
    assert action not in (StackAction.CREATE, StackAction.DELETE)
    assert action is not StackAction.DISCARD or state in decide.NEVER_CREATED


LAST = ApplyAttempt(revision="a", before="old", started=at("Mon 12:00"))
CONFLICT = "Cluster is not available (HandlerErrorCode: ResourceConflict)"


@pytest.mark.parametrize(
    ("last", "now", "cause", "expected"),
    [
        (None, {}, None, "new"),
        ({}, {"before": "old"}, "an earlier failure", "same"),
        ({}, {"before": ""}, None, "same"),
        ({}, {}, "name taken", None),
        ({}, {"revision": "b"}, "name taken", "new"),
        ({}, {"reconcile_at": "x"}, "name taken", "new"),
        ({}, {}, None, "new"),
        ({"refusal": "bad template"}, {"before": "old"}, None, None),
        ({}, {}, "Rate exceeded", "retry"),
        ({}, {}, "HandlerErrorCode: NetworkFailure", "retry"),
        ({}, {"started": at("Mon 12:00:59")}, "Rate exceeded", None),
        ({"failures": 7}, {}, "InsufficientDBInstanceCapacity", "retry"),
        ({"failures": 7}, {"started": at("Mon 12:59")}, "Rate exceeded", None),
        ({"retries_conflicts": True}, {}, CONFLICT, "retry"),
        # An upgrade brings other rules or another template, and neither is a request.
        ({}, {}, CONFLICT, None),
        ({"revision": "a-old"}, {"revision": "a-new"}, "name taken", None),
        ({"revision": "a-old"}, {"revision": "a-new"}, "Rate exceeded", "retry"),
        ({"revision": "a-old"}, {"revision": "a-new", "before": "old"}, None, "new"),
        ({"revision": "a-old"}, {"revision": "a-new", "reconcile_at": "x"}, "name taken", "new"),
        ({"failures": 8}, {}, "Rate exceeded", None),
    ],
)
def test_a_failure_is_tried_again_only_for_a_reason(last, now, cause, expected):
    last = None if last is None else LAST.model_copy(update=last)
    later = {"before": "new", "started": LAST.started + timedelta(hours=1)}
    fresh = LAST.model_copy(update=later | now)
    retry = last and fresh.model_copy(update={"failures": last.failures + 1})
    outcomes = {"new": fresh, "same": last, "retry": retry, None: None}
    assert attempts.due_attempt(last, fresh, cause) == outcomes[expected]


@pytest.mark.parametrize(
    ("type_", "action", "replacement", "expected"),
    [
        ("AWS::RDS::DBCluster", "Modify", "False", []),
        ("AWS::RDS::DBCluster", "Modify", "True", ["replace"]),
        ("AWS::RDS::DBCluster", "Modify", "Conditional", ["perhaps"]),
        ("AWS::RDS::DBCluster", "Dynamic", None, ["perhaps"]),
        ("AWS::New::Thing", "Remove", None, ["remove"]),
        ("AWS::New::Thing", "Add", None, []),
        ("AWS::S3::BucketPolicy", "Remove", None, []),
        ("AWS::IAM::Role", "Modify", "True", []),
    ],
)
def test_a_change_set_is_judged_by_what_may_hold_data(type_, action, replacement, expected):
    change = {
        "LogicalResourceId": "X",
        "ResourceType": type_,
        "Action": action,
        "Replacement": replacement,
    }
    change_set = {"Changes": [{"ResourceChange": change}]}
    for is_guarded in False, True:
        losses = data_loss.losses(change_set, data_loss.may_hold_data, is_guarded=is_guarded)
        assert [loss.split()[0] for loss in losses] == (
            [] if is_guarded and expected == ["perhaps"] else expected
        )


LABELS = (
    st.text(f"-{ascii_lowercase}{digits}", min_size=1, max_size=63)
    .map(lambda text: text.strip("-"))
    .filter(bool)
)
NAMES = st.lists(LABELS, min_size=1, max_size=3).map(".".join)
MARKERS = st.builds(Marker, LABELS, st.just("Postgres"), LABELS, NAMES, st.just("uid"))


@given(MARKERS, st.sampled_from([40, 50, 64, 72, 128]))
def test_names_are_valid_for_every_service(marker, limit):
    for name, most in (name_of(marker, limit), limit), (aurora.cluster_name(marker), 63):
        assert re.fullmatch("ebbtide(-[a-z0-9]+)+", name)
        assert len(name) <= most


def test_names_are_distinct_and_stay_as_released():
    def named(namespace, name):
        return Marker("prod", "Postgres", namespace, name, "")

    pairs = [("a-b", "c"), ("a", "b-c"), ("a", "b.c"), ("a", "x" * 200), ("a", "x" * 201)]
    assert len({stack_name(named(*pair)) for pair in pairs}) == len(pairs)
    assert stack_name(named("shop", "db")) == "ebbtide-prod-postgres-shop-db-0850ce004323"
    assert (
        aurora.cluster_name(named("shop", "db"))
        == "ebbtide-prod-postgres-shop-db-0850ce004323-119b07c8c7cbca6e"
    )


TAGS = {
    "ebbtide.io/marker": "1",
    "ebbtide.io/installation": "prod",
    "ebbtide.io/kind": "Postgres",
    "ebbtide.io/namespace": "shop",
    "ebbtide.io/name": "db",
    "ebbtide.io/uid": "one",
}


@pytest.mark.parametrize(
    ("changed", "claim"),
    [(None, Ownership.OURS), ("uid", Ownership.PREVIOUS_OWNER)]
    + [(key, Ownership.FOREIGN) for key in ("marker", "installation", "kind", "namespace", "name")],
)
def test_a_marker_is_ours_only_in_every_part(changed, claim):
    marker = Marker("prod", "Postgres", "shop", "db", "one")
    assert marker.tags() == TAGS
    assert marker.ownership_of(TAGS | {f"ebbtide.io/{changed}": "2"}) is claim
