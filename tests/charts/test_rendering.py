"""What the chart renders, with no cluster."""

import base64
import gzip
import json
import re

import pytest
import typer.main
import yaml
from pydantic.alias_generators import to_camel

from ebbtide import __version__
from ebbtide.controlplane.cli.app import app
from ebbtide.controlplane.settings import ManagerSettings, read_all
from ebbtide.reconcilers import areas
from tests.support.chart import CHART, Refused, helm, of_kind, only, render

pytestmark = pytest.mark.program

MONITORED = {name: {"enabled": True} for name in ("serviceMonitor", "alerts", "dashboards")}


def pod(**values):
    (deployment,) = of_kind(render(**values), "Deployment")
    return deployment["spec"]["template"]["spec"]


def flags(**values):
    """As the command line reads them."""
    command, *arguments = pod(**values)["containers"][0]["args"]
    parsed = typer.main.get_command(app).commands[command].make_context(command, arguments)
    return {name: value for name, value in parsed.params.items() if value is not None}


def crd_names(documents):
    return {crd["metadata"]["name"] for crd in of_kind(documents, "CustomResourceDefinition")}


def test_the_chart_passes_lint_and_has_the_programs_version():
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values={"monitoring": MONITORED})
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__


def test_every_value_is_documented_and_in_the_schema():
    text = (CHART / "values.yaml").read_text()
    lines = text.splitlines()

    def check(node, schema):
        assert {key.value for key, _ in node.value} == set(schema["properties"]) - {"global"}
        for key, value in node.value:
            if "properties" in (part := schema["properties"][key.value]):
                check(value, part)
            else:
                assert lines[key.start_mark.line - 1].strip().startswith("#"), key.value

    check(yaml.compose(text), json.loads((CHART / "values.schema.json").read_text()))


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"replicaCount": 3}, "replicaCount"),
        ({"schedules": {"enable": True}}, "enable"),
        ({"shard": "EU West"}, "shard"),
        ({"schedules": {"longestOverride": "3d"}}, 'like 90m, or 72h for three days, and not "3d"'),
        ({"aws": {"tags": {"team": "a,b"}}}, "aws.tags.* must be a value without a comma"),
        ({"openstack": {"hosts": ["a", "https://b"]}}, "must be a host like example.com"),
        ({"monitoring": {"serviceMonitor": {"interval": "1d"}}}, "interval must be a duration"),
        ({"logLevel": "trace"}, "logLevel"),
        ({"image": {"repository": ""}}, "image.repository is required"),
        ({"aws": {"enabled": True}}, "clusterName is required"),
        (
            {"clusterstacks": {"enabled": True, "holdUpgrades": True}},
            "needs clusterstacks.clusterAddons",
        ),
        (
            {"clusterstacks": {"enabled": True, "clusterAddons": True, "providerOnly": True}},
            "cannot be used with providerOnly",
        ),
        (only("addons") | {"dryRun": True}, "dryRun is not for clusterstacks or addons"),
        ({"image": {"repository": "example.invalid:5000/ebbtide:1"}}, "repository"),
        ({"crds": {"excludeGroups": ["lightsout"]}}, "no CRD is in the group lightsout"),
        (only(), "Every area is off"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, said):
    with pytest.raises(Refused, match=re.escape(said)):
        render(**values)


def test_by_default_only_schedules_run():
    assert ManagerSettings(**flags()).controllers == ("schedules",)


@pytest.mark.parametrize("name", areas.NAMES)
def test_an_area_brings_only_what_is_its_own(name):
    documents = render(**only(name), monitoring=MONITORED)
    assert crd_names(documents) == {str(kind.resource) for kind in areas.kinds([name])}
    rules = [rule for role in of_kind(documents, "ClusterRole", "Role") for rule in role["rules"]]
    assert "*" not in json.dumps(rules)
    others = {str(kind.resource) for kind in areas.kinds(set(areas.NAMES) - {name})}
    granted = {
        f"{r.partition('/')[0]}.{g}"
        for rule in rules
        for g in rule["apiGroups"]
        for r in rule["resources"]
    }
    sleeping = {str(kind.resource) for kind in areas.sleeping_kinds() if name == "schedules"}
    assert others & granted == sleeping

    dashboards = {
        file: json.loads(text)
        for each in of_kind(documents, "ConfigMap")
        for file, text in each["data"].items()
    }
    assert dashboards == {
        f"ebbtide-{topic}.json": json.loads((CHART / f"dashboards/{topic}.json").read_text())
        for topic in ("operator", name)
    }
    (alerts,) = of_kind(documents, "PrometheusRule")
    assert [g["name"] for g in alerts["spec"]["groups"]] == ["ebbtide-operator", f"ebbtide-{name}"]


