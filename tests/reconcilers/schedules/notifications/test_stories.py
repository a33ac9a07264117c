"""The operator sends notifications through the real Apprise, to a webhook on loopback."""

import json
from pathlib import Path

import pytest
import yaml

from ebbtide.reconcilers.clients import apprise
from ebbtide.reconcilers.framework.runtime.errors import TransientError
from tests.support import objects as o
from tests.support.clock import stamp
from tests.support.servers.proxy import answer, hang, hang_up, writes
from tests.support.servers.receiver import PASSWORD
from tests.support.waiting import eventually

EXAMPLE = Path(__file__).parents[4] / "examples/teams.yaml"
NOTIFY = {"notify": {"channel": "dev"}, "gracePeriod": "0s"}
PASSES = "controller_runtime_reconcile_total", {"controller": "schedules-notificationchannels"}


@pytest.fixture
async def channel(cluster, receiver):
    await cluster.create(
        receiver.secret("default", dev=receiver.address() + "\n"), o.channel("dev")
    )
    return o.channel("dev")


async def looks_again(cluster, operator, channel):
    """Return once the channel has been through a whole reconcile."""
    name, labels = PASSES
    before = await operator.metric(name, **labels) or 0
    await cluster.patch(channel, metadata={"labels": {"look": str(before)}})

    async def has_looked():
        return (await operator.metric(name, **labels) or 0) > before

    await eventually(has_looked)


async def test_the_example_warns_many_namespaces_in_one_message_and_no_restart_repeats_it(
    cluster, receiver, start, set_clock
):
    names = sorted([await cluster.namespace(env="staging") for _ in range(5)])
    _, channel, policy = yaml.safe_load_all(EXAMPLE.read_text())
    secret = o.manifest(
        "v1", "Secret", "default", "dev-chat", stringData={"url": receiver.address()}
    )
    await cluster.create(secret, channel, policy)
    flags = {"for_teams": True, "portal_url": "https://sleep.invalid"}
    operator = await start(**flags)
    await eventually(
        lambda: cluster.condition(channel, "Ready", "message"), "It reports on 5 namespaces."
    )
    await operator.kill()

    set_clock("Mon 16:50")  # The warning has become due while no operator ran.
    operator = await start(**flags)
    await eventually(lambda: cluster.status(channel, "reported"))
    await operator.kill()
    set_clock("Mon 16:55")
    await looks_again(cluster, await start(**flags), channel)

    [message] = receiver.messages
    assert message["message"] == (
        f"5 namespaces go to sleep at 19:00 CEST: {', '.join(names)}.\n"
        "Stay up: https://sleep.invalid/"
    )


async def test_a_late_wake_is_reported_with_its_cause_and_then_its_recovery(
    cluster, ns, receiver, channel, start, set_clock
):
    set_clock("Mon 22:00")
    await cluster.create(
        o.deployment(ns, "evil.example", held=True), o.policy(namespace=ns, **NOTIFY)
    )
    await start(for_teams=True)
    await eventually(lambda: cluster.state(ns), "Asleep")
    set_clock("Tue 08:00")

    async def is_waiting_for_pods():
        return "0 of 3 replicas" in json.dumps(await cluster.sleep_status(ns))

    await eventually(is_waiting_for_pods)
    set_clock("Tue 08:16")
    await eventually(lambda: receiver.titles, [f"{ns} is late to wake"])
    set_clock("Tue 08:30")
    await cluster.release_pods(ns)
    await eventually(lambda: receiver.titles[1:], [f"{ns} is awake after a late wake"])

    late, recovered = receiver.messages
    assert f"Cause: Deployment {ns}/evil\N{MIDDLE DOT}example: 0 of 3 replicas" in late["message"]
    assert "was ready 30 minutes late. It had waited for: Deployment" in recovered["message"]
    assert (late["type"], recovered["type"]) == ("warning", "success")


async def test_a_dead_channel_delays_no_sleep_shows_why_and_keeps_its_url_secret(
    cluster, ns, receiver, channel, start, set_clock, proxy, capfd
):
    other = await cluster.namespace()
    await cluster.create(o.deployment(ns), policy := o.policy(namespace=ns, **NOTIFY))
    await cluster.create(o.policy(namespace=other, awake=["Daily 08:00-20:10"], **NOTIFY))
    receiver.inject(answer(503, text=PASSWORD), times=1)
    silence = receiver.inject(hang)
    operator = await start(for_teams=True)
    await eventually(lambda: cluster.state(ns), "Awake")
    set_clock("Mon 19:56")

    await eventually(lambda: cluster.condition(channel, "Stalled"), "DeliveryFailed")
    assert "HTTP status 503" in await cluster.condition(channel, "Stalled", "message")
    await eventually(
        lambda: cluster.condition(policy, "NotificationsUnavailable"), "ChannelNotReady"
    )
    set_clock("Mon 19:58")
    await eventually(lambda: silence.hits)
    set_clock("Mon 20:00")
    await eventually(lambda: cluster.replicas(o.deployment(ns)), 0)

    # The one warning that is still of use arrives once the channel works again.
    receiver.heal()
    await eventually(lambda: receiver.titles, [f"{other} sleeps soon"])
    await eventually(lambda: cluster.condition(channel, "Ready", "status"), "True")
    assert await operator.metric("ebbtide_notifications_total", result="Failed") == 2
    said = json.dumps([call.body for call in proxy.seen(writes())]) + "".join(capfd.readouterr())
    assert PASSWORD not in said


