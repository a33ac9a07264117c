"""Writes tests/release/golden/ by running the released commit's code, which it takes from git."""

import asyncio
import copy
import re
import sys
import tempfile
from pathlib import Path

import yaml

from tests.support import objects
from tests.support.release import checkout, golden, interfaces
from tests.support.servers import sandboxes
from tests.support.servers.files import Files

EXAMPLES = (
    *("aws.yaml", "openstack.yaml", "environment.yaml", "schedules.yaml"),
    *("addons/cluster.yaml", "addons/helmop.yaml"),
)

#: The released manual has these in code font, but they are kinds, values or keys of Secrets.
NOT_REASONS = """
    AllMatches Cluster ClusterPrimaryRedisHostname ClusterPrimaryRedisPort
    ClusterReaderRedisHostname ControlPlane DLQueueArn DLQueueURL Database Delete Endpoint
    IAMRoleArn IAMRoleName ImageRepositoryName InfrastructureCluster KUBECONFIG List
    MachineDeployment NoEcho OK PATH Password Port QueueArn QueueURL Read ReadEndpoint ReadWrite
    Retain Rollout SecretAuthToken Shelve Snapshot Spec Stage Type Username Write
"""
#: Reasons and condition types that it does not have in code font.
UNDOCUMENTED_REASONS = """
    Adopted AssetsClientAPIAvailable Awake CloudAvailable ClusterStackReleaseAssetsReady
    ClusterStackReleaseDownloaded ClusterStackReleasesSynced DatabaseNotAvailable Down
    DriftCorrected FallingAsleep HashesNotSubscribed HelmChartApplied Holiday ImageDeleted
    ImageKept ImportStarted ImportedEarlier Importing InSync Installed LeftAlone Matched
    NewerTemplate NoMatch NotChecked OpenStackImageActive OpenStackImageImportStarted
    OpenStackImageServiceClientAvailable OpenStackNodeImageReleasesReady Override Processed
    ProviderClusterStackReleaseReady ProviderClusterStackReleasesSynced Recovered ReleasesSynced
    Removed Retained Schedule ServerAsleep SleepNotEnabled Stopping Uninstalled Upgraded Waiting
"""


def manifests(release):
    """The examples, and two objects that bring out the keys of `plan` which those do not."""
    found = [
        document
        for name in EXAMPLES
        for document in yaml.safe_load_all((release.root / "examples" / name).read_text())
    ]
    broken = copy.deepcopy(next(each for each in found if each["kind"] == "HelmOp"))
    broken["metadata"]["name"] = "broken"
    broken["spec"]["helm"]["values"] = {"broken": "${ .NoSuchField }"}
    late = objects.override("support", "Up", "2027-12-23T02:00:00Z")
    return [*found, broken, late]


def reasons(release):
    """The reasons of conditions and Events, and the types of conditions."""
    pages = (page for page in (release.root / "docs").glob("*.md") if page.name != "fields.md")
    documented = {word for page in pages for word in re.findall(r"`(\w+)`", page.read_text())}
    wanted = documented.difference(NOT_REASONS.split()).union(UNDOCUMENTED_REASONS.split())
    return [word for word in interfaces.reasons(release) if word in wanted]


async def endpoints(release, sandbox, directory):
    async with Files().serving() as nothing:
        helm = sandbox.bin / "helm"
        return await interfaces.endpoints(release, sandbox.kubeconfig, directory, helm, nothing.url)


def main(directory):
    (directory / "release").mkdir()
    release = checkout.released(directory / "release")
    for name in "crds", "chart_values", "commands", "variables", "metadata_keys", "make_targets":
        golden.write(name, getattr(interfaces, name)(release))
    golden.write("reasons", reasons(release))
    golden.write("manifests", *manifests(release))
    crds = interfaces.crd_manifests(release)
    with sandboxes.running(directory / "sandbox", extras=["cluster-api"], crds=crds) as sandbox:
        golden.write("plan", interfaces.plan(release, golden.MANIFESTS, sandbox.bin / "helm"))
        golden.write("endpoints", asyncio.run(endpoints(release, sandbox, directory)))


if __name__ == "__main__":
    if not checkout.has_history():
        sys.exit(f"This needs git, and a clone that has the commit {checkout.RELEASE}.")
    with tempfile.TemporaryDirectory(prefix="ebbtide-golden-") as temporary:
        main(Path(temporary))
