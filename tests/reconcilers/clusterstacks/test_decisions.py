"""These tests check names, which releases are kept, and which image an object means."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.clusterstacks.api.hashes import wanted_hash
from ebbtide.reconcilers.clusterstacks.api.names import VERSION, ReleaseName, node_image_name
from ebbtide.reconcilers.clusterstacks.api.objects import CachedRelease
from ebbtide.reconcilers.clusterstacks.api.provider_models import CreateOpts
from ebbtide.reconcilers.clusterstacks.api.stack_models import (
    RELEASES,
    ClusterStackRelease,
    ClusterStackSpec,
)
from ebbtide.reconcilers.clusterstacks.api.status import CapiReadyStatus
from ebbtide.reconcilers.clusterstacks.images import properties
from ebbtide.reconcilers.clusterstacks.releases import retention
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.watchers.resources import Key

FAMILY = "openstack-scs-1-30"
MARKER = Marker("test", "OpenStackNodeImageRelease", "a", "main", "uid")


def named(*versions):
    return [ReleaseName.parse(f"{FAMILY}-{version}") for version in versions]


def stored(**states):
    """Return cached releases in these states, created in the order given."""
    found = {}
    for age, (version, state) in enumerate(states.items()):
        (name,) = named(version.replace("_", "-"))
        created = (datetime(2027, 1, 1, tzinfo=UTC) + timedelta(hours=age)).isoformat()
        metadata = {"name": str(name), "namespace": "a", "uid": "u", "resourceVersion": "1"}
        ready = {"type": "Ready", "status": str(state == "ready"), "lastTransitionTime": created}
        resources = [] if state == "new" else [{"kind": "ClusterClass", "status": "synced"}]
        raw = {
            "apiVersion": RELEASES.api_version,
            "kind": RELEASES.kind,
            "metadata": metadata | {"generation": 1, "creationTimestamp": created},
            "status": {"conditions": [ready], "resources": resources},
        }
        found[name] = CachedRelease.from_json(ClusterStackRelease, raw)
    return found


@pytest.mark.parametrize(
    "tag",
    ["openstack-scs-v5", "openstack-csp-helper-v0.3.0", "openstack-scs-1-29-v2-test", "v1", ""],
)
def test_a_foreign_tag_is_no_release(tag):
    assert ReleaseName.parse(tag) is None


@given(st.from_regex(VERSION, fullmatch=True).filter(lambda version: len(version) < 64))
def test_both_forms_name_the_same_release(version):
    (release,) = named(version)
    assert release.version == version
    assert ReleaseName.parse(str(release)) == ReleaseName.parse(release.dotted) == release
    assert len(str(release).split("-")) in (5, 7)


def test_an_images_object_has_the_name_that_the_provider_gave_it():
    name = node_image_name("openstack-ferrol-1-27", "ubuntu-capi-image-v1.27.8", "v2")
    assert name == "openstack-ferrol-1-27-ubuntu-capi-image-v1.27.8-v2"
    assert node_image_name(FAMILY, "node", "v0-sha.abc1234").endswith("-node-v0-sha-abc1234")


@given(st.text(min_size=1, max_size=255))
def test_any_image_gets_a_valid_name_of_its_own(image):
    name = node_image_name(FAMILY, image, "v1")
    assert len(name) <= 253
    assert all(re.fullmatch("[a-z0-9]([-a-z0-9]*[a-z0-9])?", part) for part in name.split("."))
    assert name != node_image_name(FAMILY, image + "_", "v1")


@pytest.mark.parametrize(
    ("channel", "published", "expected"),
    [
        ("stable", ["v9", "v10", "v11-alpha.1"], ["v10"]),
        ("custom", ["v9", "v1-alpha.9", "v1-alpha.10"], ["v1-alpha.10"]),
        ("custom", ["v2-alpha.1", "v1-alpha.5", "v1-beta.1"], ["v2-alpha.1", "v1-beta.1"]),
        ("custom", ["v0-sha.1234567", "v0-sha.abcdefa"], []),
    ],
)
def test_a_subscription_takes_the_newest_of_each_channel(channel, published, expected):
    fields = {"provider": "openstack", "name": "scs", "kubernetesVersion": "1.30"}
    spec = ClusterStackSpec(**fields, channel=channel, noProvider=True)
    others = [ReleaseName.parse("openstack-scs-1-31-v99"), ReleaseName.parse("docker-scs-1-30-v99")]
    assert retention.subscribed(spec, named(*published) + others) == set(named(*expected))


@pytest.mark.parametrize(
    ("states", "kept"),
    [
        ({"v10": "ready", "v9": "ready", "v11": "new"}, ["v10"]),
        ({"v1": "ready", "v2": "broken"}, ["v1", "v2"]),
        ({"v1": "broken", "v2": "broken", "v3": "new"}, ["v2"]),
        ({"v0_sha_fff": "ready", "v0_sha_aaa": "ready"}, ["v0-sha.aaa"]),
        ({"v1": "new"}, []),
    ],
)
def test_the_newest_release_that_works_or_has_worked_is_kept(states, kept):
    assert retention.worth_keeping(stored(**states), []) == set(named(*kept))


def image(id_, owner="ours", status="active", **fields):
    return {"id": id_, "owner": owner, "status": status, "tags": ["t"], **fields}


@pytest.mark.parametrize(
    ("images", "remembered", "expected"),
    [
        ([image("a", "theirs"), image("b")], "a", "b"),
        ([image("a", "theirs")], "", "a"),
        ([image("a", "theirs", "queued"), image("b", "theirs", os_hidden=True)], "", ""),
        ([image("a"), image("b")], "", "ab"),
        ([image("a"), image("b")], "b", "b"),
        ([image("a"), image("b", **MARKER._replace(uid="restored").tags())], "", "b"),
        ([image("a", tags=[])], "", ""),
        ([image("a", tags=[], **MARKER.tags())], "", "a"),
    ],
)
def test_which_image_is_meant(images, remembered, expected):
    options = CreateOpts(name="node", tags=["t"])
    found = properties.candidates(
        images, options, project="ours", marker=MARKER, remembered=remembered
    )
    assert "".join(each["id"] for each in found) == expected


@pytest.mark.parametrize(
    ("properties", "words"),
    [
        ({"os_hash_value": "a" * 64}, "os_hash_algo must be one of"),
        ({"os_hash_algo": "sha512", "os_hash_value": "a" * 64}, "128 hexadecimal digits"),
        ({"checksum": "z" * 32}, "32 hexadecimal digits"),
    ],
)
def test_a_hash_that_could_never_match_is_refused(properties, words):
    with pytest.raises(ValueError, match=words):
        wanted_hash(CreateOpts(name="node", properties=properties))


def test_what_is_stored_on_an_image_stays_readable():
    image = {"ebbtide.io/import-e4f269b05774": "3 2027-01-04T08:00:00Z 0123456789abcdef"}
    attempts = properties.read_attempts(image, Key("a", "main"))
    assert (attempts.tries, attempts.request) == (3, "0123456789abcdef")
    assert properties.attempts_record(Key("a", "main"), attempts) == image
    assert properties.latest_attempt(image) == datetime(2027, 1, 4, 8, tzinfo=UTC)
    assert properties.read_attempts(image, Key("a", "other")).tries == 0
    assert properties.source("https://me:pw@example.com/a?b") == {
        "ebbtide.io/source-url": "https://example.com/a",
        "ebbtide.io/source": "ddd363bc2918db25",
    }


def test_ready_and_severity_follow_the_conditions_except_while_holding_off():
    status, now = CapiReadyStatus(), datetime(2027, 1, 1, tzinfo=UTC)

    def after(*update):
        status.set_conditions([ConditionUpdate(*update, "")], generation=1, now=now)
        return status.ready, status.conditions[0].severity

    assert after("Ready", False, "ProcessOngoing") == (False, "Info")
    assert after("Ready", False, "HashMismatch") == (False, "Error")
    assert after("Ready", True, "Ready") == (True, "")
    assert after("HoldingOff", True, "HoldingOff") == (True, "")
