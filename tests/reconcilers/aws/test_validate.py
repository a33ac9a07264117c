"""These tests cover the mistakes that `ebbtide validate` finds before AWS would."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from cfnlint import helpers
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.reconcilers.aws.api import windows
from ebbtide.reconcilers.aws.cloudformation import parameters, references
from ebbtide.reconcilers.aws.cloudformation.tenant_templates import parse
from ebbtide.reconcilers.aws.kinds.postgres import PostgresSpec
from ebbtide.reconcilers.aws.kinds.redis import RedisSpec
from tests.support import objects as o
from tests.support.aws import objects as a
from tests.support.commands import ebbtide


@pytest.mark.parametrize(
    ("model", "backup", "maintenance", "said"),
    [
        (PostgresSpec, "23:45-00:15", "sun:00:15-sun:00:45", None),
        (PostgresSpec, "03:00-03:29", None, "shorter than the 30"),
        (PostgresSpec, "03:00-03:00", None, "shorter than the 30"),
        (PostgresSpec, None, "sun:23:45-mon:00:14", "shorter than the 30"),
        (PostgresSpec, "23:45-00:15", "wed:00:00-wed:01:00", "overlaps"),
        (PostgresSpec, "00:10-00:40", "sun:23:30-mon:00:30", "overlaps"),
        (RedisSpec, None, "sun:23:30-mon:00:30", None),
        (RedisSpec, None, "sun:03:00-sun:03:59", "shorter than the 60"),
    ],
)
def test_windows_are_long_enough_and_apart(model, backup, maintenance, said):
    spec = model.model_validate({"backupWindow": backup, "maintenanceWindow": maintenance})
    assert [said in mistake for mistake in spec.mistakes()] == [True] * bool(said)


@given(st.integers(0, 47), st.integers(1, 47), st.integers(0, 335), st.integers(1, 60))
def test_windows_overlap_if_they_share_a_half_hour(daily, lasting, weekly, length):
    def text(start, halves, form):
        monday, half = datetime(2001, 1, 1, tzinfo=UTC), timedelta(minutes=30)
        return "-".join(f"{monday + n * half:{form}}" for n in (start, start + halves)).lower()

    shared = {(daily + n) % 48 for n in range(lasting)} & {(weekly + n) % 48 for n in range(length)}
    found = windows.overlapping(text(daily, lasting, "%H:%M"), text(weekly, length, "%a:%H:%M"))
    assert bool(found) == bool(shared)


@pytest.mark.parametrize(
    ("declared", "good", "bad", "said"),
    [
        ("String, AllowedValues: [small, large]", "large", "Large", "(small, large), not 'Large'"),
        ("String, AllowedValues: [true, 8.10]", "8.10", "True", "(true, 8.10)"),
        ("String, AllowedValues: [a]", "{{resolve:ssm:x}}", "", "not ''"),
        ("String, MinLength: '2', MaxLength: 3", "abc", "a", "at least 2 characters"),
        ("String", "é" * 2048, "é" * 2049, "longer than 4,096 bytes"),
        ("Number, AllowedValues: [1, 2]", "1.0", "3", "AllowedValues"),
        ("Number, MinValue: 0, MaxValue: 9", "0", "10", "at most 9"),
        ("Number", "-1.5", "1,5", "must be a number"),
        ("CommaDelimitedList, AllowedValues: [a, b]", "b, a", "a,c", "not 'a,c'"),
    ],
    ids=lambda value: value[:20],
)
def test_a_parameters_value_fits_its_declaration(declared, good, bad, said):
    template = parse(f"Parameters: {{P: {{Type: {declared}}}}}\nResources: {{X: {{Type: T}}}}")
    assert parameters.mistakes(template, {"P": good}) == []
    assert parameters.mistakes(template, {"P": None}) == []
    (mistake,) = parameters.mistakes(template, {"P": bad})
    assert said in mistake


def test_a_secret_value_is_not_quoted():
    short = {"Type": "String", "MinLength": 20}
    template = {"Parameters": {"A": short, "B": short | {"NoEcho": "true"}}}
    found = parameters.mistakes(template, {"A": "hunter2", "B": "hunter2"}, secret=["A"])
    assert found == [f"{name} must have at least 20 characters" for name in "AB"]


DECLARING = """\
Transform: AWS::LanguageExtensions
Parameters: {Size: {Type: String}}
Conditions: {Big: !Equals [!Ref Size, large]}
Resources:
  Net: {Type: Our::Own::Net::MODULE}
  Fn::ForEach::Queues: [Name, [A, B], {"Queue${Name}": {Type: T, Properties: {N: !Ref Name}}}]
  X: {Type: T, %s}
