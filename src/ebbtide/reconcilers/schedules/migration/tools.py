"""This module names the tools that can be migrated from, and recognizes their Pods."""

from typing import NamedTuple

from ebbtide.reconcilers.schedules.migration.objects import Found
from ebbtide.watchers.resources import Json


class Tool(NamedTuple):
    name: str
    #: The last part of its image's name is one of these, whatever the registry.
    images: tuple[str, ...]
    #: It holds the Lease of this name, if it elects a leader.
    lease: str = ""

    def container_in(self, found: Found) -> Json | None:
        """Return the container in which a Pod or a workload runs the tool, if it has one."""
        for container in found.pod_spec.get("containers") or ():
            image = str(container.get("image")).partition("@")[0].rpartition("/")[2]
            if image.partition(":")[0].lower() in self.images:
                return dict(container)
        return None


KUBE_GREEN = Tool("kube-green", ("kube-green",), "2bd226ed.kube-green.com")
PY = Tool("py-kube-downscaler", ("py-kube-downscaler", "kube-downscaler"))
GO = Tool(
    "go-kube-downscaler",
    ("gokubedownscaler", "gokubedownscaler-webhook", "go-kube-downscaler"),
    "downscaler-lease",
)
TOOLS = {each.name: each for each in (KUBE_GREEN, PY, GO)}
