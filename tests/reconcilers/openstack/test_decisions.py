"""These tests cover the decisions that need no cloud."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.openstack.api.instance_set import InstanceSetSpec, InstanceSetStatus
from ebbtide.reconcilers.openstack.api.port import PortConfig
from ebbtide.reconcilers.openstack.kinds.instance_set import server_bodies
from ebbtide.reconcilers.openstack.kinds.instance_set.power_states import OwnStep, next_action
from ebbtide.reconcilers.openstack.kinds.instance_set.shelving import disk_at_risk
from ebbtide.reconcilers.openstack.kinds.load_balancer import members
from ebbtide.reconcilers.openstack.resources.base import covers
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.markers import MarkerLine, owner_of, slot_of
from ebbtide.reconcilers.power.drivers.nova import ServerAction
from tests.support.openstack.team import NETWORK, SMALL, named

#: Nova's state machine: the states that each action is allowed in, and where it leads.
NOVA = {
    ServerAction.START: (["SHUTOFF"], "ACTIVE"),
    ServerAction.STOP: (["ACTIVE"], "SHUTOFF"),
    ServerAction.PAUSE: (["ACTIVE"], "PAUSED"),
    ServerAction.UNPAUSE: (["PAUSED"], "ACTIVE"),
    ServerAction.RESUME: (["SUSPENDED"], "ACTIVE"),
    ServerAction.SHELVE: (["ACTIVE", "SHUTOFF", "PAUSED", "SUSPENDED"], "SHELVED_OFFLOADED"),
    ServerAction.UNSHELVE: (["SHELVED", "SHELVED_OFFLOADED"], "ACTIVE"),
}
STATES = st.sampled_from(["ACTIVE", "SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED_OFFLOADED"])
WANTED = st.sampled_from([None, "active", "shutoff", "paused", "shelved_offloaded"])


def settle(status, is_marked_asleep, **due):
    for _ in range(5):
        match next_action(status, is_marked_asleep=is_marked_asleep, **due):
            case None:
                return status, is_marked_asleep
            case OwnStep.MARK | OwnStep.UNMARK as action:
                assert not status.startswith("SHELVED")
                is_marked_asleep = action is OwnStep.MARK
            case action:
                assert status in NOVA[action][0]
                status = NOVA[action][1]
    raise AssertionError("it never settles")


@given(STATES, WANTED, st.sampled_from(["Stop", "Shelve"]))
def test_a_night_runs_nothing_and_changes_nothing(status, wanted, sleep):
    evening = settle(status, False, wanted=wanted, sleep=None)
    assert evening == (wanted.upper() if wanted else status, False)
    night = settle(*evening, wanted=wanted, sleep=sleep)
    assert night[0] != "ACTIVE"
    assert settle(*night, wanted=wanted, sleep=None) == evening


def test_a_server_that_is_started_at_night_goes_back_to_sleep():
    assert settle("ACTIVE", True, wanted=None, sleep="Stop") == ("SHUTOFF", True)


def spec_of(*entries, **shared):
    return InstanceSetSpec.model_validate(
        {"sharedConfig": SMALL | shared, "instanceConfig": list(entries)}
    )


def serving(wanted, seen, present, leaving=""):
    status = InstanceSetStatus(
        leaving=list(leaving),
        instances=[
            {"name": name, "address": name.upper(), "state": state} for name, state in seen.items()
        ],
    )
    source = (
        None if wanted is None else SimpleNamespace(spec=spec_of(*named(*wanted)), status=status)
    )
    had = [
        {"name": f"set/{name}", "address": name.upper(), "protocol_port": 80} for name in present
    ]
    return "".join(m["address"] for m in members.of_set("set", source, {"protocol_port": 80}, had))


@pytest.mark.parametrize(
    ("wanted", "seen", "present", "expected"),
    [
        ("abc", {"a": "ACTIVE", "b": "ACTIVE", "c": "BUILD"}, "ab", "AB"),
        ("abc", dict.fromkeys("abc", "ACTIVE"), "ab", "ABC"),
        ("ac", dict.fromkeys("abc", "ACTIVE"), "abc", "AC"),
        ("ab", dict.fromkeys("ab", "SHELVED_OFFLOADED"), "", "AB"),
        ("ab", {"a": "ERROR"}, "ab", "AB"),
        ("xy", {"x": "BUILD"}, "ab", "AB"),
        ("", {}, "ab", "AB"),
        (None, {}, "ab", "AB"),
    ],
)
def test_a_pool_follows_its_set_and_is_never_emptied(wanted, seen, present, expected):
    assert serving(wanted, seen, present) == expected


def test_a_renamed_instance_serves_until_its_server_is_deleted():
    assert serving("ax", dict.fromkeys("ab", "ACTIVE"), "ab") == "AB"
    assert serving("ax", {"a": "ACTIVE", "x": None}, "ab", leaving="b") == "AB"
    assert serving("ax", {"a": "ACTIVE", "x": "BUILD"}, "ab") == "A"


BLANK = {"sourceType": "blank", "destinationType": "local"}


@pytest.mark.parametrize(
    ("flavor", "device", "expected"),
    [
        ({"disk": 10, "ephemeral": 0, "swap": 512}, None, None),
        ({"ephemeral": 0, "swap": 512}, BLANK | {"guestFormat": "swap"}, None),
        ({"ephemeral": 0}, {"sourceType": "blank", "volumeSize": 1}, None),
        ({"ephemeral": 0}, {"image": {"name": "root"}, "destinationType": "local"}, None),
        ({"ephemeral": 5}, None, "an ephemeral disk of 5 GiB"),
        ({"ephemeral": 0}, BLANK, "a blank local device"),
    ],
)
def test_shelving_erases_local_disks_but_for_the_root_and_swap(flavor, device, expected):
    (config,) = spec_of({"name": "a"}, blockDevices=device and [device]).instances()
    assert disk_at_risk(config, {"flavor": flavor}) == expected


@pytest.mark.parametrize(
    ("wanted", "actual", "expected"),
    [
        ([], None, True),
        (False, None, False),
        (0, 0, True),
        (None, 0, False),
        (["a", "b"], ["b", "a"], True),
        (["a"], ["a", "b"], False),
        ([{"s": 1}, {"s": 1, "ip": 2}], [{"s": 1, "ip": 2}, {"s": 1, "ip": 3}], True),
        ([{"s": 1}, {"s": 1}], [{"s": 1, "ip": 2}], False),
    ],
)
def test_what_the_cloud_fills_in_is_no_difference(wanted, actual, expected):
    assert covers(wanted, actual) is expected


def test_a_dns_name_is_asked_for_as_neutron_stores_it():
    assert PortConfig.model_validate({"dnsName": "Web"}).dns_name == "web"


def test_a_volume_that_is_attached_to_no_server_is_in_use_all_the_same():
    volume = {"attachments": [{"server_id": None, "attachment_id": "7"}]}
    assert VOLUME.users(volume) == ["of the attachment 7"]


def test_an_entry_replaces_the_shared_value_whole():
    (merged,) = spec_of(
        {"name": "a", "flavorId": "7", "tags": []}, tags=["x"], keyPair="k"
    ).instances()
    assert (merged.flavor_name, merged.flavor_id, merged.tags, merged.key_pair) == (
        None,
        "7",
        [],
        "k",
    )


def test_markers_keys_and_shapes_stay_as_released():
    """If one changed, an upgrade would lose its servers, or ask to replace them."""
    mark = MarkerLine(
        owner_of(Marker("prod", "InstanceSet", "shop", "pg", "")), "uid", slot_of("server", "a")
    )
    assert str(mark) == "[ebbtide.io:1 49cb1ae397bb77be uid 36833d8442c5]"
    assert MarkerLine.read(f"Our database {mark}") == mark
    device = {"image": {"nameRegex": "^U"}, "volumeSize": 10}
    volumes = [{"size": 1}, {"size": 1, "name": "0"}]
    (config,) = spec_of(
        {"name": "a"},
        blockDevices=[device],
        secondaryPortConfig=[NETWORK],
        dataVolumesConfig=volumes,
    ).instances()
    assert [*config.ports(), *config.volumes()] == [
        "a/port/0",
        "a/secondary/0",
        "a/volume/0",
        "a/volume/=0",
    ]
    assert server_bodies.wanted(config)["metadata"] == {
        "ebbtide.io:shape": "blockDevices=6d0213 imageName=ba5483"
    }
