"""These tests parse a tenant's template, and check it against a grant."""

import json

import pytest

from ebbtide.reconcilers.aws.api.limits import StackGrant
from ebbtide.reconcilers.aws.cloudformation.tenant_templates import objections, parse
from ebbtide.reconcilers.framework.formats.documents import Unreadable
from tests.support.aws import objects as a


def with_value(text):
    return f"Resources:\n  X:\n    Type: AWS::SQS::Queue\n    Properties:\n      P: {text}\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("!Ref A", {"Ref": "A"}),
        ("!GetAtt Db.Endpoint.Address", {"Fn::GetAtt": ["Db", "Endpoint.Address"]}),
        (
            "!If [C, !Sub '${A}', !GetAZs '']",
            {"Fn::If": ["C", {"Fn::Sub": "${A}"}, {"Fn::GetAZs": ""}]},
        ),
        ("!Not [!Condition C]", {"Fn::Not": [{"Condition": "C"}]}),
        ("!Base64 {Ref: A}", {"Fn::Base64": {"Ref": "A"}}),
        (
            "[012345670123, 8.10, 1.5, 30, 12:30, 2012-10-17]",
            ["012345670123", "8.10", 1.5, 30, "12:30", "2012-10-17"],
        ),
    ],
)
def test_yaml_means_what_it_means_to_cloudformation(text, expected):
    template = parse(with_value(text))
    assert template["Resources"]["X"]["Properties"]["P"] == expected
    assert parse(json.dumps(template, indent="\t")) == template


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "one document"),
        (with_value("!Reff X"), "unknown tag !Reff in line 5"),
        ("Resources: []", "one document"),
        (with_value("1") + "---\n" + with_value("2"), "one document"),
        ("Resources: {X: {Type: !Ref Y}}", "no Type for the resource X"),
        (with_value("1") + "Parameters: [A]", "Parameters"),
        (with_value("1") + "Resources: {}", "given twice"),
        (with_value("!!binary eA=="), "JSON does not have"),
        (with_value("!!python/name:os.system ''"), "not valid YAML"),
        (with_value("x" * 52_000), "51,200 bytes"),
        (with_value(f"[&a {'x' * 40_000}{', *a' * 400}]"), "51,200 bytes"),
        ("#" * 300_000, "256 KiB"),
        ("#" + "é" * 150_000, "256 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(Unreadable, match=said):
        parse(text)


@pytest.mark.parametrize(
    ("text", "feature"),
    [
        (with_value("1") + "Transform: AWS::Serverless-2016-10-31", "Transforms"),
        (with_value("!Transform {Name: AWS::Include}"), "Transforms"),
        (with_value("[!ImportValue theirs]"), "Imports"),
        (with_value("'{{resolve:secretsmanager:theirs}}'"), "DynamicReferences"),
        (
            with_value("1") + "Parameters: {A: {Type: 'AWS::SSM::Parameter::Value<String>'}}",
            "DynamicReferences",
        ),
        ("Resources: {X: {Type: AWS::CloudFormation::Stack}}", "NestedStacks"),
        ("Resources: {X: {Type: Our::Own::Thing::MODULE}}", "NestedStacks"),
        ("Resources: {X: {Type: Custom::Anything}}", "CustomResources"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_way_round_the_types_needs_its_own_permission(text, feature):
    (objection,) = objections(parse(text), [], StackGrant(**a.stack_rights("*")))
    assert objection.startswith(feature)
    assert objections(parse(text), [], StackGrant(**a.stack_rights("*", allow=[feature]))) == []


def test_values_and_iam_types_are_checked_too():
    role, grant = parse("Resources: {X: {Type: AWS::IAM::Role}}"), a.stack_rights()
    assert objections(role, ["{{resolve:ssm:x}}"], StackGrant(**grant)) == [
        "DynamicReferences ({{resolve:...}})",
        "AWS::IAM::Role without an IAM capability",
    ]
    assert objections(role, [], StackGrant(**grant, capabilities=["CAPABILITY_IAM"])) == []