def test_the_alerts_follow_the_releases_job():
    documents = render("blue", monitoring=MONITORED)
    ((service,), (alerts,)) = of_kind(documents, "Service"), of_kind(documents, "PrometheusRule")
    expressions = [rule["expr"] for group in alerts["spec"]["groups"] for rule in group["rules"]]
    jobs = {job for expression in expressions for job in re.findall('job="(.*?)"', expression)}
    assert jobs == {service["metadata"]["name"]} == {"blue-ebbtide"}


def test_crds_can_be_left_to_another_project():
    assert not crd_names(render(crds={"install": False}))
    plurals = "holidaycalendars sleepoverrides sleepstatuses sleeppolicies clustersleeppolicies"
    plurals += " notificationchannels pricelists sleepledgers"
    ours = {f"{plural}.ebbtide.io" for plural in plurals.split()}
    assert crd_names(render(crds={"excludeGroups": ["lightsout.techsupport.mk"]})) == ours


def test_the_values_reach_the_settings():
    given = flags(
        shard="123",
        dryRun=True,
        logLevel="debug",
        schedules={"gitopsNamespaces": ["argocd", "flux-system"]},
        extraArgs=["--watch-timeout=30s"],
    )
    settings = ManagerSettings(**given)
    assert (settings.shard, settings.dry_run, settings.log_level) == ("123", True, "debug")
    assert areas.load("schedules").settings(**given).gitops_namespaces == {"argocd", "flux-system"}
    assert settings.predecessor_namespaces == {
        "lightsout-system",
        "cso-system",
        "cspo-system",
        "cattle-fleet-system",
        "default",
    }
    assert (settings.http_address, settings.watch_timeout) == ((None, 8080), 30)


def test_every_aws_value_reaches_its_setting():
    iam = "arn:aws:iam::111122223333"
    values = {
        "region": "eu-west-1",
        "dbSubnetGroup": "databases",
        "cacheSubnetGroup": "caches",
        "securityGroups": ["sg-00000000", "sg-11111111"],
        "permissionsBoundary": f"{iam}:policy/boundary",
        "oidcProvider": f"{iam}:oidc-provider/oidc.example/id/1",
        "eksCluster": "prod",
        "operatorRole": f"{iam}:role/ebbtide",
        "tags": {"cost centre": "a: b", "team": "x"},
        "resyncPeriod": "1m",
        "driftPeriod": "0s",
        "rateLimit": 2.5,
        "sleepTargetsOnly": True,
    }
    _, of_areas = read_all(flags(aws={"enabled": True} | values, clusterName="prod"))
    read = {
        to_camel(k.removeprefix("aws_")): v
        for k, v in of_areas["aws"].model_dump(mode="json").items()
    }
    assert read == values | {
        "resyncPeriod": 60,
        "driftPeriod": 0,
        "pollPeriod": 3,
        "clusterName": "prod",
    }


def test_every_openstack_value_reaches_its_setting():
    values = {"enabled": True, "hosts": ["*.a.example", "b"], "timeout": "9s", "resyncPeriod": "1m"}
    read = read_all(flags(openstack=values, clusterName="prod"))[1]["openstack"]
    assert (read.cluster_name, read.openstack_hosts) == ("prod", {"*.a.example", "b"})
    assert (read.openstack_timeout, read.openstack_resync_period) == (9, 60)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, {"git_org_name": "SovereignCloudStack", "image_import_timeout": 3600}),
        ({}, {"cluster_addons": False, "hold_upgrades": False}),
        (
            {"clusterAddons": True, "holdUpgrades": True},
            {"cluster_addons": True, "hold_upgrades": True},
        ),
        ({"imageImportTimeout": 90}, {"image_import_timeout": 5400}),
        ({"source": "local", "providerOnly": True}, {"local": True, "provider_only": True}),
        (
            {"source": "oci", "oci": {"repository": "r.example:5000/a", "plainHttp": True}},
            {"source": "oci", "oci_repository": "r.example:5000/a", "oci_plain_http": True},
        ),
        (
            {"imageHosts": ["*.a"], "deleteUnusedImages": True, "imageImportTimeout": 0},
            {"image_hosts": {"*.a"}, "delete_unused_images": True, "image_import_timeout": 0},
        ),
    ],
)
def test_the_clusterstacks_values_reach_their_settings(values, expected):
    given = flags(clusterstacks={"enabled": True} | values, clusterName="prod")
    read = read_all(given)[1]["clusterstacks"]
    assert {name: getattr(read, name) for name in expected} == expected


