"""A team's objects of every area, and a seeded chain of what the team does to them."""

from copy import deepcopy
from typing import NamedTuple

from tests.support import objects as o
from tests.support.aws import objects as a
from tests.support.clusterstacks import releases
from tests.support.clusterstacks.team import PROVIDER, TEMPLATE
from tests.support.clusterstacks.workloads import COLOR, topology
from tests.support.openstack.team import NETWORK, SMALL, named, public_key

#: A team has one resource of each of these types that Ebbtide did not build.
LEGACY_TYPES = "EC2Instance", "AutoScalingGroup", "DBInstance"
#: These releases have add-ons. The team's ClusterStack leaves them alone, as it follows `stable`.
ADDON_VERSIONS = "v1-alpha.1", "v2-alpha.1", "v3-alpha.1"


class Part(NamedTuple):
    """An object. Each of its edits is laid over its first spec, and not over the edit before."""

    manifest: dict
    valid: list
    #: The schema lets these in, and the operator has to refuse them or wait.
    invalid: list
    may_be_deleted: bool = True

    def version(self, edit):
        return deepcopy(self.manifest | {"spec": self.manifest["spec"] | edit})


class Step(NamedTuple):
    kind: str
    #: valid, invalid or delete.
    verb: str
    choice: int = 0


def workloads(ns):
    return [o.deployment(ns), o.deployment(ns, "idle", 0), o.stateful_set(ns), o.cron_job(ns)]


def dependency(ns):
    """A shared namespace that is awake only while the team's policy needs it."""
    name = f"{ns}-shared"
    return (
        o.namespace(name, labels={"ebbtide.io/shared": "true"}),
        o.deployment(name),
        o.policy(namespace=name, awake=[], gracePeriod="0s"),
    )


def parts(ns, repository):
    """By kind. Every team's differ only in the namespace."""
    found = _of_schedules(ns) + _of_aws(ns) + _of_openstack(ns)
    found += _sleep_targets(ns) + _of_cluster_stacks(ns) + _of_addons(ns, repository)
    return {part.manifest["kind"]: part for part in found}


def steps(random, parts):
    """Without end. The schedules get more than their share, as they reach into the other areas."""
    kinds = [*parts, "LightsOutNamespaceSchedule", *["SleepPolicy"] * 2]
    while True:
        part = parts[kind := random.choice(kinds)]
        verb = random.choice(
            ["valid"] * 4 + ["invalid"] * bool(part.invalid) + ["delete"] * part.may_be_deleted
        )
        choices = len(getattr(part, verb, [None]))
        yield Step(kind, verb, random.randrange(choices))


def _of_schedules(ns):
    schedule = o.schedule(namespace=ns, grace="0s", **o.ALWAYS_UP)
    never = {"downscale": "0 0 30 2 *"}
    # The policy governs while it exists, so the namespace keeps changing hands.
    spec = {"awake": ["Daily 00:00-24:00"], "gracePeriod": "0s", "dependsOn": [f"{ns}-shared"]}
    edits = [{}, {"awake": []}, {"awake": []}, {"dependsOn": []}]
    return [
        Part(schedule, [{}, o.ALWAYS_DOWN, o.ALWAYS_DOWN], [never]),
        Part(o.policy(namespace=ns, **spec), edits, [{"dependsOn": ["no-such-namespace"]}]),
    ]


def _of_aws(ns):
    def part(kind, valid, invalid=(), **spec):
        return Part(a.aws(kind, ns, kind.lower(), **spec), [{}, *valid], list(invalid))

    def access(level, principal="principal"):
        return {"access": [{"principal": principal, "level": level}]}

    nobody = [access("Read", "nobody")]
    return [
        part("Principal", [{"serviceAccount": "other"}]),
        part("SQSQueue", [{"delaySeconds": 5}, access("Write")], nobody),
        part(
            "S3Bucket",
            [{"versioning": False}, access("Read")],
            nobody,
            deletionPolicy="Delete",
        ),
        part("Postgres", [{"maxCapacity": 8}], sleep="Stop", deletionPolicy="Delete"),
    ]


