"""An allowed clouds.yaml makes the login that openstacksdk makes when it reads the file itself."""

from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from keystoneauth1 import identity
from openstack.config import OpenStackConfig, vendors

from ebbtide.reconcilers.clients.openstack.errors import BadLogin
from ebbtide.reconcilers.clients.openstack.logins import read

pytestmark = pytest.mark.filterwarnings("ignore::openstack.warnings.OpenStackDeprecationWarning")

URL = "https://keystone.example.invalid/v3"
USER = {"username": "ada", "password": "{not} a secret", "user_domain_name": "People"}
AUTH = {"auth_url": URL, **USER, "project_name": "shop", "project_domain_name": "Teams"}
APPLICATION = {"application_credential_id": "a", "application_credential_secret": "s"}


class Sent(Exception):
    pass


def request_of(plugin):
    """Return the URL and the body of a plugin's login, which goes nowhere."""

    def post(url, json, **_):
        raise Sent(url, json)

    with pytest.raises(Sent) as sent:
        plugin.get_auth_ref(SimpleNamespace(post=post))
    return sent.value.args


def ours(text, region=None):
    login = read({"clouds.yaml": text.encode()}, region=region)
    auth = dict(login.auth)
    plugin = identity.v3.Password if "password" in auth else identity.v3.ApplicationCredential
    return request_of(plugin(login.auth_url, **auth)), login.region, login.interface, login.verify


def theirs(text, file, region=None):
    file.write_text(text)
    loader = OpenStackConfig([str(file)], vendor_files=[], secure_files=[], load_envvars=False)
    cloud = loader.get_one("one", region_name=region)
    if isinstance(plugin := cloud.get_auth(), identity.Password):
        discovered = plugin.auth_url.rstrip("/").removesuffix("/v3") + "/v3"
        plugin = plugin.create_plugin(None, (3, 0), discovered)
    return (
        request_of(plugin),
        cloud.get_region_name("compute") or None,
        cloud.get_interface("compute").removesuffix("URL"),
        bool(cloud.get_requests_verify_args()[0]),
    )


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("sdk") / "clouds.yaml"


def text_of(entry, **sections):
    return yaml.safe_dump({"clouds": {"one": entry}, **sections}, sort_keys=False)


def test_the_project_wins_over_the_tenant(file):
    text = text_of({"auth": AUTH | {"tenant_name": "default"}})
    (_, body), *_ = found = ours(text)
    assert body["auth"]["scope"]["project"]["name"] == "shop"
    assert found == theirs(text, file)


@pytest.mark.parametrize(
    "entry",
    [
        {"identity_interface": "internal", "api_timeout": 5, "networks": [{"name": "public"}]},
        {"interface": "admin", "endpoint_type": "internalURL", "insecure": True},
        {"auth_plugin": "v3password", "region-name": "One", "identity_api_version": 2},
        {"region_name": "One,Two", "verify": False, "cacert": "/home/ada/ca.pem"},
        {"auth": {}, **AUTH},
        {"auth": {"auth_url": URL, **USER, "project_id": "1f", "project_name": "shop"}},
        {"auth": {key.replace("_", "-"): value for key, value in AUTH.items()}},
        {"auth_type": "v3applicationcredential", "auth": {"auth_url": URL, **APPLICATION}},
        {"interface": "public", "endpoint_type": "internalURL"},
        {"endpoint_type": "internalURL", "interface": "public"},
        *(
            {
                "auth": {
                    "auth_url": URL,
                    "username": "a",
                    "password": "p",
                    "project_name": "s",
                    k: "d",
                }
            }
            for k in ("domain_id", "default_domain_id", "default_domain_name")
        ),
        {"cloud": "elastx", "auth": USER | {"project_id": "0123"}},
    ],
    ids=lambda entry: ",".join(entry)[:40],
)
@pytest.mark.filterwarnings("ignore:You are specifying a cacert")
def test_forms_that_people_use(file, entry):
    text = text_of({"auth": AUTH} | entry, cache={"expiration_time": 600}, client={})
    assert ours(text) == theirs(text, file)


@pytest.mark.parametrize("region", [None, "One", "Two"])
def test_a_region_brings_its_own_values(file, region):
    values = {"interface": "internal", "auth": {"project_name": "other"}}
    text = text_of({"auth": AUTH, "regions": ["One", {"name": "Two", "values": values}]})
    assert ours(text, region) == theirs(text, file, region)


def test_every_shipped_profile_is_resolved_or_refused_without_a_request(file, monkeypatch):
    monkeypatch.setattr("requests.Session.send", lambda *_, **__: pytest.fail("It sent a request."))
    resolved = set()
    for name in vendors.profiles():
        text = text_of({"profile": name, "auth": USER | {"project_id": "0123"}})
        try:
            found = ours(text)
        except BadLogin:
            continue
        assert found == theirs(text, file)
        resolved.add(name)
    assert {"citycloud", "elastx", "otc", "limestonenetworks"} <= resolved
    assert resolved.isdisjoint({"vexxhost", "ovh", "rackspace", "internap"})


OVERLAPPING = st.sets(
    st.sampled_from(
        [
            f"{whose}_{what}"
            for whose in (
                *("project", "tenant", "domain"),
                *("user_domain", "project_domain", "default_domain"),
            )
            for what in ("name", "id")
            # The SDK lets these displace a domain's name, and Ebbtide does not.
            if f"{whose}_{what}" not in ("domain_id", "default_domain_id")
        ]
    ),
    max_size=4,
)


@settings(max_examples=100)
@given(inside=OVERLAPPING, beside=OVERLAPPING)
def test_any_mixture_of_projects_and_domains(file, inside, beside):
    auth = {"auth_url": URL, "username": "ada", "password": "p", "tenant_name": "old"}
    auth |= {"domain_name": "D"} | {key: f"inner {key}" for key in sorted(inside)}
    text = text_of({"auth": auth} | {key: f"outer {key}" for key in sorted(beside)})
    assert ours(text) == theirs(text, file)
