"""These tests import node images into the real Glance."""

import asyncio
import hashlib
import json
from datetime import timedelta

import pytest
from aiohttp import web

from ebbtide.reconcilers.framework.api.metadata import RECONCILE_AT
from tests.support.clusterstacks import releases
from tests.support.clusterstacks.team import IMAGE, PROVIDER_RELEASE, identity
from tests.support.openstack.wire import calls, error, rewrite, writes
from tests.support.servers.proxy import drop_reply, hang

pytestmark = pytest.mark.slow

DATA = b"a node image " * 1000
ISSUE = "IssueWithOpenStackImage"
IMPORT = calls("POST", "/images/.*/import")


@pytest.fixture
def url(files):
    return files.put("node.raw", DATA)


def without_web_download(project):
    def change(reply):
        reply["import-methods"]["value"] = ["glance-direct"]

    project.wire.inject(rewrite(change), when=calls("GET", "/info/import"))


def hashed(algorithm, data=DATA):
    value = hashlib.new(algorithm, data).hexdigest()
    return (
        {"checksum": value}
        if algorithm == "md5"
        else {"os_hash_algo": algorithm, "os_hash_value": value}
    )


async def test_an_image_is_imported_as_described_and_then_only_read(stacks, project, url, cluster):
    await stacks.start(clusterstacks_resync_period="300ms")
    options = {"name": "Ubuntu: 24.04", "os_hidden": True, "tags": ["capi"], "min_disk": 20}
    obj = await stacks.image(f"{url}?signature=secret", properties={"hw_rng": "virtio"}, **options)
    (image,) = await project.images()
    assert image.items() >= (options | {"status": "active", "hw_rng": "virtio"}).items()
    assert image["os_hash_value"] == hashlib.sha512(DATA).hexdigest()
    assert (image["ebbtide.io/name"], image["ebbtide.io/source-url"]) == ("main", url)
    status = await cluster.status(obj)
    assert (status["ready"], status["imageID"]) == (True, image["id"])
    assert {c["type"] for c in status["conditions"] if c["status"] == "True"} == {
        "Ready",
        "CloudAvailable",
        "OpenStackImageServiceClientAvailable",
        "OpenStackImageImportStarted",
        "OpenStackImageActive",
    }
    assert "secret" not in json.dumps([image, status, await cluster.events(obj)])

    project.wire.calls.clear()
    await stacks.passes_again(obj)
    assert project.wire.seen(writes) == []
    await project.delete("image", f"/images/{image['id']}")
    await stacks.eventually(project.image_states, ["active"])
    await stacks.delete(obj)
    assert await project.image_states() == ["active"]


async def test_a_failed_download_is_reported_and_tried_again(stacks, project, files):
    await stacks.start(image_import_attempts=100)
    obj = await stacks.image(f"{files.url}/late.raw", wait=None)
    await stacks.reports(obj, ISSUE, f"{files.url}/late.raw", "Glance says")
    files.put("late.raw", DATA)
    await stacks.becomes(obj)
    assert await project.image_states() == ["active"]


async def test_the_attempts_are_bounded_across_restarts_until_asked_anew(stacks, project, files):
    await stacks.start(image_import_attempts=2)
    obj = await stacks.image(f"{files.url}/late.raw", wait=None)
    await stacks.reports(obj, ISSUE, "2 times", RECONCILE_AT)
    await stacks.operator.stop()
    files.put("late.raw", DATA)
    await stacks.start(image_import_attempts=2)
    await stacks.passes_again(obj, 2)
    assert 1 <= len(project.wire.seen(IMPORT)) <= 2
    assert await project.image_states() == ["queued"]
    await stacks.annotate(obj, RECONCILE_AT, "1")
    await stacks.becomes(obj)


async def test_a_url_that_the_cloud_filters_gets_its_reason_and_may_be_mended(stacks, project, url):
    await stacks.start()
    obj = await stacks.image(url.replace("127.0.0.1", "127.0.0.2"), wait=None)
    await stacks.says(obj, "does not pass filtering")  # These are Glance's own words.
    await stacks.edit(obj, image={"url": url})
    assert await project.image_states() == ["active"]


async def test_an_import_that_hangs_times_out(stacks, project, files, url, cluster):
    rule = files.inject(hang)
    await stacks.start(image_import_timeout="30")
    obj = await stacks.image(url, wait="OpenStackImageNotImportedYet")
    await stacks.eventually(lambda: rule.hits)
    stacks.ahead = timedelta(minutes=31)
    assert "30 min" in await stacks.becomes(obj, "OpenStackImageImportTimeOutReason")
    assert await cluster.status(obj, "ready") is False


