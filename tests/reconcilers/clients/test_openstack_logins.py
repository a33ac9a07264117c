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


@pytest.fixture
def no_requests(monkeypatch):
    monkeypatch.setattr("requests.Session.send", lambda *_, **__: pytest.fail("It sent a request."))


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
    ["vendor_hook", "vendor-hook", "cert", "key", "compute_endpoint_override", "metrics", "token"],
)
@pytest.mark.parametrize("place", ["KEY: x", "regions: [{name: RegionOne, values: {KEY: x}}]"])
def test_any_other_key_is_refused_by_name(key, place):
    with pytest.raises(BadLogin, match=f"may not have {key}:"):
        login(f"{HORIZON}    {place.replace('KEY', key)}\n")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HORIZON + "metrics: {statsd: {host: x}}\n", "may not have metrics"),
        (HORIZON + "    profile: https://cloud.example.invalid\n", "one that openstacksdk ships"),
        (HORIZON + "    cloud: //cloud.example.invalid\n", "one that openstacksdk ships"),
        (HORIZON + "    profile: vexxhost\n", "is kept at https://vexxhost.com, which is not"),
        (HORIZON + "    profile: internap\n", "no longer exists"),
        (HORIZON + "    compute_interface: internal\n", "one interface for all"),
        (HORIZON + "    image_region_name: Two\n", "one region for all"),
        (HORIZON.replace('region_name: "RegionOne"', "regions: [{}]"), "regions must be a list"),
        (HORIZON + "    insecure: yes\n", "true or false"),
        (HORIZON.replace("RegionOne", "{auth[password]}"), "without braces"),
        (HORIZON.replace('"public"', "[public]"), "a single value"),
        (HORIZON.replace(":5000", ":5000/v2.0/"), "ends in v2.0, but only version 3"),
        (
            HORIZON.replace("version: 3", "version: 2").replace("user_domain", "project_domain"),
            "identity_api_version is 2",
        ),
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
@pytest.mark.usefixtures("no_requests")
def test_a_mistake_is_named(text, said):
    with pytest.raises(BadLogin, match=said):
        login(text)


def test_the_object_may_choose_a_region_that_the_file_does_not_list():
    secret = {"clouds.yaml": HORIZON.encode()}
    assert read(secret, region="Two").region == "Two"
    with pytest.raises(BadLogin, match="without braces"):
        read(secret, region="{auth}")


@pytest.mark.parametrize(
    "regions",
    [
        "[Two, RegionOne]",
        "[Two]",
        "RegionOne",
        "[{name: Two, values: {vendor_hook: x, interface: admin}}, RegionOne]",
        "[{values: {}}, {name: RegionOne, values: null, description: Ours}]",
    ],
)
def test_region_name_chooses_the_region_and_the_others_are_not_read(regions):
    text = f"{HORIZON}    regions: {regions}\n"
    assert login(text) == login()
    unnamed = text.replace('"RegionOne"', "[Two, Three]")
    assert read({"clouds.yaml": unnamed.encode()}, region="RegionOne") == login()


def test_the_chosen_region_brings_its_values():
    regions = "    regions: [Two, {name: RegionOne, values: {interface: admin}}]\n"
    assert login(HORIZON + regions).interface == "admin"


def test_ids_log_in_through_version_3_whatever_version_the_file_names():
    text = HORIZON.replace("username", "user_id").replace('user_domain_name: "Default"', "")
    assert login(text.replace("version: 3", "version: 2")) == login(text)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("user_domain_name project_domain_name domain_id", ["name", "name"]),
        ("user_domain_name project_domain_name default_domain_id", ["name", "name"]),
        ("user_domain_name domain_id", ["id", "name"]),
        ("domain_id domain_name", ["name", "name"]),
        ("default_domain_id default_domain_name", ["name", "name"]),
    ],
)
def test_a_shared_domains_id_never_displaces_a_name(given, expected):
    """If keystoneauth has both a domain's ID and its name, it sends only the ID."""
    lines = "\n      ".join(f"{key}: {key.rpartition('_')[2]}" for key in given.split())
    auth = login(HORIZON.replace('user_domain_name: "Default"', lines)).auth
    assert [pair for pair in auth if "domain" in pair[0]] == [
        (f"{whose}_domain_{what}", what)
        for whose, what in zip(("project", "user"), expected, strict=True)
    ]


def test_nothing_comes_from_the_operators_variables_or_files(monkeypatch, tmp_path):
    expected = login()
    (own := tmp_path / "clouds.yaml").write_text(
        "clouds: {openstack: &own {verify: false}, tenant: *own}\npublic-clouds: {elastx: *own}"
    )
    for name in "CONFIG_FILES", "SECURE_FILES", "VENDOR_FILES":
        monkeypatch.setattr(f"openstack.config.loader.{name}", [str(own)])
    for name in "OS_CLIENT_CONFIG_FILE", "OS_CLIENT_SECURE_FILE", "OS_PASSWORD", "OS_REGION_NAME":
        monkeypatch.setenv(name, str(own))
    assert login(HORIZON + "    profile: elastx\n") == expected
    with pytest.raises(BadLogin, match="Horizon leaves it out"):
        login(HORIZON.replace("      password: 0123\n", ""))


def test_an_application_credential_loses_its_scope():
    added = "application_credential_id: a\n      application_credential_secret"
    auth = dict(login(HORIZON.replace("password", added).replace("user_d", "project_d")).auth)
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
