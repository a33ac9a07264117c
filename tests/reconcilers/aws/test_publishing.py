"""These tests cover the Secrets and ServiceEntries that an object publishes."""

from datetime import UTC, datetime, timedelta

from tests.support import objects as o
from tests.support.aws.wire import calls
from tests.support.servers import proxy as kube


def secret(team, name="main", **fields):
    return o.manifest("v1", "Secret", team.ns, name, **fields)


async def test_a_foreign_secret_is_never_overwritten(team, cluster):
    await cluster.create(theirs := secret(team, stringData={"precious": "yes"}))
    await team.start()
    queue = await team.create("SQSQueue", wait="SecretTaken")
    assert await team.secret() == {"precious": "yes"}
    await cluster.delete(theirs)
    await team.becomes(queue)
    message = await team.becomes(await team.create("S3Bucket", wait=None), "SecretTaken")
    assert "SQSQueue main" in message
    assert "spec.secret" in message
    assert set(await team.secret()) == {"QueueURL", "QueueArn"}


async def test_a_secret_is_put_right_and_goes_with_its_owner(team, cluster):
    await team.start()
    queue = await team.create("SQSQueue")
    right = await team.secret()
    await cluster.patch(secret(team), stringData={"QueueURL": "wrong", "stale": "key"})
    await team.eventually(team.secret, right)
    await cluster.patch(secret(team), metadata={"labels": None}, stringData={"stale": "key"})
    await team.eventually(team.secret, right)
    await cluster.delete(secret(team))
    await team.eventually(team.secret, right)
    await team.delete(queue)
    await team.eventually(team.secret, None)


async def test_a_refused_secret_is_named(team, cluster, proxy):
    proxy.inject(kube.answer(422), when=kube.writes("secrets"))
    await team.start()
    queue = await team.create("SQSQueue", wait=None)
    assert "Secret main" in await team.becomes(queue, "WriteFailed")
    proxy.heal()
    await team.becomes(queue)


async def test_only_our_own_secrets_are_watched(team, proxy):
    await team.start()
    assert {
        call.query.get("labelSelector") for call in proxy.calls if call.plural == "secrets"
    } == {"app.kubernetes.io/managed-by=ebbtide"}


async def test_a_pull_secret_is_renewed_half_way_and_never_has_the_operators_rights(
    wire, team, cluster
):
    await team.start(aws_resync_period="100ms")
    images = await team.create("ImageRepository")
    pull = secret(team, "main-pull")

    async def renew_at():
        stored = await cluster.get(pull)
        assert stored["type"] == "kubernetes.io/dockerconfigjson"
        return datetime.fromisoformat(stored["metadata"]["annotations"]["aws.ebbtide.io/renew-at"])

    first = await renew_at()
    assert abs(first - datetime.now(UTC) - timedelta(hours=6)) < timedelta(minutes=10)
    team.ahead = timedelta(hours=5)
    await team.passes_again(images)
    (asked,) = wire.seen(calls("GetAuthorizationToken"))
    assert asked.access_key != "sandbox"

    team.ahead = timedelta(hours=7)
    await team.eventually(lambda: len(wire.seen(calls("GetAuthorizationToken"))), 2)

    async def is_renewed():
        return await renew_at() > first

    await team.eventually(is_renewed)
    await cluster.patch(pull, stringData={".dockerconfigjson": "{}"})

    async def is_repaired():
        return "auths" in (await team.secret("main-pull"))[".dockerconfigjson"]

    await team.eventually(is_repaired)


async def test_service_entries_are_made_once_istio_is_there(team, cluster):
    await team.start(aws_resync_period="200ms")
    database = await team.create("Postgres")
    example = o.manifest("networking.istio.io/v1", "ServiceEntry", team.ns, "")
    crd = o.open_crd(example)
    crd["metadata"]["name"], crd["spec"]["names"]["plural"] = (
        "serviceentries.networking.istio.io",
        "serviceentries",
    )
    await cluster.install(crd)

    async def specs():
        return [entry["spec"] for entry in await cluster.list(example)]

    cluster_ = await team.database(database)
    rest = {
        "ports": [{"name": "tcp", "number": 5432, "protocol": "TCP"}],
        "location": "MESH_EXTERNAL",
        "resolution": "DNS",
        "exportTo": ["."],
    }
    await team.eventually(
        specs, [{"hosts": [cluster_[end]]} | rest for end in ("Endpoint", "ReaderEndpoint")]
    )
