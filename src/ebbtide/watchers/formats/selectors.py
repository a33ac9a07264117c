"""This module evaluates label selectors as the API server does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist"]

DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
LABEL_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
LABEL_KEY = rf"({DNS_LABEL}(\.{DNS_LABEL})*/)?{LABEL_NAME}"


def is_namespace_name(text: str) -> bool:
    return len(text) <= 63 and re.fullmatch(DNS_LABEL, text) is not None


def is_object_name(text: str) -> bool:
    return len(text) <= 253 and re.fullmatch(rf"{DNS_LABEL}(\.{DNS_LABEL})*", text) is not None


def is_label_key(text: str) -> bool:
    return len(text.rpartition("/")[0]) <= 253 and re.fullmatch(LABEL_KEY, text) is not None


def is_label_value(text: str) -> bool:
    return not text or re.fullmatch(LABEL_NAME, text) is not None


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: Operator
    values: frozenset[str] = frozenset()

    def matches(self, labels: Mapping[str, str]) -> bool:
        match self.operator:
            case "In":
                return labels.get(self.key) in self.values
            case "NotIn":
                return labels.get(self.key) not in self.values
            case "Exists":
                return self.key in labels
            case "DoesNotExist":
                return self.key not in labels


@dataclass(frozen=True, slots=True)
class Selector:
    """This matches when every requirement does, so an empty selector matches everything."""

    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)
