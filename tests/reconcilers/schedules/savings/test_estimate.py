"""`ebbtide estimate`, with read rights, on a cluster in which nothing of Ebbtide's is installed."""

import json

import pytest
import yaml

from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.operator import write_kubeconfig
from tests.support.servers.proxy import writes
from tests.support.waiting import eventually

READ = {"verbs": ["get", "list"]}
RULES = (
    READ | {"apiGroups": [""], "resources": ["namespaces"]},
    READ | {"apiGroups": ["apps", "batch", "autoscaling"], "resources": ["*"]},
)
#: February 2027 has 20 working days. With one holiday, 19 days of 12 hours are awake.
HOURS = 28 * 24 - 19 * 12


@pytest.fixture
async def estimate(cluster, ns, proxy, tmp_path):
    account, token = await cluster.service_account(ns)
    await cluster.grant(account, *RULES)
    await eventually(
        lambda: cluster.may(f"system:serviceaccount:{ns}:operator", "list", "apps", "deployments")
    )
    kubeconfig = write_kubeconfig(tmp_path / "reader", proxy.url, {"token": token})
    proxy.hide(
        "pricelists", "postgreses", "instancesets", "awssleeptargets", "openstacksleeptargets"
    )

    async def estimate(documents, *flags, kubeconfig=kubeconfig):
        text = yaml.safe_dump_all(documents).encode()
        flags = "-f", "-", "--month=2027-02", *flags
        return await ebbtide("estimate", *flags, stdin=text, KUBECONFIG=str(kubeconfig))

    yield estimate
    assert proxy.seen(writes()) == []


async def test_it_says_what_would_sleep_what_would_not_and_the_saving(cluster, ns, estimate):
    shop, shared = await cluster.namespace(env=ns), await cluster.namespace()
    empty, claims = await cluster.namespace(env=ns), o.stateful_set(shop)
    claims["spec"] |= {
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
        "volumeClaimTemplates": [
            {
                "metadata": {"name": "data"},
                "spec": {
                    "accessModes": ["ReadWriteOnce"],
                    "resources": {"requests": {"storage": "1"}},
                },
            }
        ],
    }
    floor = o.sized(o.deployment(shop, "api", 5, annotations={o.SLEEP_REPLICAS: "1"}), cpu="1")
    hpa = o.hpa(shop, "api")
    hpa["spec"]["minReplicas"] = 3
    await cluster.create(
        o.sized(o.deployment(shop, replicas=4)),
        floor,
        hpa,
        o.cron_job(shop),
        o.sized(o.deployment(shop, "vpn", labels={"always-on": "true"})),
        o.deployment(shop, "off", 0),
        o.daemon_set(shop),
        claims,
        o.sized(o.deployment(shared, replicas=2)),
    )
    documents = [
        o.policy(
            namespaceSelector={"matchLabels": {"env": ns}},
            excludeLabels={"matchLabels": {"always-on": "true"}},
            holidays=["closed"],
            dependsOn=[shared],
        ),
        o.policy("shared", namespaces=[shared, "not-there"], awake=[]),
        o.calendar(dates=[{"from": "2027-02-15"}]),
        o.price_list("eu"),
    ]

    result = await estimate(documents, "-o", "json")
    assert result.code == 0, result.err
    found = json.loads(result.out)
    namespaces = {each["name"]: each for each in found["namespaces"]}
    assert [each["name"] for each in namespaces[shop]["wouldSleep"]] == ["api", "web", "report"]
    assert {each["name"]: each["because"] for each in namespaces[shop]["leftOut"]} == {
        "vpn": "excludeLabels matches it",
        "off": "it is already suspended or scaled to zero",
        "db": "its sleep would delete its volume claims",
        "agent": "its kind sleeps only with the annotation ebbtide.io/sleep-replicas",
    }
    assert namespaces[ns]["leftOutBecause"] == "no policy in the files chooses it"
    assert namespaces[empty]["leftOutBecause"] == "it has no workloads"
    assert "not-there" not in namespaces
    assert [namespaces[each]["asleepHours"] for each in (shop, shared)] == [HOURS, HOURS]
    total = found["savings"]["total"]
    assert (total["cpuHours"], total["memoryGiBHours"]) == (5 * HOURS, 8 * HOURS)
    assert total["releasedRequests"] == f"{HOURS * (5 * 0.04 + 8 * 0.005):.2f}"

    text = (await estimate(documents[:-1])).out
    assert f"Left out, because excludeLabels matches it:\n  Deployment {shop}/vpn" in text
    assert "no price" in text
    assert "EUR" not in text


async def test_cloud_resources_count_with_their_members_and_less_their_lead_time(
    cluster, ns, estimate, proxy, admin_kubeconfig
):
    proxy.heal()
    database = o.postgres(ns)
    database["spec"] |= {"instanceClass": "db.r6g.large", "instanceCount": 3}
    await cluster.create(database, o.postgres(ns, "kept", sleep=None))
    policy = o.policy(namespace=ns, awake=["Daily 08:00-20:00"], leadTime="30m")
    prices = o.price_list(resourceHour={"db.r6g.*": "0.5"})
    result = await estimate([policy, prices], "-o", "json", kubeconfig=admin_kubeconfig)
    total = json.loads(result.out)["savings"]["total"]
    assert (total["machineHours"], total["stoppedMachines"]) == (3 * 28 * 11.5, "483.00")


@pytest.mark.parametrize(
    ("documents", "said"),
    [
        ([o.price_list()], "There is no policy in -"),
        ([o.policy(namespaces=["a"], awake=["Monday"])], "spec.awake[0]"),
        ([o.policy(namespaces=["a"]), o.price_list("a"), o.price_list("b")], "--price-list"),
    ],
)
async def test_a_mistake_in_the_files_is_named_before_the_cluster_is_read(documents, said):
    result = await ebbtide("estimate", "-f", "-", stdin=yaml.safe_dump_all(documents).encode())
    assert (result.code, said in result.err) == (1, True), result.err