async def test_an_image_with_the_wrong_hash_stays_hidden(stacks, project, files):
    url = files.put("node.raw", b"tampered with")
    await stacks.start()
    objects = {
        name: await stacks.image(url, name, name=name, properties=hashed(name), wait=None)
        for name in ("md5", "sha256", "sha512")
    }
    for algorithm, obj in objects.items():
        actual = hashlib.new(algorithm, b"tampered with").hexdigest()
        await stacks.reports(obj, "HashMismatch", actual)
    assert [image["os_hidden"] for image in await project.images()] == [True] * 3

    files.put("node.raw", DATA)
    for obj in objects.values():
        await stacks.annotate(obj, RECONCILE_AT, "1")
    for obj in objects.values():
        await stacks.becomes(obj)
    assert [(i["os_hidden"], i["size"]) for i in await project.images()] == [(False, len(DATA))] * 3


async def test_without_web_download_a_releases_image_is_uploaded(stacks, project, files):
    without_web_download(project)
    stacks.publish(images=[releases.image(f"{files.url}/late.raw", properties=hashed("sha512"))])
    await stacks.start(image_import_attempts=100)
    release = await stacks.create(PROVIDER_RELEASE, releases.tag(), wait=None)
    await stacks.reports(release, "ProcessOngoing", "late.raw answered 404")
    files.put("late.raw", DATA)
    await stacks.becomes(release)
    assert [image["size"] for image in await project.images()] == [len(DATA)]
    assert project.wire.seen(IMPORT) == []


async def test_an_upload_that_fails_during_a_reconcile_keeps_its_reason(
    stacks, project, files, cluster
):
    without_web_download(project)
    is_fetching, is_listed = asyncio.Event(), asyncio.Event()

    async def answer_once_listed(call, forward):
        is_fetching.set()
        await is_listed.wait()
        return await forward()

    async def has_failed():
        return any("ebbtide.io/failure" in image for image in await project.images())

    async def list_before_the_failure(call, forward):
        reply = await forward()
        if is_fetching.is_set() and not is_listed.is_set() and "os_hidden" not in call.query:
            is_listed.set()
            await stacks.eventually(has_failed)
        return reply

    files.inject(answer_once_listed)
    project.wire.inject(list_before_the_failure, when=calls("GET", "/images"))
    await stacks.start(image_hosts="127.0.0.1", image_import_attempts=1)
    obj = await stacks.image(f"{files.url}/late.raw", wait=None)
    await stacks.reports(obj, ISSUE, "late.raw answered 404", "1 time")
    assert "gives no reason" not in json.dumps(await cluster.events(obj))


async def test_a_reply_without_a_status_fails_its_object_alone(stacks, project, files, url):
    without_web_download(project)
    # The first read is a reconcile's. The second is the background task's, after its failure.
    spoil = rewrite(lambda image: image.pop("status"))
    project.wire.inject(spoil, when=calls("GET", "/images/[^/]*"), skip=1, times=1)
    await stacks.start(image_hosts="127.0.0.1", image_import_attempts=1)
    obj = await stacks.image(f"{files.url}/late.raw", wait=None)

    async def was_reported():
        return "without its status" in json.dumps(await stacks.cluster.events(obj))

    await stacks.eventually(was_reported)
    await stacks.image(url, "other", name="other")


async def test_a_tenants_own_url_is_fetched_only_from_allowed_hosts(stacks, project, files, url):
    without_web_download(project)
    await stacks.start()
    obj = await stacks.image(url, wait=None)
    await stacks.reports(obj, "OpenStackImageImportNotStartReason", "--image-hosts")
    assert files.calls == []

    async def redirect(call, forward):
        return web.Response(status=302, headers={"Location": url.replace("127.0.0.1", "localhost")})

    rule = files.inject(redirect)
    await stacks.operator.stop()
    await stacks.start(image_hosts="127.0.0.1", image_import_attempts=100)
    await stacks.reports(obj, ISSUE, "host localhost")
    rule.times = 0
    await stacks.becomes(obj)


async def test_an_existing_image_is_adopted_untouched(stacks, project, url, cluster):
    own = await project.publish_image("node")
    await stacks.start(cluster_name="test", delete_unused_images=True)
    obj = await stacks.image(url)
    assert await cluster.status(obj, "imageID") == own
    await stacks.delete(obj)
    assert project.wire.seen(writes) == []


async def test_an_empty_image_that_was_left_behind_is_filled(stacks, project, url):
    left = await project.post("image", "/images", releases.image(url)["createOpts"])
    await stacks.start()
    await stacks.image(url)
    assert [(i["id"], i["status"]) for i in await project.images()] == [(left["id"], "active")]


async def test_the_projects_own_image_wins_and_duplicates_are_listed(stacks, project, url, cluster):
    name = f"node-{project.name}"
    public = await project.admin.publish_image(name, visibility="public")
    await stacks.start()
    obj = await stacks.image(url, name=name)
    await stacks.reports(obj, "Ready", public, "another project")
    first, second = await project.publish_image(name), await project.publish_image(name)
    await stacks.annotate(obj, RECONCILE_AT, "1")
    await stacks.reports(obj, ISSUE, first, second)
    await project.delete("image", f"/images/{first}")
    await stacks.reports(obj, "Ready", second)
    await project.admin.delete("image", f"/images/{public}")


