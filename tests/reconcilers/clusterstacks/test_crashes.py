"""These tests kill the operator after its writes, and check that there is never a second image.

By default it dies after each write to Glance. `--every-crash-point` adds writes to Kubernetes.
"""

import hashlib

import pytest

from tests.support.clusterstacks import releases
from tests.support.clusterstacks.team import CLASS, IMAGE, MACHINES, RELEASE
from tests.support.openstack.wire import calls, error, writes
from tests.support.reaper import Reaper

pytestmark = pytest.mark.slow

DATA = b"a node image"


def pytest_generate_tests(metafunc):
    cases = [("web-download", "cloud"), ("upload", "cloud")]
    if metafunc.config.getoption("--every-crash-point"):
        cases += [("web-download", "all")]
    metafunc.parametrize(("method", "struck"), cases)


async def test_nothing_is_made_twice_and_nothing_is_left(
    stacks, project, files, proxy, method, struck
):
    if method == "upload":
        project.wire.inject(error(404), when=calls("GET", "/info/import"))
    properties = {"os_hash_algo": "sha256", "os_hash_value": hashlib.sha256(DATA).hexdigest()}
    stacks.publish(images=[releases.image(files.put("node.raw", DATA), properties=properties)])
    stacks.flags |= {"cluster_name": "test", "delete_unused_images": True}
    await stacks.start()
    # Each attempt is counted before it is made, so dying after every count would use them all up.
    counts = calls("PATCH", "/images/.*")

    def strikes(_):
        last = project.wire.seen(writes)[-1:]
        return not (last and counts(last[0]) and len(project.wire.seen(counts)) == 2)

    reaper = Reaper(stacks, strikes)
    async with reaper.watching(proxy if struck == "all" else None, project.wire, writes):
        stack = await stacks.stack("v1", provider=True)
        assert [(i["status"], i["os_hidden"]) for i in await project.images()] == [
            ("active", False)
        ]
        assert await stacks.names(CLASS) == ["v1"]
        await stacks.delete(stack)
        for kind in RELEASE, CLASS, MACHINES, IMAGE:
            await stacks.has(kind)
    assert await project.images() == []
    assert len([c for c in project.wire.seen(calls("POST", "/images")) if c.status == 201]) == 1
    assert reaper.deaths >= (20 if struck == "all" else 6)
