"""These tests cover the kind Stack, which runs a tenant's template."""

import json

from tests.support import objects as o
from tests.support.aws import objects as a
from tests.support.aws.wire import calls, error, writes

TEMPLATE = """\
AWSTemplateFormatVersion: 2010-09-09
Parameters:
  Text: {Type: String}
Resources:
  Note:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Value: !Sub "<${Text}>"
Outputs:
  Name:
    Value: !Ref Note
  Value:
    Value: !GetAtt Note.Value
"""


def text(**source):
    return [{"name": "Text", **source}]


async def stored(team, name="main"):
    reply = await team.cloud.ssm.get_parameter(Name=(await team.secret(name))["Name"])
    return reply["Parameter"]["Value"]


async def test_it_runs_as_the_grants_role_and_shows_only_listed_outputs(wire, team):
    await team.start()
    stack = await team.create(
        "Stack", template=TEMPLATE, parameters=text(value="a: ${b}"), statusOutputs=["Name"]
    )
    assert await stored(team) == (await team.secret())["Value"] == "<a: ${b}>"
    assert set(await team.cluster.status(stack, "outputs")) == {"Name"}
    await team.edit(stack, parameters=text(value="b"))
    sent = wire.seen(calls("CreateStack", "CreateChangeSet"))
    assert [call.parameters["RoleARN"] for call in sent] == [a.SERVICE_ROLE] * 2


async def test_it_follows_a_config_map_and_a_secret(team, cluster, capsys):
    await team.start(aws_resync_period="200ms")
    stack = await team.create(
        "Stack",
        wait="ReferenceNotFound",
        templateFrom={"name": "source", "key": "t.yaml"},
        parameters=text(secretKeyRef={"name": "login", "key": "password"}),
    )
    saved = "\ufeff" + TEMPLATE.replace("\n", "\r\n") + "---\r\n"
    source = o.manifest("v1", "ConfigMap", team.ns, "source", data={"t.yaml": saved})
    login = o.manifest("v1", "Secret", team.ns, "login", stringData={"password": "hunter2"})
    await cluster.create(source, login)
    await team.becomes(stack)
    (described,) = await team.stacks()
    assert described["Parameters"] == [{"ParameterKey": "Text", "ParameterValue": "****"}]

    await cluster.patch(login, stringData={"password": "hunter3"})
    await team.eventually(lambda: stored(team), "<hunter3>")
    await cluster.patch(source, data={"t.yaml": TEMPLATE.replace("<", "[")})
    await team.eventually(lambda: stored(team), "[hunter3>")
    await cluster.patch(source, data={"t.yaml": "Resources:\n\tx"})
    assert "line 2 is not valid YAML" in await team.becomes(stack, "InvalidTemplate")
    assert "hunter" not in json.dumps(await cluster.get(stack)) + "".join(capsys.readouterr())


async def test_a_secret_that_aws_quotes_is_blanked(wire, team, cluster):
    wire.inject(error("ValidationError", "hunter2 is too short"), when=writes)
    await cluster.create(o.manifest("v1", "Secret", team.ns, "login", stringData={"p": "hunter2"}))
    await team.start()
    parameters = text(secretKeyRef={"name": "login", "key": "p"})
    stack = await team.create("Stack", wait=None, template=TEMPLATE, parameters=parameters)
    assert "**** is too short" in await team.becomes(stack, "CreateFailed")
    assert "hunter2" not in json.dumps(await cluster.get(stack))


async def test_it_follows_another_stacks_output(team):
    await team.start()
    reference = text(stackOutputRef={"name": "base", "key": "Value"})
    top = await team.create(
        "Stack", wait="ReferenceNotFound", template=TEMPLATE, parameters=reference
    )
    base = await team.create("Stack", "base", template=TEMPLATE, parameters=text(value="a"))
    await team.becomes(top)
    assert await stored(team) == "<<a>>"
    await team.edit(base, parameters=text(value="b"))
    await team.eventually(lambda: stored(team), "<<b>>")


async def test_a_new_output_alone_is_applied(team):
    await team.start()
    resources = {"Handle": {"Type": "AWS::CloudFormation::WaitConditionHandle"}}
    stack = await team.create("Stack", template=a.template(resources))
    await team.edit(stack, template=a.template(resources, {"Greeting": "hello"}))
    assert await team.secret() == {"Greeting": "hello"}


async def test_what_the_grant_or_the_template_does_not_allow_never_reaches_aws(wire, team):
    await team.cluster.patch(team.grant, spec={"stack": a.stack_rights("AWS::SQS::*")})
    await team.start()
    stack = await team.create(
        "Stack", wait=None, template=TEMPLATE, parameters=[{"name": "Txet", "value": ""}]
    )
    assert "the type AWS::SSM::Parameter" in await team.becomes(stack, "TemplateNotAllowed")
    await team.cluster.patch(team.grant, spec={"stack": a.stack_rights("AWS::SSM::*")})
    message = await team.becomes(stack, "InvalidParameters")
    assert message == "The parameter Txet is not in the template; Text has no value."
    assert wire.calls == []


LOOP = """\
Transform: AWS::LanguageExtensions
Parameters:
  Colours: {Type: CommaDelimitedList}
  Delay: {Type: Number, MaxValue: 900}
Resources:
  Fn::ForEach::Queues: [Name, !Ref Colours, {"Queue${Name}": {Type: AWS::SQS::Queue}}]
Outputs:
  Fn::ForEach::Urls:
    - Name
    - !Ref Colours
    - Url${Name}: {Value: {Ref: !Sub "Queue${Name}"}}
"""


async def test_a_loop_is_checked_and_then_builds_each_resource(wire, team):
    async def allow(type_):
        rights = a.stack_rights(type_, allow=["LanguageExtensions"])
        await team.cluster.patch(team.grant, spec={"stack": rights})

    def delay(value):
        return [{"name": "Colours", "value": "Red,Blue"}, {"name": "Delay", "value": value}]

    await allow("AWS::SNS::*")
    await team.start()
    dangling = LOOP.replace("Queue}}", "Queue, DependsOn: Missing}}")
    spec = {"template": dangling, "parameters": delay("901"), "statusOutputs": ["UrlBlue"]}
    stack = await team.create("Stack", wait=None, **spec)
    assert "the type AWS::SQS::Queue" in await team.becomes(stack, "TemplateNotAllowed")
    await allow("AWS::SQS::*")
    assert "at most 900" in await team.becomes(stack, "InvalidParameters")
    assert "Missing" in await team.edit(stack, "InvalidTemplate", parameters=delay("5"))
    assert wire.calls == []
    await team.edit(stack, template=LOOP)
    assert len({(await team.queue(key=key))["QueueArn"] for key in ("UrlRed", "UrlBlue")}) == 2
    assert set(await team.cluster.status(stack, "outputs")) == {"UrlBlue"}
