"""What the chart renders for the portal, for notifications and for savings."""

import json

import pytest

from ebbtide.controlplane.settings import PortalProcessSettings, read_all
from tests.support import objects as o
from tests.support.chart import FOR_TEAMS, NO_CRDS, Refused, flags, of_kind, render

pytestmark = pytest.mark.program

WEB = FOR_TEAMS["web"]


def of_portal(documents):
    return [each for each in documents if each["metadata"]["name"].endswith("web")]


@pytest.mark.parametrize("values", [{}, {"web": None, "notifications": None, "savings": None}])
def test_all_is_off_by_default_and_for_the_values_of_an_older_release(values):
    text = json.dumps(render(**NO_CRDS | values))
    assert [word for word in ("-web", "portal", '"secrets"', ":savings") if word in text] == []


def test_every_value_reaches_its_setting():
    web = WEB | {"teamLabel": "example.com/owner", "priceList": "eu", "tokenAudiences": ["a", "b"]}
    web |= {"userHeader": "X-Forwarded-User", "userPrefix": "oidc:", "groupPrefix": "groups:"}
    documents = render(web=web, savings={"maxDeletedNamespaces": 5}, **NO_CRDS)
    of_operator, own = map(flags, of_kind(documents, "Deployment"))

    operator, portal = read_all(of_operator)[1]["schedules"], PortalProcessSettings(**own)
    assert operator.portal_url == portal.public_url == "https://sleep.invalid"
    assert operator.max_ledgers_of_deleted_namespaces == 5
    assert (portal.team_label, portal.price_list) == ("example.com/owner", "eu")
    assert (portal.token_audiences, portal.user_header) == (("a", "b"), "X-Forwarded-User")
    assert (portal.user_prefix, portal.group_prefix) == ("oidc:", "groups:")


def test_the_portal_has_no_credentials_cannot_impersonate_and_writes_only_overrides():
    cloud = {"serviceAccount": {"annotations": {"a": "cloud-role"}}}
    cloud["extraEnv"] = [{"name": "A", "value": "cloud-role"}]
    own = of_portal(render(**FOR_TEAMS | NO_CRDS | cloud))

    assert "cloud-role" not in json.dumps(own)
    rules = of_kind(own, "ClusterRole")[0]["rules"]
    others = {r["resources"][0]: r["verbs"] for r in rules if r["verbs"] != ["list", "watch"]}
    assert others == {
        "sleepoverrides": ["get", "list", "create", "delete"],
        "tokenreviews": ["create"],
        "subjectaccessreviews": ["create"],
    }
    assert "secrets" not in json.dumps(rules)


def test_the_operator_may_read_only_the_named_secrets_of_its_own_namespace():
    documents = render(notifications={"secrets": ["dev-chat"]}, **NO_CRDS)
    roles = of_kind(documents, "Role", "ClusterRole")
    found = [(e["kind"], r) for e in roles for r in e["rules"] if "secrets" in r["resources"]]
    assert [(kind, r["verbs"], r["resourceNames"]) for kind, r in found] == [
        ("Role", ["get"], ["dev-chat"])
    ]


@pytest.mark.parametrize("has_proxy", [True, False])
async def test_the_server_admits_every_object_and_the_pod_is_restricted(cluster, has_proxy):
    ns = await cluster.namespace(**{"pod-security.kubernetes.io/enforce": "restricted"})
    peers = [{"namespaceSelector": {}}]
    web = WEB | {"ingressFrom": peers} | ({} if has_proxy else {"oauth2Proxy": {"enabled": False}})
    readers = [{"kind": "Group", "name": "finance"}]
    savings = {"readers": readers, "priceReaders": readers}
    documents = render(
        namespace=ns, web=web, savings=savings, networkPolicy={"enabled": True}, **NO_CRDS
    )

    assert [await cluster.try_create(each) for each in documents] == [""] * len(documents)
    own = of_portal(documents)
    await cluster.create(*of_kind(own, "ServiceAccount"))
    pod = of_kind(own, "Deployment")[0]["spec"]["template"]["spec"]
    assert await cluster.try_create(o.manifest("v1", "Pod", ns, "web", spec=pod)) == ""
    assert len(pod["containers"]) == 1 + has_proxy


@pytest.mark.parametrize(
    ("web", "said"),
    [
        ({"publicUrl": ""}, "web.publicUrl is required"),
        (
            {"publicUrl": "https://a.invalid/sleep"},
            "web.publicUrl must be an address without a path",
        ),
        ({"oauth2Proxy": {}}, "web.oauth2Proxy.secret is required"),
        ({"oauth2Proxy": {"secret": "a"}}, "web.oauth2Proxy.image is required"),
        ({"oauth2Proxy": {"secret": "a", "image": "a"}}, "issuerUrl is required"),
    ],
)
def test_a_mistake_is_named(web, said):
    with pytest.raises(Refused, match=said):
        render(web=WEB | web, **NO_CRDS)
