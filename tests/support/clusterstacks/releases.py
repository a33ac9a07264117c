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


def release(version="v1", *, images=None, node_image="v1", templates=CLASS):
    components = {"clusterAddon": "v1", "nodeImage": node_image}
    versions = {"clusterStack": version, "kubernetes": "v1.33.4", "components": components}
    chart = {
        "class/Chart.yaml": json.dumps({"apiVersion": "v2", "name": "class", "version": version}),
        "class/templates/all.yaml": templates,
    }
    files = {
        "metadata.yaml": json.dumps({"versions": versions}).encode(),
        chart_name(version): archive(chart),
        f"{FAMILY}-cluster-addon-v1.tgz": archive({"addon/Chart.yaml": "name: addon"}),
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
