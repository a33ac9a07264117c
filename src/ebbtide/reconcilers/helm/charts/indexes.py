"""Finds one chart's versions in a repository's index.yaml, which may list tens of thousands."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import urljoin, urlsplit

import yaml

from ebbtide.reconcilers.framework.formats.documents import DEEPEST_NESTING, Loader, Unreadable

LARGEST_INDEX = 64 * 2**20

_Path = list[str | int]


class IndexEntry(NamedTuple):
    url: str
    #: SHA-256, or nothing.
    digest: str

    def located(self, index: str, version: str) -> "IndexEntry":
        """With the URL that Helm would ask for. Raises `ValueError`."""
        given = urlsplit(self.url)
        if given.scheme == "oci" and ":" not in given.path:
            return self._replace(url=f"{self.url}:{version.replace('+', '_')}")
        if given.scheme or given.netloc:
            return self._replace(url=urljoin(index, self.url))
        # The repository's query may be a signature that opens all its files.
        url = urlsplit(urljoin(index, self.url))
        return self._replace(url=url._replace(query=urlsplit(index).query or url.query).geturl())


def versions(file: Path, chart: str) -> dict[str, IndexEntry]:
    """Raises `Unreadable`. It blocks. Nothing is built of the other charts."""
    found: defaultdict[int, dict[str, str]] = defaultdict(dict)
    is_index = False
    try:
        with file.open("rb") as stream:
            for path, text in _scalars(stream):
                match path:
                    case ["apiVersion"]:
                        is_index = True
                    case ["entries", name, int(number), *field] if name == chart:
                        if field in (["version"], ["digest"], ["urls", 0]):
                            found[number][str(field[0])] = text
    except yaml.YAMLError:
        raise Unreadable("is not valid YAML") from None
    if not is_index:
        raise Unreadable("is not the index of a chart repository")
    return {
        each["version"]: IndexEntry(each["urls"], each.get("digest", "").removeprefix("sha256:"))
        for each in reversed(found.values())
        if "version" in each and "urls" in each
    }


def _scalars(stream: BinaryIO) -> Iterator[tuple[_Path, str]]:
    """Each value as it is spelt, so that the version 1.10 is not the number 1.1."""
    path: _Path = []
    wants_key = False
    for event in yaml.parse(stream, Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            if len(path) > DEEPEST_NESTING:
                raise Unreadable(f"is nested more than {DEEPEST_NESTING} levels deep")
            wants_key = isinstance(event, yaml.MappingStartEvent)
            path.append("" if wants_key else 0)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            path.pop()
        elif isinstance(event, yaml.ScalarEvent):
            if wants_key:
                path[-1], wants_key = event.value, False
                continue
            yield path, event.value
        # A value has ended.
        wants_key = bool(path) and isinstance(path[-1], str)
        if path and isinstance(path[-1], int):
            path[-1] += 1
