"""These tests cover the reading of a tenant's clouds.yaml, and of OpenStack's errors."""

import codecs

import pytest
import trustme

from ebbtide.reconcilers.clients import hosts
from ebbtide.reconcilers.clients.openstack import errors
from ebbtide.reconcilers.clients.openstack.errors import BadLogin
from ebbtide.reconcilers.clients.openstack.logins import read

HORIZON = """\
# The comments that Horizon puts at the top.
clouds:
  openstack:
    auth:
      auth_url: https://keystone.example.invalid:5000
      username: "ada"
      password: 0123
      project_id: 1f2e3d
      project_name: "shop"
      user_domain_name: "Default"
    region_name: "RegionOne"
    interface: "public"
    identity_api_version: 3
"""


def login(text=HORIZON, **more):
    return read({"clouds.yaml": text if isinstance(text, bytes) else text.encode(), **more})


def test_horizons_file_works():
    found = login()
    assert (found.auth_url, found.region) == (
        "https://keystone.example.invalid:5000/v3",
        "RegionOne",
    )
    assert dict(found.auth)["password"] == "0123"
    assert "0123" not in repr(found)


@pytest.mark.parametrize(
    "saved",
    [
        HORIZON.replace("\n", "\r\n"),
        codecs.BOM_UTF8 + HORIZON.encode(),
        HORIZON.encode("utf-16"),
        f"---\n{HORIZON}---\n",
        HORIZON + "    cacert: /home/ada/ca.pem\n",
        HORIZON.replace('region_name: "RegionOne"', "regions: [RegionOne]"),
    ],
    ids=["CRLF", "BOM", "UTF-16", "empty documents", "a path", "regions"],
)
def test_it_reads_the_same_however_it_was_saved(saved):
    assert login(saved, cloudName=b"openstack\n") == login()


@pytest.mark.parametrize(
    "key",
    ["vendor_hook", "profile", "cloud", "cert", "key", "compute_endpoint_override", "api_timeout"],
)
def test_any_other_key_is_refused_by_name(key):
    with pytest.raises(BadLogin, match=f"may not have {key}:"):
        login(f"{HORIZON}    {key}: x\n")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HORIZON + "cache: {path: /tmp}\n", "may not have cache"),
        (HORIZON + "    auth_type: v3oidcpassword\n", "auth_type must be one of"),
        (HORIZON.replace("password", "token"), "may not have token"),
        (HORIZON.replace("      password: 0123\n", ""), "Horizon leaves it out"),
        (HORIZON.replace(":5000", "/{auth[password]}"), "plain http or https URL"),
        (HORIZON.replace("https://", "file://"), "plain http or https URL"),
        (HORIZON + "  other: {}\n", "one of the clouds in clouds.yaml: openstack, other"),
        (HORIZON.replace("0123", "!hunter2"), "^clouds.yaml: line 7 is not valid YAML$"),
        (HORIZON.replace("user_domain", "project_domain"), "no auth.user_domain_name"),
        ("", "needs the key clouds.yaml"),
        ("#" * 70_000, "larger than 64 KiB"),
    ],
    ids=lambda value: value[-16:],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(BadLogin, match=said):
        login(text)


def test_an_application_credential_loses_its_scope():
    added = "application_credential_id: a\n      application_credential_secret"
    auth = dict(login(HORIZON.replace("password", added)).auth)
    assert not [key for key in auth if key.startswith("project")]


def test_the_ca_comes_from_the_secret():
    pem = trustme.CA().cert_pem.bytes()
    assert login(cacert=pem).cacert == pem.decode().strip()
    with pytest.raises(BadLogin, match="cacert must hold certificates"):
        login(cacert=b"/etc/ssl/ca.pem")


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("169.254.0.1", True),
        ("::ffff:169.254.0.1", True),
        ("fe80::1%eth0", True),
        ("10.0.0.1", False),
    ],
)
def test_link_local_addresses_are_told_apart(address, expected):
    assert hosts.is_metadata(address) is expected


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (
            403,
            {"forbidden": {"code": 403, "message": "Quota exceeded for cores"}},
            errors.OverQuota,
        ),
        (409, {"NeutronError": {"message": "Quota exceeded for resources"}}, errors.OverQuota),
        (413, {"overLimit": {"code": 413, "message": "VolumeLimitExceeded"}}, errors.OverQuota),
        (403, {"forbidden": {"code": 403, "message": "It is over a limit for"}}, errors.OverQuota),
        (403, {"faultstring": "Quota has been met for resources: Pool"}, errors.OverQuota),
        (403, {"forbidden": {"code": 403, "message": "Policy does not allow it"}}, errors.Refused),
        (409, {"faultstring": "Load Balancer is immutable"}, errors.Conflict),
        (501, {"faultstring": "The provider lacks it"}, errors.Refused),
        (502, None, errors.Unavailable),
    ],
)
def test_errors_are_told_by_their_words_and_not_their_code(status, body, kind):
    assert type(errors.from_reply("service", status, body)) is kind


def test_a_cloud_cannot_ask_for_an_endless_pause():
    assert errors.from_reply("compute", 429, None, retry_after=1e9).retry_after == 120


def test_user_data_that_nova_quotes_is_cut_off():
    message = "Invalid input for field/attribute user_data. Value: c2VjcmV0. 'c2VjcmV0' is too long"
    error = errors.from_reply("compute", 400, {"badRequest": {"code": 400, "message": message}})
    assert str(error) == "compute answered 400: Invalid input for field/attribute user_data."