"""


@pytest.mark.parametrize(
    ("attributes", "certain", "conditional"),
    [
        ("P: [!Ref Size, !Ref AWS::Region, !Ref QueueA, !Ref NetVpc, !GetAtt X.Arn]", "", ""),
        ("P: !Sub '${Size} ${X.Arn} ${!Shell} ${ AWS::AccountId }'", "", ""),
        ("P: !Sub ['${Own} ${Own.Part}', {Own: 1, Own.Part: 2}]", "", ""),
        ("P: {Fn::ForEach::Tags: [K, [a], {'${K}': !Sub '${Queue${K}.Arn}'}]}", "", ""),
        ("P: {Ref: text, Other: key}, Q: {Condition: {Bool: {a: b}}}", "", ""),
        ("P: !Ref Missing, Q: {Fn::Transform: {Name: AWS::Include}}", "", ""),
        ("P: [!Ref Name, !Ref AWS::Regoin, !GetAtt Size.Arn]", "Name AWS::Regoin Size", ""),
        ("P: !Sub ['${A} ${B.Arn}', {A: !Ref C}]", "B C", ""),
        ("DependsOn: [QueueB, Topic]", "Topic", ""),
        ("Condition: Huge, P: !Ref A", "Huge", "A"),
        ("P: [!If [Big, !Ref A, 1], !If [Huge, 1, 2]]", "Huge", "A"),
    ],
)
def test_a_reference_to_nothing_is_found(attributes, certain, conditional):
    template = parse(DECLARING % attributes)
    for is_conditional, names in (False, certain), (True, conditional):
        found = references.unresolved(template, conditional=is_conditional)
        assert [each.split()[4].rstrip(",") for each in found] == names.split()


def test_what_a_transform_may_add_is_not_missing():
    text = "Resources: {X: {Type: T, P: !Ref XRole}}\nOutputs: {Url: {Value: 1}}\nTransform: "
    for transform, count in ("AWS::LanguageExtensions", 1), ("AWS::Serverless-2016-10-31", 0):
        template = parse(text + transform)
        assert len(references.unresolved(template)) == count
        assert len(references.missing_outputs(template, ["Url", "Other"])) == count


def test_the_pseudo_parameters_are_those_that_cfn_lint_knows():
    assert set(helpers.PSEUDOPARAMS) == references.PSEUDO_PARAMETERS


UNCHECKED = """\
Parameters:
  Size: {Type: String, AllowedValues: [small, large]}
  Title: {Type: String}
Resources:
  Topic: {Type: AWS::SNS::Topic, Properties: {DisplayName: !Ref Missing}}
"""


@pytest.mark.program
async def test_validate_names_every_mistake():
    values = [{"name": "Size", "value": "medium"}, {"name": "Titel", "value": "Shop"}]
    good = [{"name": "Size", "secretKeyRef": {"name": "a", "key": "b"}}]
    manifests = [
        a.aws("Stack", "a", template=UNCHECKED, parameters=values, statusOutputs=["Nothing"]),
        a.aws("Stack", "b", templateFrom={"name": "source", "key": "t"}, parameters=values),
        o.manifest("v1", "ConfigMap", "b", "source", data={"t": "Resources: []"}),
        a.aws("Stack", "c", template=DECLARING % "P: !If [Big, !Ref Typo, 1]", parameters=good),
        a.aws("Postgres", "d", backupWindow="03:00-03:10"),
    ]
    result = await ebbtide(
        "validate", "-f", "-", stdin="\n---\n".join(map(json.dumps, manifests)).encode()
    )
    assert result.code == 1
    expected = [
        "Stack c/main: spec.template: Resources.X: Ref refers to Typo",
        "Stack a/main: spec.template: Resources.Topic: Ref refers to Missing",
        "Stack a/main: spec.parameters: Titel is not in the template",
        "Stack a/main: spec.parameters: Size must be one of its AllowedValues (small, large)",
        "Stack a/main: spec.parameters: Title has no value",
        "Stack a/main: spec.statusOutputs: the template has no output Nothing",
        "Stack b/main: spec.templateFrom: must be one document",
        "Postgres d/main: spec.backupWindow: 03:00-03:10 is shorter",
    ]
    for words, line in zip(expected, result.err.splitlines(), strict=True):
        assert words in line
