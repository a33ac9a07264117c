"""These tests build stacks from the released templates, and then start the present operator."""

import json
from contextlib import contextmanager

import pytest

from ebbtide.reconcilers.aws.cloudformation import revisions, templates
from tests.support.aws import objects as a
from tests.support.aws import replies
from tests.support.aws.templates import parts
from tests.support.aws.wire import calls, error


@contextmanager
def released_templates():
    """Leave out what the templates have gained since the release."""
    present = templates.template

    def template(context, resources, outputs, **sections):
        for name, resource in resources.items():
            if name.startswith("Instance"):
                resource.pop("DependsOn", None)
            if name == "PullRole":
                (trust,) = resource["Properties"]["AssumeRolePolicyDocument"]["Statement"]
                trust["Action"] = "sts:AssumeRole"
        return present(context, resources, outputs, **sections)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(templates, "template", template)
        yield


@pytest.mark.parametrize(
    ("kind", "spec", "released"),
    [
        ("Postgres", {"instanceCount": 2}, "758197463e76bf46-97651a52977c27a3"),
        ("ImageRepository", {}, "a4d523b74ebb5a44-b2316e54546d0aed"),
    ],
)
async def test_those_are_the_templates_that_were_released(kind, spec, released):
    with released_templates():
        desired = await revisions.desired_stack(*parts(kind, permits=[], **spec), {})
    assert str(desired.revision) == released


async def template_in_aws(team, obj):
    stack = (await team.cluster.status(obj, "stack"))["id"]
    return json.dumps(
        (await team.cloud.cloudformation.get_template(StackName=stack))["TemplateBody"]
    )


async def test_an_upgrade_updates_no_stack_until_somebody_approves(wire, team):
    async def held(obj):
        await team.eventually(lambda: team.cluster.condition(obj, "UpdateHeld"), "NewerTemplate")
        return await team.cluster.condition(obj, "UpdateHeld", "message")

    wire.inject(replies.NO_TAG_SESSION, when=calls("AssumeRole"))
    with released_templates():
        await team.start()
        single = await team.create("Postgres", "single")
        pair = await team.create("Postgres", "pair", instanceCount=2)
        images = await team.create("ImageRepository", "images", wait="CloudRefused")
        failed = await team.create("Postgres", "failed", instanceCount=2)
        with_refusal = wire.inject(error("ValidationError"), when=calls("CreateChangeSet"))
        await team.edit(failed, "UpdateFailed", backupRetentionDays=9)
        await team.operator.stop()
    with_refusal.end()
    wire.calls.clear()

    await team.start(aws_resync_period="100ms")
    for_pair, for_images = await held(pair), await held(images)
    await team.passes_again(pair, 9)
    assert wire.operations() == []
    assert await team.cluster.condition(single, "UpdateHeld") is None
    await team.becomes(pair)
    await team.becomes(failed, "UpdateFailed")
    assert "UpdateHeld" in await team.becomes(images, "CloudRefused")

    wire.heal()
    for obj, message, gained in (pair, for_pair, "DependsOn"), (images, for_images, "TagSession"):
        assert gained not in await template_in_aws(team, obj)
        await team.approve(obj, message)
        await team.eventually(lambda obj=obj: team.cluster.condition(obj, "UpdateHeld"), None)
        await team.becomes(obj)
        assert gained in await template_in_aws(team, obj)

    await team.annotate(failed, a.RECONCILE_AT, "now")
    await team.becomes(failed)
    assert (await team.database(failed))["BackupRetentionPeriod"] == 9
