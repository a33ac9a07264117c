"""This module defines a ClusterAddon's record of what it has applied to its workload cluster.

The record is an annotation. A status would not do, because cluster-stack-operator's CRD drops
unknown fields and a restored backup has no status. It holds only names and digests.
"""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple, Self

import msgspec

from ebbtide.watchers.resources import Json

INVENTORY = "ebbtide.io/inventory"


class Identity(NamedTuple):
    """This names an object of the add-ons. It has no namespace, as all go to kube-system."""

    group: str
    kind: str
    name: str


class _Record(msgspec.Struct, rename="camel", omit_defaults=True):
    pass


class Entry(_Record):
    """This is one object that is on the workload cluster, or is about to be applied to it."""

    api_version: str
    kind: str
    name: str
    namespace: str = ""
    #: These stages render the object. It is pruned once there is none.
    stages: list[str] = []
    #: This is a digest of the fields as they were applied. It is empty until they have been.
    fields: str = ""

    @classmethod
    def of(cls, manifest: Json) -> Self:
        return cls(manifest["apiVersion"], manifest["kind"], manifest["metadata"]["name"])

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def identity(self) -> Identity:
        # The version is left out, or an object that moved to a new one would be pruned.
        return Identity(self.api_version.rpartition("/")[0], self.kind, self.name)


class AppliedStage(_Record):
    """This says what one stage's objects were rendered from."""

    #: This is the `source` of the add-ons that the stage's chart came from. It is empty if the
    #: stage has never been applied, and only keeps objects that have moved to it.
    source: str = ""
    #: This is a digest of the values. It is empty until all of the objects have been applied.
    values: str = ""
    #: This is a digest of the template and the objects from which the values were last rendered.
    inputs: str = ""


class Run(_Record):
    """This is an installation or an upgrade that has begun and has not ended."""

    source: str
    hook: str
    #: Each stage that has begun has its phase here, under its action and its name.
    phases: dict[str, str] = {}


class Inventory(_Record):
    version: Literal[1]
    #: This is the `source` of the add-ons whose stages last ran to their end.
    source: str = ""
    run: Run | None = None
    #: This value of the annotation `ebbtide.io/reconcile-at` has been acted on.
    reconcile_at: str | None = None
    stages: dict[str, AppliedStage] = {}
    objects: list[Entry] = []

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read the annotation, or raise `ValueError`."""
        try:
            return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError as error:
            raise ValueError(str(error)) from None

    def as_text(self) -> str:
        return msgspec.json.encode(self).decode()

    def add(self, stage: str, entries: Iterable[Entry]) -> list[Entry]:
        """Record that a stage renders these objects, and return the inventory's own entries."""
        self.stages.setdefault(stage, AppliedStage())
        known, added = {each.identity: each for each in self.objects}, []
        for entry in entries:
            added.append(own := known.setdefault(entry.identity, entry))
            if stage not in own.stages:
                own.stages.append(stage)
        self.objects = list(known.values())
        return added

    def note_overwritten(self, identities: Collection[Identity], source: str) -> None:
        """Mark as not applied the stages of other sources that have one of these objects.

        A rollback to such a source must apply them again, though their charts are the same.
        """
        for entry in (each for each in self.objects if each.identity in identities):
            for stage in (self.stages[name] for name in entry.stages):
                if stage.source != source:
                    stage.values = ""

    def has_stage(self, stage: str) -> bool:
        """Return whether some version of a stage has been applied to the cluster."""
        return stage in self.stages and bool(self.stages[stage].source)

    def of_stage(self, stage: str) -> list[Entry]:
        return [each for each in self.objects if stage in each.stages]

    def drop_stage(self, stage: str) -> None:
        """Forget a stage. The objects that no other stage renders are then left over."""
        self.stages.pop(stage, None)
        for entry in self.of_stage(stage):
            entry.stages.remove(stage)

    def remove(self, identity: Identity) -> None:
        self.objects = [each for each in self.objects if each.identity != identity]

    @property
    def left_over(self) -> list[Entry]:
        """Return the objects that no stage renders any more."""
        return [each for each in self.objects if not each.stages]
