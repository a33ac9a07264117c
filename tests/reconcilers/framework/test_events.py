import asyncio

from ebbtide.reconcilers.framework.formats.times import wall_clock
from ebbtide.reconcilers.framework.runtime.events import Event, EventRecorder
from ebbtide.watchers.resources import Object, Resource, identity
from tests.support import objects as o
from tests.support.waiting import eventually


async def test_the_server_takes_an_event_with_the_longest_name_and_note(cluster, ns, client):
    raw = await cluster.create(o.manifest("v1", "ConfigMap", ns, "a." * 126 + "a"))
    regarding = Object(**identity(Resource("", "v1", "configmaps", "ConfigMap"), raw))
    recorder = EventRecorder(client, instance="x" * 300, clock=wall_clock, registry=None)
    note = "\ud800 " + "→" * 2000
    recorder.emit(regarding, Event("Tested", "Test", note, warning=True), reporter="test")
    sending = asyncio.create_task(recorder.run())
    (event,) = await eventually(lambda: cluster.events(raw))
    sending.cancel()
    assert (event["type"], event["note"]) == ("Warning", "? " + "→" * 340)


async def test_an_event_that_cannot_be_encoded_is_dropped_alone(cluster, ns, client):
    raw = await cluster.create(o.manifest("v1", "ConfigMap", ns, "a"))
    regarding = Object(**identity(Resource("", "v1", "configmaps", "ConfigMap"), raw))
    recorder = EventRecorder(client, instance="x", clock=wall_clock, registry=None)
    for note in None, "fine":
        recorder.emit(regarding, Event("Tested", "Test", note), reporter="test")
    sending = asyncio.create_task(recorder.run())
    (event,) = await eventually(lambda: cluster.events(raw))
    assert (event["note"], sending.done()) == ("fine", False)
    sending.cancel()