@pytest.mark.parametrize("with_addons", [False, True])
def test_the_limits_on_workload_clusters_reach_cluster_stacks_too(with_addons):
    addons = {"enabled": with_addons, "workloadHosts": ["b"], "allowKubeconfigKeys": ["proxy-url"]}
    given = flags(clusterstacks={"enabled": True, "clusterAddons": True}, addons=addons)
    read = read_all(given)[1]["clusterstacks"]
    assert (read.workload_hosts, read.allow_kubeconfig_keys) == ({"b"}, {"proxy-url"})


@pytest.mark.parametrize("is_on", [False, True])
def test_only_with_cluster_addons_may_the_operator_change_clusters(is_on):
    documents = render(**only() | {"clusterstacks": {"enabled": True, "clusterAddons": is_on}})
    [role] = [r for r in of_kind(documents, "ClusterRole") if "aggregate" not in json.dumps(r)]
    rules = [rule for rule in role["rules"] if "clusters" in rule["resources"]]
    assert any("patch" in rule["verbs"] for rule in rules) == is_on


def test_every_addons_value_reaches_its_setting():
    values = {"enabled": True, "chartHosts": ["*.a"], "workloadHosts": ["b"], "removalLimit": 0}
    values |= {"allowKubeconfigKeys": ["proxy-url"], "resyncPeriod": "2m", "helmConcurrency": 9}
    read = read_all(flags(addons=values | {"helmWaitingLimit": 0}))[1]["addons"]
    assert read.helm_waiting_limit == 0
    assert (read.chart_hosts, read.workload_hosts) == ({"*.a"}, {"b"})
    assert (read.allow_kubeconfig_keys, read.addons_removal_limit) == ({"proxy-url"}, 0)
    assert (read.addons_resync_period, read.helm_concurrency) == (120, 9)


def test_a_mere_provider_has_neither_the_crds_nor_the_rights_of_the_rest():
    documents = render(**only() | {"clusterstacks": {"enabled": True, "providerOnly": True}})
    assert len(crd_names(documents)) == 3
    [role] = [r for r in of_kind(documents, "ClusterRole") if "aggregate" not in json.dumps(r)]
    assert "cluster.x-k8s.io" not in json.dumps(role["rules"])


def test_for_sleep_targets_alone_the_operator_gets_no_access_to_secrets():
    documents = render(**only() | {"aws": {"enabled": True, "sleepTargetsOnly": True}})
    [role] = [r for r in of_kind(documents, "ClusterRole") if "aggregate" not in json.dumps(r)]
    resources = {name for rule in role["rules"] for name in rule["resources"]}
    assert "awssleeprecords" in resources
    assert resources.isdisjoint({"secrets", "serviceaccounts", "configmaps", "postgreses"})


def test_with_every_area_the_release_fits_in_helms_secret():
    files = b"".join(path.read_bytes() for path in CHART.rglob("*") if path.is_file())
    text = helm("template", "ebbtide", CHART, values=only(*areas.NAMES) | {"monitoring": MONITORED})
    assert len(base64.b64encode(gzip.compress(base64.b64encode(files) + text.encode()))) < 2**20


def test_editors_get_neither_stacks_nor_grants_by_default():
    def editable(**aws):
        roles = of_kind(render(aws={"enabled": True} | aws, clusterName="prod"), "ClusterRole")
        (role,) = [role for role in roles if role["metadata"]["name"].endswith(":aws:edit")]
        return {resource for rule in role["rules"] for resource in rule["resources"]}

    assert {"stacks", "namespacegrants", "postgreses"} & editable() == {"postgreses"}
    assert editable(trustEditors=True) - editable() == {"stacks"}


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ({}, f"x:{__version__}"),
        ({"tag": 20270104}, "x:20270104"),
        ({"tag": "1", "digest": "sha256:" + "a" * 64}, "x@sha256:" + "a" * 64),
    ],
)
def test_the_image_is_named(image, expected):
    assert pod(image={"repository": "x"} | image)["containers"][0]["image"] == expected


def test_releases_do_not_share_a_name():
    def names(*release):
        documents = render(*release, crds={"install": False}, monitoring=MONITORED)
        return {
            (d["kind"], d["metadata"].get("namespace"), d["metadata"]["name"]) for d in documents
        }

    assert names("ebbtide", "a").isdisjoint(names("ebbtide", "b") | names("blue", "a"))


def test_a_single_replica_has_no_budget_to_block_a_drain():
    assert of_kind(render(), "PodDisruptionBudget")
    assert not of_kind(render(replicas=1), "PodDisruptionBudget")


def test_a_network_policy_with_no_peers_lets_nobody_in():
    (policy,) = of_kind(render(networkPolicy={"enabled": True}), "NetworkPolicy")
    assert "Ingress" in policy["spec"]["policyTypes"]
    assert "ingress" not in policy["spec"]
