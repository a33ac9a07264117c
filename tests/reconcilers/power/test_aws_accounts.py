"""A grant alone supplies regions and roles. moto keeps each account and each region apart."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support import objects as o
from tests.support.aws.team import Cloud
from tests.support.aws.wire import calls, error, rewrite
from tests.support.targets.legacy import Legacy

ACCOUNT = "222233334444"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/sleep"
THERE = {"account": ACCOUNT, "region": "us-east-2"}
GRANTED = {"regions": ["us-east-2", "eu-west-1"], "roles": [{"roleArn": ROLE, "externalId": "x-1"}]}


@pytest.fixture
async def far(owner, moto_url):
    """Return the team's old resources in another account and region."""
    reply = await owner.cloud.sts.assume_role(RoleArn=ROLE, RoleSessionName="test")
    async with Cloud.at(moto_url, THERE["region"], reply["Credentials"]) as cloud:
        yield Legacy(cloud, owner.legacy.owner)


@pytest.mark.parametrize(
    ("limits", "spec", "said"),
    [
        ({}, {"region": "us-east-2"}, "only eu-west-1 as region, not us-east-2"),
        ({"regions": ["us-east-2"]}, THERE, f"no role in the account {ACCOUNT}"),
        ({"types": ["DBInstance"]}, {}, "only DBInstance as type, not EC2Instance"),
    ],
)
async def test_a_target_gets_only_what_its_grant_names(owner, limits, spec, said):
    await owner.cluster.patch(owner.grant, spec={"sleepTargets": limits})
    await owner.start()
    target = await owner.target(types=["EC2Instance"], wait=None, **spec)
    assert said in await owner.becomes(target, "GrantExceeded")
    assert owner.wire.operations(lambda _: True) == ["GetCallerIdentity"]


async def test_another_account_is_reached_through_the_role_even_after_the_grant_has_gone(
    owner, far
):
    near, host = await owner.legacy.make("EC2Instance"), await far.make("EC2Instance")
    await owner.cluster.patch(owner.grant, spec={"sleepTargets": GRANTED})
    await owner.start()
    target = await owner.target(host, **THERE)
    await owner.ask(target, "asleep")
    assert (await far.state(host), await owner.legacy.state(near)) == ("stopped", "running")
    (assumed,) = owner.wire.seen(calls("AssumeRole"))
    session = {"RoleArn": ROLE, "ExternalId": "x-1", "RoleSessionName": "ebbtide-sandbox"}
    assert session.items() <= assumed.parameters.items()

    await owner.operator.kill()
    await owner.cluster.delete(owner.grant)
    await owner.start()
    await owner.eventually(lambda: far.state(host), "running")


async def test_moving_a_target_at_night_wakes_the_old_place_first(owner, far):
    near, host = await owner.legacy.make("EC2Instance"), await far.make("EC2Instance")
    await owner.cluster.patch(owner.grant, spec={"sleepTargets": GRANTED})
    await owner.start()
    target = await owner.target(near)
    await owner.ask(target, "asleep")
    await owner.edit(target, **THERE)
    await owner.eventually(lambda: far.state(host), "stopped")
    assert (await owner.legacy.state(near), list(await owner.saved(target))) == (
        "running",
        [host.id],
    )


async def test_a_role_is_assumed_again_before_it_expires_and_a_refusal_is_named(owner, far):
    host = await far.make("EC2Instance")
    await owner.cluster.patch(owner.grant, spec={"sleepTargets": GRANTED})
    refusal = owner.wire.inject(error("AccessDenied", status=403), when=calls("AssumeRole"))
    await owner.start()
    target = await owner.target(host, wait=None, **THERE)
    assert "AssumeRole: AccessDenied" in await owner.becomes(target, "CloudRefused")
    refusal.end()
    soon = (datetime.now(UTC) + timedelta(minutes=5)).strftime("%Y-%m-%dT%H:%M:%SZ")
    short = owner.wire.inject(
        rewrite(("<Expiration>[^<]*", f"<Expiration>{soon}")), when=calls("AssumeRole"), times=1
    )
    await owner.ask(target, "asleep")
    await owner.eventually(lambda: far.state(host), "stopped")
    assert (short.hits, len(owner.wire.seen(calls("AssumeRole"))) - refusal.hits) == (1, 2)


async def test_with_credentials_for_another_account_a_record_is_not_taken_for_gone(owner):
    host = await owner.legacy.make("EC2Instance")
    await owner.start()
    target = await owner.target(host)
    await owner.ask(target, "asleep")
    await owner.operator.kill()
    owner.wire.inject(rewrite(("123456789012", ACCOUNT)), when=calls("GetCallerIdentity"))
    await owner.start()
    await owner.ask(target, "awake", wait=False)
    await owner.becomes(target, "WrongAccount")
    assert list(await owner.saved(target)) == [host.id]


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"types": []}, "spec.types"),
        ({"types": ["Lambda"]}, "Unsupported value"),
        ({"ids": []}, "spec.ids"),
        ({"tags": {}}, "spec.tags"),
        ({"account": "1234"}, "12 digits"),
        ({"roleArn": ROLE}, "unknown field"),
    ],
)
async def test_a_mistake_is_refused_at_once(cluster, ns, spec, said):
    assert said in await cluster.try_create(o.sleep_target(ns, **spec))
