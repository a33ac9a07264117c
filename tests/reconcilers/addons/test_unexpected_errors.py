"""An error that no reconciler expects is shown on the object, without its text."""

import pytest

from ebbtide.reconcilers.addons.addonrelease import inputs
from ebbtide.watchers.errors import from_status
from tests.support.servers.proxy import answer

pytestmark = pytest.mark.slow


def broken(*_):
    raise KeyError("hush")


@pytest.mark.parametrize(
    ("code", "reason"),
    [(500, "ClusterUnavailable"), (403, "RequestRefused"), (422, "RequestRefused")],
)
async def test_a_workload_clusters_errors_say_who_has_to_act(addons, monkeypatch, code, reason):
    async def refuse(*_):
        raise from_status({"code": code})

    monkeypatch.setattr(inputs, "gather", refuse)
    await addons.add_cluster()
    await addons.start()
    await addons.release_reports(await addons.helm_op(wait=None), reason, f"c1: HTTP {code}")


async def test_an_error_at_home_is_not_blamed_on_the_workload_cluster(addons, proxy):
    await addons.add_cluster()
    await addons.start()
    proxy.inject(answer(403), when=lambda call: call.name == "copied")
    obj = await addons.helm_op(
        downstreamResources=[{"kind": "Secret", "name": "copied"}], wait=None
    )
    await addons.release_reports(obj, "RequestRefused", "refuses the operator: injected 403")


async def test_an_unexpected_error_reaches_the_helm_op_without_its_text(addons, monkeypatch):
    await addons.add_cluster()
    operator = await addons.start()
    with monkeypatch.context() as patch:
        patch.setattr(inputs, "gather", broken)
        obj = await addons.helm_op(wait=None)
        await addons.reports(obj, "ErrApplied", "cluster c1: ", "KeyError")
        assert "hush" not in await addons.becomes(await addons.release(), "InternalError")
        errors = "controller_runtime_reconcile_errors_total"
        await addons.eventually(lambda: operator.metric(errors, controller="addons-addonreleases"))
        terminal = "controller_runtime_terminal_reconcile_errors_total"
        await addons.eventually(lambda: operator.metric(terminal, controller="addons-helmops"))
    await addons.becomes(obj)
