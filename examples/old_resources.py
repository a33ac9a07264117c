"""This module makes a database and a host in the AWS emulator, as Terraform might have."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import botocore.session


class OldResources:
    def __init__(self, variables: Mapping[str, str]) -> None:
        """`variables` are the sandbox's, and give the emulator's address and credentials."""
        self._variables = variables

    def create(self, namespace: str) -> None:
        owner = f"{self._variables['EBBTIDE_CLUSTER_NAME']}/{namespace}"
        tags = [{"Key": "ebbtide:namespace", "Value": owner}]
        self._client("rds").create_db_instance(
            DBInstanceIdentifier="billing",
            DBInstanceClass="db.t3.medium",
            Engine="postgres",
            AllocatedStorage=20,
            MasterUsername="billing",
            ManageMasterUserPassword=True,
            Tags=tags,
        )
        self._client("ec2").run_instances(
            ImageId="ami-12345678",
            InstanceType="t3.micro",
            MinCount=1,
            MaxCount=1,
            TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
        )

    def describe(self) -> str:
        """Return their states, as the emulator itself reports them."""
        reply = self._client("rds").describe_db_instances(DBInstanceIdentifier="billing")
        database = reply["DBInstances"][0]["DBInstanceStatus"]
        reply = self._client("ec2").describe_instances()
        host = reply["Reservations"][0]["Instances"][0]["State"]["Name"]
        return f"AWS says: the old database is {database}, and the old host is {host}."

    def _client(self, service: str) -> Any:
        return botocore.session.get_session().create_client(
            service,
            endpoint_url=self._variables["AWS_ENDPOINT_URL"],
            region_name=self._variables["AWS_REGION"],
            aws_access_key_id=self._variables["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self._variables["AWS_SECRET_ACCESS_KEY"],
        )


if __name__ == "__main__":
    if not os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://127.0.0.1:"):
        sys.exit("Run `ebbtide sandbox up --with aws` and `source .sandbox/env` first.")
    resources = OldResources(os.environ)
    if sys.argv[1:] not in (["create"], ["show"]):
        sys.exit("Give one argument, which is create or show.")
    if sys.argv[1] == "create":
        resources.create("default")
    print(resources.describe())
