"""Against the real API server, through the fault proxy."""

import asyncio
import json
import weakref
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

import pytest
import structlog
from aiohttp import web

from ebbtide.watchers import client as client_module
from ebbtide.watchers import informer as informer_module
from ebbtide.watchers.errors import Conflict
from ebbtide.watchers.informer import CacheState, Informer, State
from ebbtide.watchers.resources import Key, Object, Resource, identity
from tests.support import objects as o
from tests.support.servers.proxy import answer, before, hang_up, lists, readiness, watches
from tests.support.waiting import eventually

CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
APPLICATIONS = Resource("argoproj.io", "v1alpha1", "applications", "Application")


@dataclass(frozen=True, kw_only=True)
class Note(Object):
    text: str

    @classmethod
    def from_json(cls, resource, raw):
        return cls(**identity(resource, raw), text=raw["data"]["text"])


def note(ns, name, text="old"):
    return o.manifest("v1", "ConfigMap", ns, name, data={"text": text})


def texts(informer):
    return {obj.key.name: obj.text for obj in informer.store}


@pytest.fixture
def changes():
    return []


@pytest.fixture
async def inform(client, ns, changes):
    async def stop(task):
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    async with AsyncExitStack() as stack:

        async def inform(resource=CONFIG_MAPS, *, wait=True, **options):
            query = {"fieldSelector": f"metadata.namespace={ns}"}
            informer = Informer(client, resource, Note.from_json, query=query, **options)
            informer.subscribe(
                lambda old, new: changes.append((old and old.text, new and new.text))
            )
            stack.push_async_callback(stop, asyncio.create_task(informer.run()))
            if wait:
                await eventually(lambda: informer.state, State.SYNCED)
            return informer

        yield inform


async def test_only_changes_to_the_cached_fields_reach_the_handlers(cluster, ns, inform, changes):
    await cluster.create(a := note(ns, "a"))
    await inform()
    await cluster.patch(a, data={"other": "x"})
    await cluster.patch(a, data={"text": "new"})
    await cluster.delete(a)
    await eventually(lambda: changes, [(None, "old"), ("old", "new"), ("new", None)])


async def test_a_cut_watch_resumes_from_the_lists_version(cluster, ns, inform, changes, proxy):
    await cluster.create(note(ns, "z", "oldest"), a := note(ns, "a"))
    await cluster.patch(a, data={"text": "newer"})
    await inform()
    proxy.cut_watches()
    await cluster.patch(a, data={"text": "newest"})
    await eventually(lambda: changes, [(None, "newer"), (None, "oldest"), ("newer", "newest")])
    assert len(proxy.seen(lists())) == 1


async def test_a_silent_connection_is_given_up(cluster, ns, inform, proxy):
    await cluster.create(a := note(ns, "a"))
    proxy.delay_watches("configmaps", float("inf"))
    informer = await inform(watch_seconds=1)
    await cluster.patch(a, data={"text": "new"})
    await eventually(lambda: len(proxy.seen(watches())) > 1)
    assert texts(informer) == {"a": "old"}
    proxy.heal()
    await eventually(lambda: texts(informer), {"a": "new"})
    assert len(proxy.seen(lists())) == 1


async def ask_for_an_ancient_version(call):
    call.query["resourceVersion"] = "1"


