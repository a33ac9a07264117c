"""These tests cover the decisions of imports, markers and exports that need no cloud."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.openstack.api.instance_set import InstanceConfig
from ebbtide.reconcilers.openstack.api.security_group import SecurityGroup
from ebbtide.reconcilers.openstack.commands.export import manifests, neutron
from ebbtide.reconcilers.openstack.commands.export.export import Export
from ebbtide.reconcilers.openstack.commands.export.project import Project
from ebbtide.reconcilers.openstack.kinds.instance_set.imports import pair
from ebbtide.reconcilers.openstack.resources.base import CloudRequest
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.markers import MarkerLine
from ebbtide.reconcilers.openstack.resources.neutron import PORT, SECURITY_GROUP, is_from_mac
from ebbtide.reconcilers.openstack.resources.nova import SERVER
from ebbtide.reconcilers.openstack.resources.nova_immutable import KEY_PAIR, SERVER_GROUP
from ebbtide.reconcilers.openstack.resources.octavia import LISTENER, LOAD_BALANCER, POOL
from tests.support.commands import ebbtide

UID = "00000000-0000-0000-0000-000000000000"


@given(
    st.sampled_from([PORT, VOLUME, SERVER, LISTENER, KEY_PAIR, SERVER_GROUP]),
    st.text(max_size=160),
    st.booleans(),
)
def test_a_marker_fits_is_read_back_and_comes_off_without_a_trace(type_, text, is_imported):
    marker = MarkerLine("a" * 16, UID, "b" * 12, is_imported)
    raw = {"name": f"n{text}"[:160], "description": text.lstrip(), "public_key": "ssh-rsa AAAA"}
    raw |= {"metadata": {"key": text}, "tags": ["tag"]}
    marked = type_.with_marker(raw, marker)
    assert (type_.marker_of(raw), type_.marker_of(marked)) == (None, marker)
    assert type_.without_marker(marked) == raw
    assert max(len(marked["name"]), len(marked["description"])) <= 255


@pytest.mark.parametrize(
    ("type_", "method", "path", "body", "is_harmful"),
    [
        (SERVER, "POST", "/action", {"resize": {}}, True),
        (SERVER, "POST", "/action", {"os-stop": None}, True),
        (SERVER, "POST", "/action", {"shelve": None}, True),
        (SERVER, "DELETE", "/os-interface/p", None, True),
        (SERVER, "POST", "/action", {"os-start": None}, False),
        (SERVER, "POST", "/action", {"os-extend": {"new_size": 3}}, False),
        (SERVER, "POST", "/os-interface", {}, False),
        (PORT, "PUT", "", {"port": {"fixed_ips": []}}, True),
        (PORT, "PUT", "", {"port": {"name": "x"}}, False),
    ],
)
def test_a_request_that_interrupts_a_server_is_known(type_, method, path, body, is_harmful):
    assert type_.disrupts(CloudRequest("", "", method, path, body)) is is_harmful


def test_a_change_of_members_names_each():
    def member(address, **more):
        return {"address": address, "protocol_port": 80, "weight": 1} | more

    pool = {"id": "p", "name": "web", "members": [member("a"), member("b")]}
    body = {"members": [member("b", weight=2), member("c")]}
    assert POOL.explain(
        POOL.request("set the members of", "PUT", pool, "members", body=body), pool
    ) == ("set the members of the pool web: add c:80, remove a:80, weight of b:80 from 1 to 2")


def test_an_exact_match_is_not_taken_by_an_earlier_and_vaguer_entry():
    tests = (lambda wanted, raw: wanted == raw["name"], lambda wanted, raw: True)
    paired = pair({"0": None, "1": "logs", "2": None}, [{"name": "logs"}, {"name": "x"}], *tests)
    assert paired == {"0": {"name": "x"}, "1": {"name": "logs"}}


@pytest.mark.parametrize(
    ("address", "is_made"),
    [("fd00::f816:3eff:fe12:3456", True), ("fd00::5", False), ("10.0.0.5", False)],
)
def test_an_address_from_slaac_is_recognized(address, is_made):
    assert is_from_mac(address, "fa:16:3e:12:34:56") is is_made


@pytest.mark.parametrize(
    ("given_name", "name"),
    [
        (None, "db-1-dataVolume-0"),
        ("data", "db-1-data"),
        ("db-1-wal", "db-1-wal"),
        ("db-10", "db-1-db-10"),
    ],
)
def test_a_new_data_volume_is_named_after_its_instance(given_name, name):
    entry = {"size": 1, "name": given_name}
    config = InstanceConfig.model_validate({"name": "db-1", "dataVolumesConfig": [entry]})
    assert [each for each, _ in config.volumes().values()] == [name]


def export_of(groups):
    resources = {SECURITY_GROUP: {raw["id"]: raw for raw in groups}}
    return manifests.of_project(Project(resources, {}, {}), namespace=None, common={})


def group(id_, name, *remotes, description=""):
    rule = {"direction": "ingress", "ethertype": "IPv4", "remote_ip_prefix": None}
    rules = [rule | {"remote_group_id": remote} for remote in remotes]
    return {"id": id_, "name": name, "description": description, "security_group_rules": rules}


@given(st.lists(st.text(max_size=80) | st.sampled_from(["web", "Web", "web!"]), max_size=6))
def test_every_resource_gets_a_valid_name_of_its_own(names):
    groups = [group(str(number), name) for number, name in enumerate(names) if name != "default"]
    export = export_of(groups)
    assert export.warnings == []
    assert len({each["metadata"]["name"] for each in export.manifests}) == len(groups)
    for each in export.manifests:
        SecurityGroup.model_validate(each)


def test_an_export_does_not_reuse_the_name_of_a_resource_that_an_object_has():
    marker = str(MarkerLine("a" * 16, UID, "b" * 12))
    [manifest] = export_of([group("1", "web"), group("2", "Web", description=marker)]).manifests
    assert (manifest["spec"]["importId"], manifest["metadata"]["name"][:4]) == ("1", "web-")


def test_what_no_spec_can_describe_is_left_out_and_referred_to_by_id():
    export = export_of([group("1", "a", "2", "1"), group("2", "b", description="x" * 200)])
    [manifest], [warning] = export.manifests, export.warnings
    remotes = [rule["remoteGroup"] for rule in manifest["spec"]["rules"]["ingress"]]
    assert remotes == [{"ref": "a"}, {"id": "2"}]
    assert "b (2)" in warning
    assert "spec.description" in warning


def test_the_group_that_octavia_gives_to_a_vip_port_is_not_exported():
    port = {"id": "p", "name": "vip", "network_id": "n", "device_id": "", "device_owner": ""}
    port |= {"fixed_ips": [], "security_groups": ["of-octavia"]}
    project = Project({PORT: {"p": port}, LOAD_BALANCER: {"b": {"vip_port_id": "p"}}}, {}, {})
    spec = neutron.port(port, Export(project, namespace=None, common={}))
    assert spec.keys() == {"importId", "name", "network", "noFixedIp"}


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        (None, [], "No such file"),
        ("clouds: []", [], "mapping `clouds`"),
        ("", ["-n", "Shop"], "--namespace"),
    ],
)
async def test_export_names_a_mistake_in_its_input(tmp_path, text, flags, said):
    if text is not None:
        (tmp_path / "clouds.yaml").write_text(text)
    result = await ebbtide("openstack", "export", "--clouds-file", tmp_path / "clouds.yaml", *flags)
    assert (result.code, result.out) == (1, "")
    assert said in result.err