async def test_another_url_under_the_same_name_is_reported(stacks, project, url, files, cluster):
    await stacks.start()
    await stacks.image(url, "first")
    same = await stacks.image(url, "same")
    await stacks.reports(same, "ImportedEarlier", "first", type_="OpenStackImageReused")
    other = await stacks.image(files.put("new.raw", DATA), "other", wait="SourceMismatch")
    await stacks.reports(other, "SourceMismatch", url, f"{files.url}/new.raw")
    await stacks.annotate(other, "ebbtide.io/adopt", "true")
    await stacks.becomes(other)
    assert await project.image_states() == ["active"]


async def test_glance_itself_refuses_a_duplicate(stacks, project, url):
    """The reply to the creation is lost, and the listing does not show the image yet."""
    project.wire.inject(drop_reply, when=calls("POST", "/images"), times=1)
    project.wire.inject(rewrite(lambda r: r.update(images=[])), when=calls("GET", "/images"))
    await stacks.start()
    await stacks.image(url)
    assert await project.image_states() == ["active"]


async def test_bad_credentials_and_outages_show_and_mend(stacks, project, url, cluster):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": stacks.ns, "name": "openstack"},
    }
    good = json.dumps(project.clouds)
    password = project.clouds["clouds"]["openstack"]["auth"]["password"]
    await cluster.patch(secret, stringData={"clouds.yaml": good.replace(password, "wrong")})
    await stacks.start()
    obj = await stacks.image(url, wait="CloudNotSet")
    assert await cluster.condition(obj, "CloudAvailable", "status") == "False"
    assert await cluster.status(obj, "ready") is False
    await cluster.patch(secret, stringData={"clouds.yaml": good, "cacert": "not PEM"})
    await stacks.reports(obj, "CloudNotSet", "cacert")
    await cluster.patch(secret, data={"cacert": None})
    await stacks.becomes(obj)
    assert "finalizers" not in (await cluster.get(secret))["metadata"]

    rule = project.wire.inject(error(503), when=lambda call: call.service == "image")
    await stacks.annotate(obj, RECONCILE_AT, "1")
    await stacks.reports(obj, "OpenStackImageServiceClientNotSet", "image answered 503")
    assert await cluster.status(obj, "ready") is False
    rule.times = 0
    await stacks.becomes(obj)


async def test_an_image_of_ours_goes_with_its_last_user_if_that_is_asked_for(stacks, project, url):
    await stacks.start(cluster_name="test", delete_unused_images=True)
    first, second = await stacks.image(url, "first"), await stacks.image(url, "second")
    await stacks.delete(first)
    assert await project.image_states() == ["active"]
    await stacks.delete(second)
    assert await project.image_states() == []


async def test_an_image_is_not_kept_for_a_new_object_that_never_uses_it(stacks, project, url):
    await stacks.start(cluster_name="test", delete_unused_images=True)
    first = await stacks.image(url, "first")
    spec = {"identityRef": identity("of-another-project"), "image": releases.image(url)}
    newcomer = await stacks.create(IMAGE, "newcomer", wait="SecretNotFound", **spec)
    await stacks.cluster.delete(first)
    await stacks.becomes(first, "Deleting")
    await stacks.delete(newcomer)
    await stacks.has(IMAGE)
    assert await project.image_states() == []


async def test_an_image_that_a_server_runs_is_kept(stacks, project, url, cluster):
    await stacks.start(cluster_name="test", delete_unused_images=True)
    obj = await stacks.image(url)
    flavor = (await project.list("compute", "/flavors"))[0]["id"]
    image = await cluster.status(obj, "imageID")
    server = {"name": "n", "flavorRef": flavor, "imageRef": image, "networks": "none"}
    await project.create("compute", "/servers", "server", **server)
    await stacks.delete(obj)
    assert await project.image_states() == ["active"]


async def test_a_deleted_namespace_takes_its_image_along(stacks, project, url, cluster):
    await stacks.start(cluster_name="test", delete_unused_images=True)
    await stacks.image(url)
    await stacks.delete({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": stacks.ns}})
    assert await project.image_states() == []
    assert await stacks.names(IMAGE) == []


async def test_no_other_object_unhides_an_image_that_failed_its_hash(stacks, project, url):
    await stacks.start()
    await stacks.image(url, "first", properties=hashed("md5", b"other"), wait="HashMismatch")
    await stacks.image(url, "second", wait="HashMismatch")
    assert [image["os_hidden"] for image in await project.images()] == [True]


async def test_an_image_of_the_name_without_the_tags_gets_no_duplicate(stacks, project, url):
    own = await project.publish_image("node")
    await stacks.start()
    await stacks.reports(await stacks.image(url, tags=["capi"], wait=None), ISSUE, "capi", own)
    assert len(await project.images()) == 1


async def test_an_image_that_somebody_has_hidden_is_not_ready(stacks, project, url):
    await project.publish_image("node", os_hidden=True)
    await stacks.start()
    await stacks.reports(await stacks.image(url, wait=None), ISSUE, "hidden")
