"""docker-compose.yml, run by Docker Compose on podman. Grafana is not started: it has no image."""

import asyncio
import json
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from ebbtide.sandbox import tools
from tests.support import objects
from tests.support.node.commands import ROOT, CommandFailed
from tests.support.node.machine import Machine
from tests.support.node.node import patiently
from tests.support.node.shop import crons

pytestmark = pytest.mark.node

ENGINE = "unix:///run/podman.sock"
CHART = ROOT / "charts/ebbtide"


class Compose:
    def __init__(self, machine, program):
        self.machine = machine
        # Without the caller's .env, which may move the ports.
        self._command = [program, "--env-file=/dev/null", f"--file={ROOT / 'docker-compose.yml'}"]

    async def run(self, *arguments, stdin=""):
        return await asyncio.to_thread(self.machine.run, *self._command, *arguments, stdin=stdin)

    async def up(self, images):
        """Starts the services that `images` names, each from the image given."""
        override = self.machine.directory / "images.json"
        services = {name: {"image": image} for name, image in images.items()}
        override.write_text(json.dumps({"services": services}))
        self._command.append(f"--file={override}")

        self.machine.start("podman", "podman", "system", "service", "--time=0", ENGINE)
        await patiently(lambda: _or_none(self.run("ls")))
        # podman leaves the timing of health checks to systemd, and the machine has none.
        checks = "until podman healthcheck run ebbtide-control-plane-1; do sleep 2; done"
        self.machine.start("health", "sh", "-c", checks)
        await self.run("up", "--detach", "--no-build", "--pull=never", *images)

    async def in_control_plane(self, *arguments, stdin=""):
        command = "podman", "exec", "--interactive", "ebbtide-control-plane-1"
        return await asyncio.to_thread(self.machine.run, *command, *arguments, stdin=stdin)

    async def fetch(self, url):
        script = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"
        return await _or_none(
            asyncio.to_thread(self.machine.run, sys.executable, "-c", script, url)
        )

    def describe(self):
        logs = self.machine.run(*self._command, "logs", "--tail=30")
        return f"{logs}\n{self.machine.last_log_lines()}"


async def _or_none(command):
    with suppress(CommandFailed):
        return await command


@pytest.fixture(scope="module")
def compose(workspace, images):
    program = tools.install(print, ["docker-compose==5.5.1"]) / "docker-compose"
    with Machine.running(workspace / "compose") as machine:
        machine.variables |= images.variables
        machine.variables |= {"DOCKER_HOST": ENGINE, "DISABLE_HC_SYSTEMD": "true"}
        yield Compose(machine, program)


async def services(compose):
    return json.loads(await compose.run("config", "--format=json"))["services"]


async def test_every_port_is_published_on_loopback_only(compose):
    ports = [port for s in (await services(compose)).values() for port in s.get("ports", [])]

    assert {port["target"] for port in ports} == {3000, 8080, 9090}
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


async def test_grafana_is_given_the_charts_dashboards_and_this_prometheus(compose):
    configured = await services(compose)
    mounts = {Path(v["target"]): Path(v["source"]) for v in configured["grafana"]["volumes"]}
    provisioning = {
        target.parent.name: yaml.safe_load(source.read_text())
        for target, source in mounts.items()
        if target.is_relative_to("/etc/grafana/provisioning")
    }

    [provider] = provisioning["dashboards"]["providers"]
    assert mounts[Path(provider["options"]["path"])].samefile(CHART / "dashboards")
    [source], [port] = provisioning["datasources"]["datasources"], configured["prometheus"]["ports"]
    assert source["url"] == f"http://prometheus:{port['target']}"


async def test_the_operator_puts_the_example_to_sleep_and_prometheus_sees_it(compose, images):
    await compose.up(
        {
            "control-plane": images.sandbox,
            "operator": images.operator,
            "prometheus": images.prometheus,
        }
    )
    await patiently(lambda: compose.fetch("http://127.0.0.1:8080/readyz"))

    schedule = objects.schedule(namespaces=["shop"], **crons(awake=False))
    for manifest in (ROOT / "examples/shop.yaml").read_text(), json.dumps(schedule):
        await compose.in_control_plane("kubectl", "apply", "--filename=-", stdin=manifest)
    web = "deployment/web", "--namespace=shop", "--output=jsonpath={.spec.replicas}"
    await patiently(lambda: compose.in_control_plane("kubectl", "get", *web), "0")
    assert "office" in await compose.in_control_plane("ebbtide", "status")

    async def ask(question):
        answer = await compose.fetch(f"http://127.0.0.1:9090/api/v1/{question}")
        return json.loads(answer)["data"] if answer else {}

    async def leaders():
        answer = await ask("query?query=leader_election_master_status")
        return [(s["metric"]["job"], s["value"][1]) for s in answer.get("result", [])]

    await patiently(leaders, [("ebbtide", "1")])
    loaded = {Path(group["file"]).name for group in (await ask("rules"))["groups"]}
    assert loaded == {file.name for file in CHART.glob("alerts/*.yaml")}