async def test_a_recipient_that_does_not_exist_repeats_no_message_to_the_others(
    cluster, ns, receiver, start, set_clock
):
    url = receiver.address("mmost") + "?channels=dev,typo"
    await cluster.create(receiver.secret("default", dev=url), channel := o.channel("dev"))
    await cluster.create(o.policy(namespace=ns, **NOTIFY))
    receiver.inject(answer(404), when=lambda body: body["channel"] == "typo")
    set_clock("Mon 19:46")
    operator = await start(for_teams=True)
    await eventually(lambda: cluster.condition(channel, "Stalled"), "DeliveryFailed")
    set_clock("Mon 19:58")
    await looks_again(cluster, operator, channel)
    assert [each["channel"] for each in receiver.messages] == ["dev"]
    assert "Only some of the URL's recipients" in await cluster.condition(
        channel, "Stalled", "message"
    )


async def test_a_message_is_not_repeated_while_it_cannot_be_recorded(
    cluster, ns, receiver, channel, start, set_clock, proxy
):
    await cluster.create(o.policy(namespace=ns, **NOTIFY))
    await start(for_teams=True)
    await eventually(
        lambda: cluster.condition(channel, "Ready", "message"), "It reports on 1 namespace."
    )
    failing = proxy.inject(answer(500), when=writes("notificationchannels"))
    set_clock("Mon 19:50")
    await eventually(lambda: failing.hits >= 2)
    set_clock("Mon 19:55")
    await eventually(lambda: failing.hits >= 4)
    proxy.heal()
    reported = [{"topic": "SleepWarning", "dueTime": stamp("Mon 20:00"), "namespaces": [ns]}]
    await eventually(lambda: cluster.status(channel, "reported"), reported)
    assert len(receiver.messages) == 1


async def test_each_mistake_of_an_administrator_is_named_and_a_test_message_can_be_sent(
    cluster, ns, receiver, start
):
    await cluster.create(policy := o.policy(namespace=ns, **NOTIFY))
    operator = await start(for_teams=True)
    await eventually(
        lambda: cluster.condition(policy, "NotificationsUnavailable"), "ChannelNotFound"
    )
    await cluster.create(channel := o.channel("dev", namespaceSelector={"matchLabels": {"a": "b"}}))
    await eventually(lambda: cluster.condition(channel, "Ready"), "SecretNotFound")
    await cluster.create(secret := receiver.secret("default", other="x"))
    for url in "nonsense://a", "json://a.invalid json://b.invalid":
        await cluster.patch(secret, stringData={"dev": url})
        await looks_again(cluster, operator, channel)
        assert await cluster.condition(channel, "Ready") == "InvalidURL"

    await cluster.patch(secret, stringData={"dev": receiver.address()})
    await cluster.patch(channel, metadata={"annotations": {"ebbtide.io/reconcile-at": "1"}})
    message = f"It reports on 0 namespaces. Its namespaceSelector leaves out {ns}."
    await eventually(lambda: cluster.condition(channel, "Ready", "message"), message)
    await looks_again(cluster, operator, channel)
    assert receiver.titles == ["Ebbtide can reach this channel"]


async def test_a_secret_that_the_chart_does_not_name_is_not_read(cluster, start, channel, proxy):
    operator = await start()
    await eventually(lambda: cluster.condition(channel, "Ready"), "SecretForbidden")
    assert "notifications.secrets" in await cluster.condition(channel, "Ready", "message")
    await operator.kill()
    proxy.calls.clear()  # This refusal is the one that is meant.


async def test_a_chat_service_gets_a_link_that_works(receiver):
    link = "https://sleep.invalid/namespaces/a-b"
    await apprise.send(receiver.address("mmost"), title="a", body=f"Stay up: {link}", tone="info")
    assert link in receiver.messages[0]["text"]


async def test_a_service_that_hangs_up_or_never_answers_is_named_as_such(receiver, monkeypatch):
    message = {"title": "a", "body": "b", "tone": "info"}
    receiver.inject(hang_up, times=1)
    with pytest.raises(TransientError, match="The connection to the service failed"):
        await apprise.send(receiver.address(), **message)
    receiver.inject(hang)
    monkeypatch.setattr(apprise, "TIMEOUT", 0.5)
    with pytest.raises(TransientError, match="did not answer within"):
        await apprise.send(receiver.address() + "?rto=600", **message)