FROM_THE_FUTURE = json.dumps({"details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}})


@pytest.mark.parametrize(
    "expiry",
    [before(ask_for_an_ancient_version), answer(410), answer(504, text=FROM_THE_FUTURE)],
    ids=["the server's own 410 event", "HTTP 410", "etcd restored"],
)
async def test_an_expired_version_brings_a_relist_with_the_missed_changes(
    cluster, ns, inform, changes, proxy, expiry
):
    # A kind that came after the server started, so that version 1 is from before its time.
    def app(*arguments):
        return note(*arguments) | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}

    await cluster.create(app(ns, "gone", "gone"), app(ns, "again", "first"), app(ns, "same"))
    informer = await inform(APPLICATIONS)
    changes.clear()
    proxy.delay_watches("applications", float("inf"))
    await cluster.delete(app(ns, "gone"))
    await cluster.delete(app(ns, "again"))
    await cluster.create(app(ns, "again", "second"))
    proxy.inject(expiry, when=watches(), times=1)
    proxy.cut_watches()
    proxy.delay_watches("applications", 0.2)

    await eventually(lambda: texts(informer), {"again": "second", "same": "old"})
    assert changes == [("gone", None), ("first", None), (None, "second")]
    assert len(proxy.seen(lists())) == 2


@pytest.mark.parametrize("client", [{"page_size": 2}], indirect=True, ids=["small pages"])
async def test_an_expired_page_restarts_the_list(cluster, ns, inform, changes, proxy):
    await cluster.create(*(note(ns, name, name) for name in "abcde"))

    async def expire(call, forward):
        await cluster.delete(note(ns, "a"))
        return web.json_response({"code": 410, "metadata": {"continue": "x"}}, status=410)

    proxy.inject(expire, when=lambda call: "continue" in call.query, times=1)
    await inform()
    assert changes == [(None, name) for name in "bcde"]


async def test_throttling_that_goes_on_is_a_failure(inform, proxy):
    proxy.inject(answer(429), when=watches())
    informer = await inform(wait=False)
    await eventually(informer.describe, "configmaps cannot be watched: injected 429")


async def test_throttling_is_waited_out(cluster, ns, inform, proxy):
    proxy.inject(answer(429, retry_after=1), when=watches(), times=3)
    with structlog.testing.capture_logs() as logged:
        informer = await inform()
    assert {line["log_level"] for line in logged} == {"info"}
    times = [call.time for call in proxy.seen(watches())]
    assert len(times) == 4
    assert times[-1] - times[0] >= 3
    await cluster.create(note(ns, "a"))
    await eventually(lambda: texts(informer), {"a": "old"})


@pytest.mark.parametrize(
    "fault",
    [
        answer(502, text="<html>Bad Gateway"),
        answer(200, text="<html>\n"),
        answer(200),
        hang_up,
        answer(200, text="{}\n"),
        answer(503, text='{"details": [{}], "message": 1}'),
        answer(200, text='{"type": "ADDED", "object": []}\n'),
    ],
    ids=["502", "not JSON", "ends at once", "reset", "empty", "a gateway's JSON", "no object"],
)
async def test_a_broken_answer_is_retried_after_a_pause(inform, proxy, fault):
    proxy.inject(fault, when=watches())
    await inform(wait=False)
    await eventually(lambda: len(proxy.seen(watches())) >= 3)
    first, _, third, *_ = proxy.seen(watches())
    assert third.time - first.time >= informer_module.BACKOFF.first


async def test_a_six_megabyte_event_arrives_whole(cluster, ns, inform):
    informer = await inform()
    await cluster.create(note(ns, "big", "<" * 1_000_000), note(ns, "next"))
    await eventually(lambda: len(informer.store), 2)
    assert texts(informer)["big"] == "<" * 1_000_000


async def test_an_object_that_cannot_be_read_stops_nothing(cluster, ns, inform):
    await cluster.create(o.manifest("v1", "ConfigMap", ns, "listed"))
    informer = await inform()
    await cluster.create(o.manifest("v1", "ConfigMap", ns, "watched"), note(ns, "a"))
    await eventually(lambda: texts(informer), {"a": "old"})


async def test_a_crd_may_come_and_go(cluster, ns, inform):
    widget = o.manifest("example.com/v1", "Widget", ns, "a", data={"text": "here"})
    informer = await inform(Resource("example.com", "v1", "widgets", "Widget"), wait=False)
    for _ in range(2):
        await eventually(lambda: informer.state, State.ABSENT)
        assert texts(informer) == {}
        await cluster.install(crd := o.open_crd(widget))
        await cluster.create(widget)
        await eventually(lambda: texts(informer), {"a": "here"})
        await cluster.delete(crd)
        await eventually(lambda c=crd: cluster.get(c), None)


async def test_our_own_writes_show_at_once_and_a_late_watch_never_takes_them_back(
    cluster, ns, inform, changes, proxy
):
    await cluster.create(a := note(ns, "a", "0"))
    informer = await inform()
    proxy.delay_watches("configmaps", float("inf"))
    for text in "12":
        await informer.patch(informer.store.get(Key(ns, "a")), {"data": {"text": text}})
    await cluster.patch(a, data={"text": "3"})
    with pytest.raises(Conflict):
        await informer.patch(informer.store.get(Key(ns, "a")), {"data": {"text": "stale"}})
    assert texts(informer) == {"a": "3"}

    proxy.heal()
    await cluster.patch(a, data={"text": "4"})
    await eventually(lambda: changes, [(None, "0"), ("0", "1"), ("1", "2"), ("2", "3"), ("3", "4")])


GADGETS = Resource("example.com", "v1", "gadgets", "Gadget")


@pytest.mark.parametrize(
    ("resource", "code", "expected"),
    [
        (APPLICATIONS, 500, CacheState.UNKNOWN),
        (APPLICATIONS, 404, CacheState.UNKNOWN),
        (APPLICATIONS, 403, CacheState.FORBIDDEN),
        (GADGETS, 404, CacheState.ABSENT),
        (GADGETS, 403, CacheState.ABSENT),
        (GADGETS, 500, CacheState.ABSENT),
    ],
)
async def test_a_reader_can_tell_why_a_store_is_empty(inform, proxy, resource, code, expected):
    proxy.inject(answer(code), when=lists())
    informer = await inform(resource, wait=False, optional=True)
    await eventually(lambda: informer.state is not State.STARTING)
    assert informer.cache_state is expected
    assert informer.is_usable == (expected is not CacheState.UNKNOWN)


async def test_an_optional_kind_that_stays_unknown_is_not_waited_for_for_ever(
    inform, proxy, monkeypatch
):
    monkeypatch.setattr(informer_module, "OPTIONAL_PATIENCE", 0.2)
    proxy.inject(answer(500), when=lists())
    required = await inform(APPLICATIONS, wait=False)
    optional = await inform(APPLICATIONS, wait=False, optional=True)
    await eventually(lambda: optional.is_usable)
    assert (optional.cache_state, required.is_usable) == (CacheState.UNKNOWN, False)


@pytest.mark.parametrize("spoilt", [watches(), lambda call: True], ids=["the watch", "every path"])
async def test_a_404_from_a_proxy_empties_no_cache(cluster, ns, inform, changes, proxy, spoilt):
    await cluster.create(
        note(ns, "a") | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
    )
    informer = await inform(APPLICATIONS, optional=True)
    proxy.inject(answer(404, text="default backend - 404"), when=spoilt)
    proxy.cut_watches()
    await eventually(lambda: informer.state, State.FAILING)
    assert (informer.cache_state, changes) == (CacheState.FILLED, [(None, "old")])


@pytest.mark.parametrize("status", [403, 404, 503])
async def test_an_api_server_that_is_starting_empties_no_cache(
    cluster, ns, inform, changes, proxy, status
):
    await cluster.create(
        note(ns, "a") | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
    )
    filled = await inform(APPLICATIONS, optional=True)
    proxy.start_up(status=status)
    proxy.cut_watches()
    new = await inform(APPLICATIONS, wait=False, optional=True)
    for informer in filled, new:
        await eventually(lambda i=informer: i.state not in (State.SYNCED, State.STARTING))
    assert (changes, new.cache_state.is_known) == ([(None, "old")], False)

    proxy.heal()
    await eventually(lambda: [filled.state, new.state], [State.SYNCED] * 2)


async def test_a_kind_that_stays_absent_is_not_confirmed_again(inform, proxy):
    proxy.inject(answer(403), when=lists())
    informer = await inform(GADGETS, wait=False, optional=True)
    await eventually(lambda: len(proxy.seen(lists())) >= 3)
    assert informer.cache_state is CacheState.ABSENT
    assert len(proxy.seen(readiness)) == 1


async def test_large_objects_are_listed_in_smaller_pages(cluster, ns, inform, proxy, monkeypatch):
    monkeypatch.setattr(client_module, "LARGEST_PAGE", 100_000)
    sizes = {f"a{n:02}": 10 for n in range(12)} | {f"b{n}": 30_000 for n in range(8)}
    sizes |= {"c": 200_000} | {f"d{n:02}": 10 for n in range(20)}
    await cluster.create(*(note(ns, name, "x" * size) for name, size in sizes.items()))
    informer = await inform()
    assert {name: len(text) for name, text in texts(informer).items()} == sizes
    limits = [int(call.query["limit"]) for call in proxy.seen(lists())]
    assert min(limits) == 1
    assert limits[-1] >= 8


async def test_an_overwritten_version_is_freed_once_the_watch_has_the_new_one(cluster, ns, inform):
    await cluster.create(note(ns, "a"))
    informer = await inform()
    old = informer.store.get(Key(ns, "a"))
    key, uid, reference = old.key, old.uid, weakref.ref(old)
    await informer.patch_without_caching(old, {"data": {"text": "new"}})
    del old

    await eventually(lambda: texts(informer), {"a": "new"})
    assert reference() is None
    new = informer.store.get(key)
    assert new.key is key
    assert new.uid is uid


async def test_a_write_that_changes_nothing_is_awaited_only_once(
    cluster, ns, inform, proxy, monkeypatch
):
    monkeypatch.setattr(informer_module, "LONGEST_WAIT_FOR_WATCH", 0.05)
    await cluster.create(note(ns, "a"))
    informer = await inform()
    await informer.patch_without_caching(informer.store.get(Key(ns, "a")), {"data": {}})

    await informer.catch_up()
    await informer.catch_up()
    reads = proxy.seen(lambda request: request.method == "GET" and request.path.endswith("/a"))
    assert len(reads) == 1
