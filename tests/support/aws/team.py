"""This module shows one namespace as its team and its AWS account see it."""

import base64
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cache

from aiobotocore.session import get_session
from botocore.exceptions import ClientError

from ebbtide.reconcilers.aws.kinds import KINDS
from tests.support import objects as o
from tests.support import team
from tests.support.aws import objects as a


@cache
def _session():
    """All tests share one session, which is slow to build, as they all use one account."""
    session = get_session()
    # Without credentials in the environment, botocore would ask a metadata address for some.
    for provider in "container-role", "iam-role":
        session.get_component("credential_provider").remove(provider)
    return session


class Cloud:
    """This is the tests' own AWS client, used as in `await cloud.s3.list_buckets()`."""

    @classmethod
    @asynccontextmanager
    async def at(cls, endpoint, region, assumed=None):
        """`assumed` has the credentials that AssumeRole has returned."""
        options = {"endpoint_url": endpoint, "region_name": region}
        if assumed:
            options["aws_access_key_id"] = assumed["AccessKeyId"]
            options["aws_secret_access_key"] = assumed["SecretAccessKey"]
            options["aws_session_token"] = assumed["SessionToken"]
        async with AsyncExitStack() as stack:
            yield cls(stack, options)

    def __init__(self, stack, options):
        self._stack, self._options, self._clients = stack, options, {}

    def __getattr__(self, service):
        cloud = self

        class Service:
            def __getattr__(self, operation):
                return lambda **parameters: cloud._call(service, operation, parameters)

        return Service()

    async def _call(self, service, operation, parameters):
        if service not in self._clients:
            client = _session().create_client(service, **self._options)
            self._clients[service] = await self._stack.enter_async_context(client)
        return await getattr(self._clients[service], operation)(**parameters)

    async def stacks(self, namespace):
        found, token = [], {}
        while True:
            page = await self.cloudformation.describe_stacks(**token)
            found += [s for s in page["Stacks"] if tags(s).get("ebbtide.io/namespace") == namespace]
            if not page.get("NextToken"):
                return found
            token = {"NextToken": page["NextToken"]}


def tags(thing):
    return {tag["Key"]: tag["Value"] for tag in thing.get("Tags", thing.get("TagSet", []))}


async def code_of(call):
    """Return the code of the error that a call ends in, or None if it succeeds."""
    try:
        await call
    except ClientError as error:
        return error.response["Error"]["Code"]
    return None


class Team(team.Team):
    area = "aws"

    def __init__(self, cluster, cloud, namespace, start, *, is_real):
        super().__init__(cluster, namespace, start, patience=3600 if is_real else 90)
        self.cloud = cloud
        self.flags = {} if is_real else {"aws_poll_period": "20ms", "aws_rate_limit": 1000}
        kinds = [kind.name for kind in KINDS]
        self.grant = a.grant(namespace, namespaces=[namespace], kinds=kinds, stack=a.stack_rights())

    async def secret(self, name="main"):
        stored = await self.cluster.get(o.manifest("v1", "Secret", self.ns, name))
        return stored and {k: base64.b64decode(v).decode() for k, v in stored["data"].items()}

    async def output(self, obj, name):
        return (await self.cluster.status(obj, "outputs"))[name]

    async def stacks(self):
        return await self.cloud.stacks(self.ns)

    async def queue(self, secret="main", key="QueueURL"):
        url = (await self.secret(secret))[key]
        reply = await self.cloud.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])
        return reply["Attributes"]

    async def database(self, obj):
        identifier = await self.output(obj, "ClusterIdentifier")
        reply = await self.cloud.rds.describe_db_clusters(DBClusterIdentifier=identifier)
        return reply["DBClusters"][0]

    async def rights(self, principal):
        """Return the actions that a Principal's role has on each resource, according to IAM."""
        metadata, rights = principal["metadata"], {}
        whose = {"ebbtide.io/kind": "Principal", "ebbtide.io/name": metadata["name"]}
        stacks = await self.cloud.stacks(metadata["namespace"])
        (stack,) = [stack for stack in stacks if whose.items() <= tags(stack).items()]
        (role,) = [o["OutputValue"] for o in stack["Outputs"] if o["OutputKey"] == "IAMRoleName"]
        for name in (await self.cloud.iam.list_role_policies(RoleName=role))["PolicyNames"]:
            with suppress(ClientError):  # It may have gone since it was listed.
                reply = await self.cloud.iam.get_role_policy(RoleName=role, PolicyName=name)
                for statement in reply["PolicyDocument"]["Statement"]:
                    resources = statement["Resource"]
                    for resource in [resources] if isinstance(resources, str) else resources:
                        rights.setdefault(resource, set()).update(statement["Action"])
        return rights
