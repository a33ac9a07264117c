"""This module parses YAML or JSON that somebody else wrote, within limits, and writes YAML."""

import codecs
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

import yaml

#: One text may hold this many values, once its aliases are expanded.
MOST_VALUES = 500_000
DEEPEST_NESTING = 100
#: Aliases may add this many characters to one text.
LARGEST_EXPANSION = 16 * 2**20


class Unreadable(Exception):
    """A text cannot be parsed. The message follows the text's name: "line 3 is not valid YAML"."""

    def __init__(self, message: str, *, discreet: str = "") -> None:
        super().__init__(message)
        #: This is the message without the parser's own words, which may quote a password.
        self.discreet = discreet or message


# The type stubs of PyYAML do not let a subclass of its C loader add constructors.
_LIBYAML: Any = yaml.CSafeLoader


class Loader(_LIBYAML):  # type: ignore[misc]
    allows_repeats = False

    def __init__(self, text: Any) -> None:
        super().__init__(text)
        self._flattened: set[yaml.Node] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Refuse a repeated key, as kubectl does. PyYAML would keep the last in silence."""
        # This is checked only once, as afterwards a mapping also holds the merged keys that it
        # overrides.
        if not self.allows_repeats and node not in self._flattened:
            self._flattened.add(node)
            seen = set()
            for key, _ in node.value:
                if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                    if key.value in seen:
                        raise _refusal(key, f"{key.value!r} is given twice", "a key is given twice")
                    seen.add(key.value)
        super().flatten_mapping(node)


class GoLoader(Loader):
    """GoLoader reads YAML as kubectl and Helm do: 22:30 is text, and 1e3 and `y` are not."""

    yaml_implicit_resolvers: ClassVar[dict[str, Any]] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        if isinstance(node, yaml.MappingNode):
            self.flatten_mapping(node)
            # Keys become text before any is stored, as to Python the keys 1 and true are equal.
            node.value = [(self._as_text(key), value) for key, value in node.value]
        return super().construct_mapping(node, deep)

    def _as_text(self, key: yaml.Node) -> yaml.Node:
        if not isinstance(key, yaml.ScalarNode) or isinstance(v := self.construct_object(key), str):
            return key
        return yaml.ScalarNode(f"{_TAG}str", json.dumps(v), key.start_mark)

    def boolean(self, node: yaml.ScalarNode) -> bool:
        return _BOOLEANS[self.construct_scalar(node).lower()]

    def number(self, node: yaml.ScalarNode) -> int | float | str:
        text: str = self.construct_scalar(node)
        if re.fullmatch(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)", text):
            raise _refusal(node, f"JSON has no {text}: quote it", "JSON has no such number")
        plain = text if text.startswith(".") else text.replace("_", "")
        with suppress(ValueError):
            whole = int(plain, 8 if re.fullmatch("[-+]?0[0-7]+", plain) else 0)
            if -(2**63) <= whole < 2**64:
                return whole
        is_decimal = re.fullmatch(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", plain)
        if is_decimal and math.isfinite(real := float(plain)):
            return int(real) if real.is_integer() and abs(real) < 2**63 else real
        return text

    def binary(self, node: yaml.ScalarNode) -> str:
        return bytes(self.construct_yaml_binary(node)).decode(errors="replace")


class ManifestLoader(GoLoader):
    """ManifestLoader reads what Helm has rendered, in which Helm allows a repeated key."""

    allows_repeats = True


_TAG = "tag:yaml.org,2002:"
# To Kubernetes a date is a string.
Loader.add_constructor(f"{_TAG}timestamp", Loader.construct_yaml_str)

_BOOLEANS: dict[str, bool] = {"y": True, "n": False, **Loader.bool_values}
for _name, _pattern, _firsts in (
    ("null", "~|null|Null|NULL|", ["", *"~nN"]),
    ("bool", "|".join(f"{b}|{b.title()}|{b.upper()}" for b in _BOOLEANS), "yYnNtTfFoO"),
    ("float", r"[-+.0-9a-zA-Z_]+", "-+.0123456789"),
    ("merge", "<<", "<"),
):
    GoLoader.add_implicit_resolver(_TAG + _name, re.compile(rf"({_pattern})\Z"), list(_firsts))
for _name, _constructor in {
    "bool": GoLoader.boolean,
    "int": GoLoader.number,
    "float": GoLoader.number,
    "binary": GoLoader.binary,
    "merge": GoLoader.construct_yaml_str,
    "set": GoLoader.construct_yaml_map,
    "omap": GoLoader.construct_yaml_seq,
    "pairs": GoLoader.construct_yaml_seq,
}.items():
    GoLoader.add_constructor(_TAG + _name, _constructor)


def _refusal(node: yaml.Node, problem: str, discreet: str) -> Unreadable:
    where = f"line {node.start_mark.line + 1}"
    return Unreadable(f"{where}: {problem}", discreet=f"{where}: {discreet}")


def decode(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's `>`.
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"line {line} is not UTF-8: save the file as UTF-8") from error
    # Files that were joined with `cat` have a byte-order mark in the middle too.
    return re.sub("(?m)^\ufeff", "", text)


def parse(text: str, loader: type[Loader] = Loader) -> list[Any]:
    try:
        _check_size(text)
        return list(yaml.load_all(text, loader))
    except yaml.YAMLError as error:
        with suppress(ValueError, RecursionError):  # Some valid JSON is not YAML 1.1.
            return [_json(text, loader)]
        if isinstance(error, yaml.MarkedYAMLError):
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            summary, problem = f"line {line} is not valid YAML", error.problem
            hint = _hint(text, line)
        else:
            summary, problem = "is not valid YAML", str(error).splitlines()[0]
            hint = " (save the file as UTF-8)" if "\0" in text else ""
        raise Unreadable(f"{summary}: {problem}{hint}", discreet=summary + hint) from error
    except (LookupError, ValueError) as error:  # PyYAML's answer to `!!bool maybe`.
        raise Unreadable("is not valid YAML: a value does not fit its type") from error


def _json(text: str, loader: type[Loader]) -> Any:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found and not loader.allows_repeats:
                raise Unreadable(f"{key!r} is given twice", discreet="a key is given twice")
            found[key] = value
        return found

    document = json.loads(text, object_pairs_hook=mapping)
    level, values, depth = [document], 1, 0
    while collections := [each for each in level if isinstance(each, dict | list)]:
        level = [
            child
            for each in collections
            for child in ((*each, *each.values()) if isinstance(each, dict) else each)
        ]
        values, depth = values + len(level), depth + 1
        _check_limits(values, depth)
    return document


def _hint(text: str, line: int) -> str:
    """Return advice for a mistake that cannot be seen, or that the parser describes badly."""
    nearby = "\n".join(text.split("\n")[max(line - 2, 0) : line])
    hints = {
        "\t": "indent with spaces, not tabs",
        "\xa0": "replace the no-break space with a plain one",
        "```": "remove the Markdown fence",
        ": *": "quote a value that begins with *",
    }
    return next((f" ({hint})" for sign, hint in hints.items() if sign in nearby), "")


class _Size(NamedTuple):
    values: int = 0
    characters: int = 0
    depth: int = 0


def _check_size(text: str) -> None:
    """Count a text's values before building any, as a few aliases can expand to billions."""
    values = characters = 0
    anchored: dict[str | None, _Size] = {}
    # Each open collection has its anchor, and the two counts from before it began.
    open_collections: list[tuple[str | None, int, int]] = []
    # This has the deepest level reached in the text, and then in each open collection.
    deepest = [0]
    for event in yaml.parse(text, Loader):
        size = _Size()
        if isinstance(event, yaml.ScalarEvent):
            size = anchored[event.anchor] = _Size(1, len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            size = anchored.get(event.anchor, size)
        elif isinstance(event, yaml.CollectionStartEvent):
            anchored[event.anchor] = _Size(MOST_VALUES)  # Until it ends, an alias of it is a cycle.
            open_collections.append((event.anchor, values, characters))
            deepest.append(0)
            size = _Size(1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = open_collections.pop()
            size = _Size(depth=deepest.pop() - len(open_collections))
            anchored[anchor] = _Size(
                values - values_before, characters - characters_before, size.depth
            )
        values, characters = values + size.values, characters + size.characters
        deepest[-1] = max(deepest[-1], len(open_collections) + size.depth)
        _check_limits(values, deepest[-1])
        if characters > len(text) + LARGEST_EXPANSION:
            raise Unreadable(f"has aliases that add more than {LARGEST_EXPANSION // 2**20} MiB")


def _check_limits(values: int, depth: int) -> None:
    if values > MOST_VALUES:
        raise Unreadable(f"holds more than {MOST_VALUES:,} values, counting aliases")
    if depth > DEEPEST_NESTING:
        raise Unreadable(f"is nested more than {DEEPEST_NESTING} levels deep")


def flatten(documents: list[Any]) -> Iterator[Any]:
    """Yield the documents that are not empty, with the items of each List in its place."""
    for document in documents:
        kind = str(document.get("kind")) if isinstance(document, dict) else ""
        # A kind such as IPAllowList has no items, and is an object.
        is_list = kind == "List" or (kind.endswith("List") and "items" in document)
        if is_list and isinstance(items := document.get("items") or [], list):
            yield from flatten(items)
        elif document is not None:
            yield document


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def to_yaml(*documents: object) -> str:
    """Return the documents as YAML with no aliases, each after a line of three dashes."""
    return yaml.dump_all(documents, None, _Dumper, explicit_start=True, sort_keys=False, width=100)
