"""What describes a type of resource, and the diff that most types share."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar, NamedTuple

from ebbtide.reconcilers.openstack.resources.markers import MarkerLine
from ebbtide.watchers.resources import Json


class CloudRequest(NamedTuple):
    #: Goes on from "Cannot", and from "Asked OpenStack to".
    purpose: str
    service: str
    method: str
    path: str
    body: Json | None = None
    microversion: str | None = None


class Unchangeable(Exception):
    """No request leads from what is there to what is wanted."""


class ResourceType:
    """By default one of Neutron's: marked in its description, and changed at once by a PUT."""

    #: It is a part of every marker, so it must never change.
    name: ClassVar[str]
    service: ClassVar[str] = "network"
    path: ClassVar[str]
    #: The field that holds one in a body. With an s, a list.
    field: ClassVar[str]
    list_path: ClassVar[str] = ""
    #: Whether a write only begins the work, so that a pass can make no second one.
    is_asynchronous: ClassVar[bool] = False
    #: If it is found to be gone, another is made only with consent.
    stores_data: ClassVar[bool] = False
    #: What is lost when one is replaced.
    lost_if_replaced: ClassVar[str] = "its address"
    #: Changed only by replacing it.
    immutable: ClassVar[tuple[str, ...]] = ()
    #: What a field goes back to when the spec drops it. Any other is left as it is.
    resets: ClassVar[Mapping[str, Any]] = {}
    #: Mappings from which a key can be removed.
    exact: ClassVar[tuple[str, ...]] = ()

    def describe(self, raw: Json) -> str:
        return f"the {self.name} {raw.get('name') or raw.get('id', '')}".rstrip()

    def subject(self, raw: Json) -> str:
        """To begin a sentence."""
        return "T" + self.describe(raw)[1:]

    def url(self, raw: Json, *more: str) -> str:
        return "/".join([self.path, raw["id"], *more])

    def owner_query(self, project: str, owner: str) -> Json | None:
        """Return the query that lists one owner's resources, or None if the service has none."""
        return None

    def project_query(self, project: str) -> Json:
        """Return the query that lists all of a project's resources."""
        return {"project_id": project}

    def with_marker(self, wanted: Json, mark: MarkerLine) -> Json:
        return wanted | {"description": f"{wanted.get('description', '')} {mark}".lstrip()}

    def marker_of(self, raw: Json) -> MarkerLine | None:
        return MarkerLine.read(raw.get("description"))

    def is_gone(self, raw: Json) -> bool:
        return False

    def busy(self, raw: Json) -> str | None:
        """Its state, if that has to pass before a write."""
        return None

    def can_delete_while_busy(self, raw: Json) -> bool:
        """Whether it can be deleted although it is busy."""
        return False

    def fault(self, raw: Json) -> str | None:
        """Why it is broken, if no request but a deletion will help."""
        return None

    def never_ready(self, raw: Json) -> bool:
        """Whether one that is broken has never worked, so that nothing is lost with it."""
        return False

    def immutable_changes(self, wanted: Json, raw: Json) -> list[str]:
        """The fixed fields that differ."""
        return [
            name
            for name in self.immutable
            if name in wanted and not covers(wanted[name], raw.get(name))
        ]

    def immutable_values(self, wanted: Json) -> object:
        """What a replacement would be, so that consent to one is none to another."""
        return [wanted.get(name) for name in self.immutable]

    def creation(self, wanted: Json) -> CloudRequest:
        body = {name: value for name, value in wanted.items() if name != "tags"}
        return self._creating({self.field: body})

    def changes(self, wanted: Json, raw: Json) -> Iterator[CloudRequest]:
        yield from self._putting({k: v for k, v in wanted.items() if k != "tags"}, raw)
        if "tags" in wanted and set(wanted["tags"]) != set(raw.get("tags", ())):
            yield self.request(
                "tag", "PUT", raw, "tags", body={"tags": sorted(set(wanted["tags"]))}
            )

    def disrupts(self, request: CloudRequest) -> bool:
        """Whether this one of its `changes` interrupts the server that uses it."""
        return False

    def users(self, raw: Json) -> list[str]:
        """The IDs of the servers and other devices that keep it from being deleted."""
        return []

    def deletion(self, raw: Json) -> CloudRequest:
        return self.request("delete", "DELETE", raw)

    def request(
        self, verb: str, method: str, raw: Json, *more: str, body: Json | None = None
    ) -> CloudRequest:
        return CloudRequest(
            f"{verb} {self.describe(raw)}", self.service, method, self.url(raw, *more), body
        )

    def _creating(self, body: Json) -> CloudRequest:
        return CloudRequest(
            f"create {self.describe(body[self.field])}", self.service, "POST", self.path, body
        )

    def _differing(self, wanted: Json, raw: Json) -> Json:
        # A field that the cloud does not show belongs to an extension that it does not have.
        fields = {name: value for name, value in self.resets.items() if name in raw} | wanted
        return {
            name: value
            for name, value in fields.items()
            if name not in self.immutable
            and not (
                value == (raw.get(name) or {})
                if name in self.exact
                else covers(value, raw.get(name))
            )
        }

    def _putting(self, wanted: Json, raw: Json) -> Iterator[CloudRequest]:
        if differing := self._differing(wanted, raw):
            yield self.request("update", "PUT", raw, body={self.field: differing})


def covers(wanted: Any, actual: Any) -> bool:
    """Whether `actual` is `wanted`, but for order and for the fields that the cloud fills in."""
    if wanted in (None, "", [], {}):
        return actual in (None, "", [], {})
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(covers(v, actual.get(k)) for k, v in wanted.items())
    if not isinstance(wanted, list):
        return bool(wanted == actual)
    left = list(actual or ())
    # The most exact first, or a vague one could take its match.
    for item in sorted(wanted, key=lambda each: -len(each) if isinstance(each, dict) else 0):
        if (match := next((each for each in left if covers(item, each)), None)) is None:
            return False
        left.remove(match)
    return not left


def creation_time(raw: Json) -> datetime:
    return _time(raw, "created", "created_at")


def last_update_time(raw: Json) -> datetime:
    return _time(raw, "updated", "updated_at", "created_at")


def _time(raw: Json, *fields: str) -> datetime:
    """Cinder and Octavia leave out the zone."""
    text = next(filter(None, map(raw.get, fields)), "1970-01-01")
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def omit_none(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
