"""This module builds small releases, each as a mapping of file names to bytes."""

import gzip
import io
import json
import tarfile

FAMILY = "openstack-demo-1-33"

CLASS = """
{{- $name := printf "%s-%s" .Release.Name .Chart.Version }}
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata: {name: "{{ $name }}"}
spec: {workers: {machineDeployments: [{class: small}]}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata: {name: "{{ $name }}", namespace: kube-system}
spec: {flavor: {{ default "small" .Values.flavor | quote }} }
"""


def tag(version="v1"):
    return f"{FAMILY}-{version.replace('.', '-')}"


def archive(files):
    """Return a gzipped tar archive, whose bytes do not depend on the time."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, text in files.items():
            member, data = tarfile.TarInfo(name), text if isinstance(text, bytes) else text.encode()
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return gzip.compress(buffer.getvalue(), mtime=0)


def chart_name(version="v1"):
    return f"{FAMILY}-cluster-class-{version}.tgz"


def image(url, name="node", **options):
    formats = {"disk_format": "raw", "container_format": "bare"}
    return {"url": url, "createOpts": {"name": name, **formats, **options}}


def addon_name(version="v1"):
    return f"{FAMILY}-cluster-addon-{version}.tgz"


def chart(*manifests, overwrite=None, **files):
    """Return an add-on chart's files. A manifest is an object or a text, and may be a template."""
    texts = (each if isinstance(each, str) else json.dumps(each) for each in manifests)
    usual = {
        "Chart.yaml": "{apiVersion: v2, name: addon, version: 1.0.0}",
        "templates/all.yaml": "\n---\n".join(texts),
    }
    return usual | ({"overwrite.yaml": overwrite} if overwrite else {}) | files


def single_chart(version, *manifests, values="values: ''"):
    packed = archive({f"addon/{name}": text for name, text in chart(*manifests).items()})
    return version, {addon_name(version): packed, "cluster-addon-values.yaml": values.encode()}


def stage(name, action="apply", *, before=None, after=None):
    waits = {"waitForPreCondition": before, "waitForPostCondition": after}
    return {"name": name, "action": action} | {key: wait for key, wait in waits.items() if wait}


def stages(version, *, install=None, upgrade=None, **charts):
    """By default, both hooks apply all of the charts in their order."""
    every = [stage(name) for name in charts]
    hooks = {
        "AfterControlPlaneInitialized": every if install is None else install,
        "BeforeClusterUpgrade": every if upgrade is None else upgrade,
    }
    files = {f"{name}/{path}": text for name, each in charts.items() for path, text in each.items()}
    config = json.dumps({"addonStages": hooks}).encode()
    return version, {addon_name(version): archive(files), "clusteraddon.yaml": config}


def release(
    version="v1",
    *,
    images=None,
    node_image="v1",
    templates=CLASS,
    addons=None,
    kubernetes="v1.33.4",
):
    """`addons` is what `single_chart` or `stages` returns. By default it is one empty chart."""
    addon_version, addon_files = addons or single_chart("v1")
    components = {"clusterAddon": addon_version, "nodeImage": node_image}
    versions = {"clusterStack": version, "kubernetes": kubernetes, "components": components}
    chart = {
        "class/Chart.yaml": json.dumps({"apiVersion": "v2", "name": "class", "version": version}),
        "class/templates/all.yaml": templates,
    }
    files = {
        "metadata.yaml": json.dumps({"versions": versions}).encode(),
        chart_name(version): archive(chart),
        **addon_files,
    }
    if images is not None:
        files["node-images.yaml"] = json.dumps({"openStackNodeImages": images}).encode()
    return files


def store(directory, name, files):
    """Write a release into a --release-dir, so that no reader sees half of a file."""
    folder = directory / "cluster-stacks" / name
    aside = folder.with_name(".aside")
    aside.mkdir(parents=True)
    for file, data in files.items():
        (aside / file).write_bytes(data)
    if folder.exists():
        for file in files:
            (aside / file).rename(folder / file)
        aside.rmdir()
    else:
        aside.rename(folder)
    return folder