def _of_openstack(ns):
    def part(kind, valid, invalid, *, may_be_deleted=True, **spec):
        manifest = o.manifest("openstack.ebbtide.io/v1alpha1", kind, ns, "main", spec=spec)
        return Part(manifest, [{}, *valid], invalid, may_be_deleted)

    def rules(*ports, **remote):
        remote = remote or {"remoteIpPrefix": ["10.0.0.0/8"]}
        return {"rules": {"ingress": [{"protocol": "tcp", "port": p, **remote} for p in ports]}}

    def listeners(*ports):
        members = [{"instanceSet": "main", "protocolPort": 80}]
        pool = {"name": "p", "protocol": "TCP", "lbMethod": "ROUND_ROBIN", "members": members}
        each = {"protocol": "TCP", "pools": [pool]}
        return {"listeners": [{"name": f"l{p}", "protocolPort": p, **each} for p in ports]}

    shared = SMALL | {"userDataFrom": {"name": "private", "key": "userData"}}
    v4, v6 = {"cidr": "10.60.0.0/24"}, {"cidr": "fd00:60::/64"}
    joined = {"interfaces": [{"network": {"ref": "main"}}]}
    route = {"destinationCidr": "192.0.2.0/24", "nextHop": "10.60.0.9"}
    return [
        # The Network's deletion would wait for the Router's, which may never come.
        part(
            "Network",
            [{"subnets": [v4, v6]}, {"subnets": [v4 | {"dnsNameservers": ["192.0.2.53"]}]}],
            [{"subnets": [v4, {"cidr": "10.60.0.0/16"}]}],
            may_be_deleted=False,
            subnets=[v4],
        ),
        part(
            "Router",
            [{"routes": [route]}, {"interfaces": []}, {"externalNetwork": {}}],
            [{"externalNetwork": {"name": "no-such-network"}}],
            routes=[],
            **joined,
        ),
        # These two have no valid edits, because every edit would replace them.
        part("KeyPair", [], [{"publicKey": public_key()[:-8]}], publicKey=public_key()),
        part("ServerGroup", [], [], policy="soft-affinity"),
        part("SecurityGroup", [rules(22), rules(80, 443)], [], name="web", allowSelfIPv4=True),
        part(
            "InstanceSet",
            [
                # Each list of names contains the shorter ones, as a rename waits for consent.
                {"instanceConfig": named("a", "b")},
                {"instanceConfig": named("a", "b", "c")},
                {"sharedConfig": shared | {"metadata": {"tier": "web"}, "floatingIP": {}}},
            ],
            [{"sharedConfig": shared | {"flavorName": "no-such-flavor"}}],
            sleep="Stop",
            sharedConfig=shared,
            instanceConfig=named("a"),
        ),
        part(
            "LoadBalancer",
            [listeners(80, 443), listeners(80, 443, 8443)],
            [{"vipNetwork": {"name": "no-such-network"}}],
            vipNetwork=NETWORK["network"],
            **listeners(80),
        ),
        part("Volume", [{"metadata": {"tier": "data"}}], [], size=1, deletionPolicy="Delete"),
    ]


def imported_port(ns, id_):
    """Something else made this port. Each deletion lets go of it, and each creation imports it."""
    spec = NETWORK | {"importId": id_}
    manifest = o.manifest("openstack.ebbtide.io/v1alpha1", "Port", ns, "main", spec=spec)
    return Part(manifest, [{}], [{"macAddress": "fa:16:3e:00:00:01"}])


def _sleep_targets(ns):
    """Each edit that narrows a target at night must wake what it lets go of."""
    of_aws = o.sleep_target(ns, types=list(LEGACY_TYPES))
    of_openstack = o.manifest(
        "openstack.ebbtide.io/v1alpha1",
        "OpenStackSleepTarget",
        ns,
        "legacy",
        spec={"sleep": "Stop"},
    )
    narrower = [{}, {}, {"tags": {"tier": "none"}}]
    return [
        Part(of_aws, [*narrower, {"types": ["AutoScalingGroup"]}], [{"region": "us-west-2"}]),
        Part(of_openstack, narrower, [{"identityRef": {"name": "no-such-secret"}}]),
    ]


def _of_cluster_stacks(ns):
    spec = {
        "provider": "openstack",
        "name": "demo",
        "kubernetesVersion": "1.33",
        "autoSubscribe": False,
        "versions": ["v1"],
        "providerRef": {"apiVersion": PROVIDER, "kind": TEMPLATE, "name": "main"},
    }
    stack = o.manifest("clusterstack.x-k8s.io/v1alpha1", "ClusterStack", ns, "main", spec=spec)
    valid = [{}, {"versions": ["v1", "v2"]}, {"versions": ["v2"]}]
    first, second, broken = ({"topology": topology(version)} for version in ADDON_VERSIONS)
    recolored = {"topology": topology(ADDON_VERSIONS[0], "blue")}
    cluster = o.manifest("cluster.x-k8s.io/v1beta1", "Cluster", ns, "stacked", spec=first)
    return [
        Part(stack, valid, [{"versions": ["v1", "v9"]}]),
        # A new Cluster would find the old one's add-ons, as they share one API server.
        Part(cluster, [first, second, recolored], [broken], may_be_deleted=False),
    ]


def stack_addons():
    """By version. The second moves an object and drops a stage, and the third fails half way."""

    def chart(*names, values=f"{COLOR}\n  team: {{{{ .Cluster.metadata.namespace }}}}"):
        data = {"color": "{{ .Values.color }}"}
        named = (
            o.manifest("v1", "ConfigMap", "", f"{{{{ .Values.team }}}}-{n}", data=data)
            for n in names
        )
        return releases.chart(*named, overwrite=values)

    charts = [
        {"a": chart("kept", "moved", "first"), "dropped": chart("dropped")},
        {"a": chart("kept", "second"), "b": chart("moved")},
        {"a": chart("kept", "third"), "b": chart(values="{{ fail `broken` }}")},
    ]
    return {v: releases.stages(v, **each) for v, each in zip(ADDON_VERSIONS, charts, strict=True)}


def _of_addons(ns, repository):
    def helm(**more):
        private = [{"secretKeyRef": {"name": "private"}}]
        usual = {"repo": repository.url, "chart": "demo", "version": "1.0.0", "valuesFrom": private}
        return {"helm": usual | {"values": {"color": "${ .ClusterName }"}} | more}

    def targets(*names):
        return {"targets": [{"clusterName": n, "defaultNamespace": f"{ns}-{n}"} for n in names]}

    spec = helm() | targets("c1") | {"downstreamResources": [{"kind": "Secret", "name": "private"}]}
    helm_op = o.manifest("fleet.cattle.io/v1alpha1", "HelmOp", ns, "main", spec=spec)
    valid = [{}, helm(version="2.0.0"), helm(values={"color": "red"}), targets("c1", "c2")]
    invalid = [helm(version="9.0.0"), helm(values={"color": "${ .Nothing.here }"})]
    return [Part(helm_op, valid, invalid)]
