"""This module finds the namespaces in which RBAC may let a user read the SleepStatus.

Kubernetes cannot list what a user may see, and a review for each of thousands of namespaces would
be slow. This only chooses which namespaces to review, and grants nothing.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

from ebbtide.reconcilers.schedules.api.sleepstatus import NAME, SLEEP_STATUSES
from ebbtide.watchers.client import Client
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.kinds import CLUSTER_ROLES, ROLE_BINDINGS, ROLES
from ebbtide.watchers.resources import Json, Key, Object, Resource, identity
from ebbtide.web.portal.auth.signin import User


@dataclass(frozen=True, slots=True, kw_only=True)
class Role(Object):
    lets_read: bool

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        return cls(
            **identity(resource, raw), lets_read=any(map(_lets_read, raw.get("rules") or ()))
        )


def _lets_read(rule: Json) -> bool:
    wanted = {"apiGroups": SLEEP_STATUSES.group, "resources": SLEEP_STATUSES.plural, "verbs": "get"}
    is_named = NAME in (rule.get("resourceNames") or [NAME])
    return is_named and all({word, "*"} & set(rule.get(key, ())) for key, word in wanted.items())


@dataclass(frozen=True, slots=True, kw_only=True)
class RoleBinding(Object):
    #: The key of a ClusterRole has no namespace.
    role: Key
    #: Each is a pair of `User` or `Group`, and a name.
    subjects: tuple[tuple[str, str], ...]

    @classmethod
    def from_json(cls, resource: Resource, raw: Json) -> Self:
        namespace, role = raw["metadata"]["namespace"], raw["roleRef"]
        return cls(
            **identity(resource, raw),
            role=Key(namespace if role["kind"] == ROLES.kind else "", role["name"]),
            subjects=tuple(_subject(each, namespace) for each in raw.get("subjects") or ()),
        )


def _subject(subject: Json, namespace: str) -> tuple[str, str]:
    if subject["kind"] != "ServiceAccount":
        return subject["kind"], subject["name"]
    return (
        "User",
        f"system:serviceaccount:{subject.get('namespace') or namespace}:{subject['name']}",
    )


class Bindings:
    def __init__(self, client: Client) -> None:
        self._roles = Informer(client, ROLES, Role.from_json)
        self._cluster_roles = Informer(client, CLUSTER_ROLES, Role.from_json)
        self._bindings = Informer(
            client, ROLE_BINDINGS, RoleBinding.from_json, index=lambda each: each.subjects
        )
        self.informers: list[Informer[Any]] = [self._roles, self._cluster_roles, self._bindings]

    def namespaces_of(self, user: User) -> set[str]:
        subjects: list[Hashable] = [("User", user.name), *(("Group", g) for g in user.groups)]
        bindings = (each for subject in subjects for each in self._bindings.store.indexed(subject))
        return {each.key.namespace for each in bindings if self._lets_read(each.role)}

    def _lets_read(self, key: Key) -> bool:
        role = (self._roles if key.namespace else self._cluster_roles).store.get(key)
        return role is not None and role.lets_read
