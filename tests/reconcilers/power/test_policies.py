"""These tests keep the IAM policies in `docs/sleep-targets/` in step with the drivers."""

import ast
import json
from pathlib import Path

import pytest

from tests.support.aws.templates import lint

ROOT = Path(__file__).parents[3]
POLICIES = {
    name: json.loads((ROOT / f"docs/sleep-targets/{name}-policy.json").read_text())
    for name in ("read", "power", "untagged")
}


def called():
    """Yield the drivers' calls. Each names its service and its operation in place."""
    for file in (ROOT / "src/ebbtide/reconcilers/power/drivers/aws").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            match node:
                case ast.Call(ast.Attribute(attr="call" | "items" | "pages"), [service, operation]):
                    yield f"{service.value}:{operation.value}"


def actions(name):
    return {action for statement in POLICIES[name]["Statement"] for action in statement["Action"]}


def test_the_policies_allow_exactly_the_calls_that_the_drivers_make():
    reads = {call for call in called() if call.partition(":")[2].startswith(("Describe", "List"))}
    assert (actions("read"), actions("power")) == (reads, set(called()) - reads)


def test_every_write_needs_the_opt_in_tag_where_iam_can_check_it():
    needs_tag = {"StringLike": {"aws:ResourceTag/ebbtide:namespace": "prod-eu/*"}}
    others = [s["Action"] for s in POLICIES["power"]["Statement"] if s["Condition"] != needs_tag]
    assert others == [["application-autoscaling:RegisterScalableTarget"]]


def test_without_the_tag_a_resource_can_only_be_started():
    starts = {a for a in actions("power") if ":Start" in a or a == "redshift:ResumeCluster"}
    assert actions("untagged") == starts


@pytest.mark.parametrize("name", POLICIES)
def test_iam_knows_every_action(name):
    resource = {"Type": "AWS::IAM::ManagedPolicy", "Properties": {"PolicyDocument": POLICIES[name]}}
    assert lint(json.dumps({"Resources": {"Policy": resource}})) == []
