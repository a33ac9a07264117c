"""These tests parse a tenant's template, and check it against a grant."""

import json

import pytest
from cfnlint import helpers

from ebbtide.reconcilers.aws.api.limits import StackGrant
from ebbtide.reconcilers.aws.cloudformation.tenant_templates import SHORT_FORMS, objections, parse
from ebbtide.reconcilers.framework.formats.documents import Unreadable
from tests.support.aws import objects as a


def with_value(text):
    return f"Resources:\n  X:\n    Type: AWS::SQS::Queue\n    Properties:\n      P: {text}\n"


def looping(body, transform="AWS::LanguageExtensions"):
    return f"Transform: {transform}\nResources:\n  Fn::ForEach::L: [N, [A, B], {body}]\n"


def test_every_function_that_cfn_lint_knows_has_its_short_tag():
    known = {name.removeprefix("Fn::") for name in helpers.FUNCTIONS_ALL | helpers.FUNCTION_RULES}
    assert {name for name in known if not name.startswith("ForEach")} == SHORT_FORMS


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
        ("!ValueOf [Vpc, Tags.Team]", {"Fn::ValueOf": ["Vpc", "Tags.Team"]}),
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
        (looping("{'Q${N}': {Properties: {}}}"), r"no Type for the resource Q\${N}"),
        (looping("[]"), "Fn::ForEach::L an identifier, a collection and a mapping"),
        (looping("{Q: {Type: T}}", "[]"), "needs Transform: AWS::LanguageExtensions"),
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
        (with_value("1") + "Transform: [AWS::LanguageExtensions]", "LanguageExtensions"),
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


QUEUE, TOPIC = "{Type: AWS::SQS::Queue}", "{Type: AWS::SNS::Topic}"
INCLUDE = "Fn::Transform: {Name: AWS::Include, Type: AWS::SQS::Queue}"
FEATURES = ["Transforms", "NestedStacks", "CustomResources"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{{'Q${{N}}': {QUEUE}}}", []),
        (f"{{'Q${{N}}': {QUEUE}, 'T&{{N}}': {TOPIC}}}", ["the type AWS::SNS::Topic"]),
        (f"{{Fn::ForEach::M: [O, !Ref P, {{'T${{O}}': {TOPIC}}}]}}", ["the type AWS::SNS::Topic"]),
        ("{'C${N}': {Type: Custom::X}}", ["CustomResources (Custom::X)", "the type Custom::X"]),
    ],
)
@pytest.mark.parametrize("feature", ["LanguageExtensions", "Transforms"])
def test_the_grants_types_apply_inside_loops(body, expected, feature):
    grant = StackGrant(**a.stack_rights("AWS::SQS::*", allow=[feature]))
    assert objections(parse(looping(body)), [], grant) == expected


def with_key(key):
    return looping(f"{{'Q${{N}}': {{Type: AWS::SQS::Queue, Properties: {{P: [{{'{key}': x}}]}}}}}}")


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        (with_key("${N}Queue"), set()),
        (with_key("Queue&{N}"), set()),
        (with_value("{'${N}': x}") + "Transform: AWS::LanguageExtensions", set()),
        (with_key("Fn::Transform"), {"Transforms"}),
        (with_key("${N}"), {"Transforms", "Imports"}),
        (with_key("Fn::&{N}"), {"Transforms", "Imports"}),
        (with_key("${${N}}"), {"Transforms", "Imports"}),
        (with_key("${N}form"), {"Transforms"}),
        (with_key("Fn::Import${N}"), {"Imports"}),
        (looping(f"{{'${{N}}': {QUEUE}}}"), {"Transforms", "Imports"}),
        (looping(f"{{Q: {QUEUE}}}") + INCLUDE, {"Transforms"}),
        (looping(f"{{Q: {QUEUE}}}", "[AWS::LanguageExtensions, Ours]"), {"Transforms"}),
    ],
)
def test_a_grant_of_loops_allows_no_other_transform_and_no_import(text, needed):
    def found(feature):
        grant = StackGrant(**a.stack_rights("AWS::SQS::*", allow=[feature]))
        return {each.split()[0] for each in objections(parse(text), [], grant)}

    assert found("LanguageExtensions") == needed
    assert found("Transforms") == set()


@pytest.mark.parametrize(
    "text",
    [
        looping("{'Q${N}': {Type: !Ref N}}"),
        looping("{'Q${N}': {Type: 'AWS::${N}::Role'}}"),
        looping("{Q: {Type: AWS::SQS::Queue, '${N}': AWS::IAM::Role}}"),
        looping("{Q: {Type: AWS::SQS::Queue, Fn::ForEach::M: [O, [Type], {'${O}': X}]}}"),
        looping(f"{{Q: {QUEUE}}}") + "Fn::ForEach::M: [O, [Resources], {'${O}': {}}]",
        f"Resources: {{{INCLUDE}}}",
        "Resources: {X: {Fn::Transform: {Name: Ours}}}",
        INCLUDE,
        "Transform: Ours\nResources: [AWS::SQS::Queue]",
        "Transform: [{Name: Ours}]\nResources: {X: short}",
    ],
)
def test_a_type_that_only_aws_will_know_needs_a_grant_of_everything(text):
    def found(pattern, allow):
        return objections(parse(text), [], StackGrant(**a.stack_rights(pattern, allow=allow)))

    assert found("AWS::*", FEATURES) == ["a resource whose Type is not written out"]
    assert [each.split()[0] for each in found("*", FEATURES[:1])] == FEATURES[1:]
    assert found("*", FEATURES) == []


def test_values_and_iam_types_are_checked_too():
    role, grant = parse("Resources: {X: {Type: AWS::IAM::Role}}"), a.stack_rights()
    assert objections(role, ["{{resolve:ssm:x}}"], StackGrant(**grant)) == [
        "DynamicReferences ({{resolve:...}})",
        "AWS::IAM::Role without an IAM capability",
    ]
    assert objections(role, [], StackGrant(**grant, capabilities=["CAPABILITY_IAM"])) == []
