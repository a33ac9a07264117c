"""`make demo-aws`: a shop gets its AWS services, and its database sleeps. AWS is an emulator."""

from pathlib import Path

from stage import kubectl, perform, say

from ebbtide.sandbox.control_plane import Sandbox

EXAMPLE = str(Path(__file__).with_name("aws.yaml"))
STATE = "custom-columns=NAME:.metadata.name,READY:.status.conditions[0].status,RDS:.status.state"


def set_power(sandbox: Sandbox, power: str) -> None:
    kubectl(sandbox, "annotate", "--overwrite", "postgres/db", f"ebbtide.io/power={power}")
    sandbox.kubectl(
        "wait", f"--for=jsonpath={{.status.power}}={power}", "--timeout=120s", "postgres/db"
    )
    kubectl(sandbox, "get", "postgres", "-o", STATE)


def tell_the_story(sandbox: Sandbox) -> None:
    say("A shop asks for a role, a bucket, a queue, a registry, a database and a cache.")
    print(sandbox.kubectl("apply", "-f", EXAMPLE))
    sandbox.kubectl("wait", "--for=condition=Ready", "--timeout=180s", "-f", EXAMPLE)
    say("Each is now a CloudFormation stack.")
    columns = "KIND:.kind,NAME:.metadata.name,READY:.status.conditions[0].status"
    print(
        sandbox.kubectl(
            "get", "-f", EXAMPLE, "-o", f"custom-columns={columns},STACK:.status.stack.name"
        )
    )

    say("The application finds them through Secrets, and its ServiceAccount has just this access.")
    kubectl(sandbox, "get", "secrets")
    kubectl(sandbox, "get", "principal/shop", "-o", "jsonpath={.status.access}")

    say("Evening: the database stops, and stays Ready.")
    set_power(sandbox, "asleep")
    say("Morning.")
    set_power(sandbox, "awake")


if __name__ == "__main__":
    perform(tell_the_story, "aws")
