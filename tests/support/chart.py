"""Renders the chart, and lends its ServiceAccount to the operators that tests start."""

import json
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import typer.main
import yaml

from ebbtide.controlplane.cli.app import app
from ebbtide.reconcilers import areas
from ebbtide.sandbox import tools

CHART = Path(__file__).parents[2] / "charts/ebbtide"
ACCESS = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")
NO_CRDS = {"crds": {"install": False}}
ON_DEMAND = {
    "waker": {"enabled": True},
    "idleness": {"preset": "traefik", "prometheusUrl": "http://example.invalid"},
}
OAUTH2_PROXY = {"image": "example.invalid/proxy", "issuerUrl": "https://a.invalid", "secret": "sso"}
FOR_TEAMS = {
    "web": {"enabled": True, "publicUrl": "https://sleep.invalid", "oauth2Proxy": OAUTH2_PROXY},
    "notifications": {"secrets": ["chat", "dev-chat"]},
}


class Refused(Exception):
    pass


def helm(*arguments, values=None):
    """`values` are laid over the chart's own and an image."""
    command = [tools.install(lambda _: None) / "helm", *arguments]
    if values is not None:
        command += ["--values", "-"]
        values = json.dumps({"image": {"repository": "example.invalid/ebbtide"}} | values)
    # Helm must find no cluster but the one that it is given, and it writes a cache to its home.
    with tempfile.TemporaryDirectory() as home:
        variables = {"KUBECONFIG": f"{home}/absent", "HOME": home}
        done = subprocess.run(command, input=values, capture_output=True, text=True, env=variables)
    if done.returncode:
        raise Refused(done.stderr + done.stdout)
    return done.stdout


def render(release="ebbtide", namespace="default", **values):
    text = helm("template", release, CHART, "--namespace", namespace, values=values)
    return [document for document in yaml.load_all(text, yaml.CSafeLoader) if document]


def of_kind(documents, *kinds):
    return [document for document in documents if document["kind"] in kinds]


def flags(deployment):
    """Return the flags of a Deployment's first container, as its command reads them."""
    command, *arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    arguments = [each.replace("$(POD_IPS)", "10.0.0.1,fd00::1") for each in arguments]
    parsed = typer.main.get_command(app).commands[command].make_context(command, arguments)
    return {name: value for name, value in parsed.params.items() if value is not None}


def only(*names):
    """The values that switch these areas on, and the others off."""
    return {area: {"enabled": area in names} for area in areas.NAMES} | {"clusterName": "test"}


@cache
def token(
    sandbox,
    namespace="default",
    shard="default",
    controllers="schedules",
    cluster_addons=False,
    on_demand=False,
    for_teams=False,
    server="",
):
    """Return a token with exactly the rights that the chart gives its operator or a server."""
    features = "-a" * cluster_addons + "-d" * on_demand + "-t" * for_teams
    release = f"ebbtide-{controllers.replace(',', '-')[:30]}-{shard}{features}"
    values = only(*controllers.split(",")) | {"shard": shard, "rbac": {"aggregate": False}}
    values["clusterstacks"]["clusterAddons"] = cluster_addons
    values |= (ON_DEMAND if on_demand else {}) | (FOR_TEAMS if for_teams else {})
    access = of_kind(render(release, namespace, **values), *ACCESS)
    sandbox.kubectl("apply", "--server-side", "-f", "-", stdin="".join(map(json.dumps, access)))
    name = f"{release[:57].rstrip('-')}-{server}" if server else release
    account = f"system:serviceaccount:{namespace}:{name}"
    for role in of_kind(access, "Role", "ClusterRole"):
        end = role["metadata"]["name"].rpartition(":")[2]
        if (end if end in ("waker", "web") else "") == server:
            _wait_until_granted(sandbox, account, namespace, role["rules"][0])
    return sandbox.kubectl("create", "token", name, "-n", namespace, "--duration=12h").strip()


def _wait_until_granted(sandbox, account, namespace, rule):
    """The authorizer learns of a binding through a watch."""
    attributes = {
        "namespace": namespace,
        "group": rule["apiGroups"][0],
        "resource": rule["resources"][0],
        "verb": rule["verbs"][0],
    }
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {"user": account, "resourceAttributes": attributes},
    }
    ask = "create", "--validate=false", "-f", "-", "-o", "jsonpath={.status.allowed}"
    deadline = time.monotonic() + 60
    while sandbox.kubectl(*ask, stdin=json.dumps(review)) != "true":
        assert time.monotonic() < deadline, f"{account} was not granted {rule}"
