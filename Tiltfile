# The edit, rebuild, redeploy loop: see docs/contributing/image.md.

config.define_string("settings", usage="A file to read in place of tilt-settings.yaml")
settings_file = config.parse().get("settings", "tilt-settings.yaml")

settings = {
    "allowed_contexts": [],
    "base_image": "",
    "build_command": "",
    "default_registry": "",
    "image": "ebbtide",
    "local_mode": False,
    "namespace": "ebbtide-system",
    "port": 8080,
    "release_dir": ".release" if os.path.exists(".release") else "examples/cluster-stacks/releases",
    "values": {},
}
for name, value in (read_yaml(settings_file, default={}) or {}).items():
    if name not in settings:
        fail("%s: there is no setting %r. Use: %s" % (settings_file, name, ", ".join(settings)))
    settings[name] = value

# The API server compiles the CEL rules of each CRD, which takes a busy laptop a while.
update_settings(k8s_upsert_timeout_secs=180)
allow_k8s_contexts(settings["allowed_contexts"])
if settings["default_registry"]:
    default_registry(settings["default_registry"])

SOURCES = ["LICENSE", "README.md", "pyproject.toml", "requirements", "src"]
if settings["build_command"]:
    custom_build(
        settings["image"],
        settings["build_command"],
        deps=SOURCES + ["Dockerfile"],
        ignore=["**/__pycache__"],
        skips_local_docker=True,
        disable_push=True,
    )
else:
    build_args = {"BASE_IMAGE": settings["base_image"]} if settings["base_image"] else {}
    docker_build(settings["image"], ".", only=SOURCES, build_args=build_args)


def pack_releases(release_dir, with_addons):
    """Returns a ConfigMap of the releases, and the volume that gives its keys their paths back."""
    root = os.path.abspath(os.path.join(release_dir, "cluster-stacks"))
    if not os.path.exists(root):
        root = os.path.abspath(release_dir)
    data, items, size = {}, [], 0
    for file in sorted(listdir(root, recursive=True)) if os.path.exists(root) else []:
        path = os.path.relpath(file, root)
        # The operator does not read an image's build inputs, which may be large.
        asset = path.split("/")[1] if "/" in path else ""
        if not asset or "-node-image-" in asset:
            continue
        if "-cluster-addon-" in asset and not with_addons:
            continue
        key, content = "file-%d" % len(items), read_file(file)
        size += len(str(content))
        if size > 1024 * 1024:
            fail("release_dir: %s holds more than the 1 MiB that fit in a ConfigMap." % root)
        data[key] = "".join(str(local(["base64"], stdin=content, quiet=True, echo_off=True)).split())
        items.append({"key": key, "path": "cluster-stacks/" + path})
    if not items:
        fail("release_dir: there is no release in %s." % root)
    # A new name replaces the Pod, which would otherwise see a change only at its next resync.
    name = "ebbtide-releases-%x" % (hash(str([data, items])) & 0xFFFFFFFF)
    metadata = {"name": name, "namespace": settings["namespace"]}
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data}
    return config_map, {"name": "releases", "configMap": {"name": name, "items": items}}


values = {"replicas": 1, "logLevel": "debug"}
values.update(settings["values"])
releases = []
if settings["local_mode"]:
    area = read_yaml("charts/ebbtide/values.yaml")["clusterstacks"]
    area.update(clusterAddons=not values.get("clusterstacks", {}).get("providerOnly"))
    area.update(values.get("clusterstacks", {}), enabled=True, source="local")
    config_map, volume = pack_releases(settings["release_dir"], area["clusterAddons"])
    releases = [config_map]
    mount = {"name": volume["name"], "mountPath": area["releaseDir"], "readOnly": True}
    values["clusterstacks"] = area
    values["extraVolumes"] = values.get("extraVolumes", []) + [volume]
    values["extraVolumeMounts"] = values.get("extraVolumeMounts", []) + [mount]

watch_file("charts/ebbtide")
rendered = local(
    ["helm", "template", "ebbtide", "charts/ebbtide", "--values=-"]
    + ["--namespace=" + settings["namespace"], "--set=image.repository=" + settings["image"]],
    stdin=encode_yaml(values),
    quiet=True,
)

namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": settings["namespace"]}}
manifests = [namespace] + releases + [each for each in decode_yaml_stream(rendered) if each]
for manifest in manifests:
    # Or `tilt down` would wait for ever on schedules whose finalizer nobody is left to remove.
    if manifest["kind"] in ("CustomResourceDefinition", "Namespace"):
        manifest["metadata"].setdefault("annotations", {})["tilt.dev/down-policy"] = "keep"
k8s_yaml(encode_yaml_stream(manifests))

k8s_resource(
    [m["metadata"]["name"] for m in manifests if m["kind"] == "Deployment"][0],
    port_forwards=[port_forward(settings["port"], 8080, "metrics", "/metrics", host="127.0.0.1")],
    resource_deps=["uncategorized"],
)

if values.get("clusterstacks", {}).get("enabled"):
    # Tilt's own cluster, even if the kubeconfig's current context changes while it runs.
    cluster = {
        "KUBECONFIG": os.getenv("KUBECONFIG") or os.path.join(os.getenv("HOME"), ".kube/config"),
        "KUBE_CONTEXT": k8s_context(),
    }
    for target in [
        "apply-clusterstack",
        "delete-clusterstack",
        "apply-workload-cluster",
        "delete-workload-cluster",
        "get-kubeconfig-workload-cluster",
    ]:
        local_resource(
            target,
            ["make", target],
            env=cluster,
            auto_init=False,
            trigger_mode=TRIGGER_MODE_MANUAL,
            # A deletion waits for finalizers, and must not hold up the operator's next build.
            allow_parallel=True,
            labels=["cluster-stacks"],
        )
