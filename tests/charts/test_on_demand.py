"""What the chart renders for the waker and for idleness."""

import json

import pytest

from ebbtide.controlplane.settings import WakerProcessSettings, read_all
from tests.support.chart import NO_CRDS, ON_DEMAND, Refused, flags, of_kind, render

pytestmark = pytest.mark.program


@pytest.mark.parametrize("values", [{}, {"waker": None, "idleness": None}])
def test_both_are_off_by_default_and_for_the_values_of_an_older_release(values):
    text = json.dumps(render(**NO_CRDS | values))
    assert [word for word in ("waker", "endpointslices", "idle") if word in text] == []


def test_every_value_reaches_its_setting():
    waker = {"ports": "3000-3009", "maxAwake": 0, "pageStatus": 200, "maxConnections": 9}
    idleness = {"query": 'sum(a{b="c"}[$window])', "prometheusUrl": "http://a", "threshold": 1.5}
    idleness |= {"tokenFile": __file__, "idleWithoutSeries": True, "pollPeriod": "30s"}
    documents = render(waker={"enabled": True} | waker, idleness=idleness, shard="blue", **NO_CRDS)
    of_operator, of_waker = map(flags, of_kind(documents, "Deployment"))

    read = read_all(of_operator)[1]["schedules"]
    assert (read.waker_service, read.max_awake_on_request) == (("default", "ebbtide-waker"), 0)
    assert (read.idle_query, read.idle_threshold) == (idleness["query"], 1.5)
    assert (read.idle_without_series, read.idle_poll_period) == (True, 30)
    assert (read.prometheus_url, str(read.prometheus_token_file)) == ("http://a", __file__)
    own = WakerProcessSettings(**of_waker)
    assert own.ports == read.waker_ports == range(3000, 3010)
    assert (own.address, own.shard) == (("10.0.0.1", "fd00::1"), "blue")
    assert (own.page_status, own.max_connections) == (200, 9)


def test_the_waker_has_two_replicas_no_credentials_and_one_thing_that_it_may_write():
    cloud = {"cloud-role": "cloud-role"}
    documents = render(
        **ON_DEMAND | NO_CRDS,
        serviceAccount={"annotations": cloud},
        podLabels=cloud,
        podAnnotations=cloud,
        extraEnv=[{"name": "A", "value": "cloud-role"}],
        extraEnvFrom=[{"secretRef": {"name": "cloud-role"}}],
        extraVolumes=[{"name": "cloud-role"}],
    )
    own = [each for each in documents if each["metadata"]["name"].endswith("waker")]

    assert "cloud-role" not in json.dumps(own)
    assert of_kind(own, "Deployment")[0]["spec"]["replicas"] == 2
    [role] = of_kind(own, "ClusterRole")
    [write] = [rule for rule in role["rules"] if rule["verbs"] != ["list", "watch"]]
    assert write["resourceNames"] == ["wake-on-request.ebbtide.io"]


def test_the_network_policy_admits_the_ingress_controller_to_the_whole_range():
    peers = [{"namespaceSelector": {"matchLabels": {"role": "edge"}}}]
    waker = {"enabled": True, "ingressFrom": peers}
    documents = render(waker=waker, networkPolicy={"enabled": True}, **NO_CRDS)

    ports = [{"port": 20000, "endPort": 21999, "protocol": "TCP"}]
    assert of_kind(documents, "NetworkPolicy")[1]["spec"]["ingress"] == [
        {"ports": ports, "from": peers}
    ]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"waker": {"ports": "80"}}, "waker.ports must be a range"),
        ({"idleness": {"preset": "traefik"}}, "prometheusUrl is required"),
        ({"idleness": {"prometheusUrl": "http://a"}}, "needs idleness.preset or"),
        ({"idleness": {"preset": "istio", "query": "up"}}, "only one of"),
        (ON_DEMAND | {"networkPolicy": {"enabled": True}}, "waker.ingressFrom is required"),
    ],
)
def test_a_mistake_is_named(values, said):
    with pytest.raises(Refused, match=said):
        render(**values | NO_CRDS)
