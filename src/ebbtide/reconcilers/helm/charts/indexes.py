"""This module finds one chart's versions in an index.yaml, which may list tens of thousands."""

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
    #: This is the archive's SHA-256, or is empty.
    digest: str

    def located(self, index: str, version: str) -> "IndexEntry":
        """Return the entry with the URL that Helm would ask for, or raise `ValueError`."""
        given = urlsplit(self.url)
        if given.scheme == "oci" and ":" not in given.path:
            return self._replace(url=f"{self.url}:{version.replace('+', '_')}")
        if given.scheme or given.netloc:
            return self._replace(url=urljoin(index, self.url))
        # The repository's query may be a signature that opens all its files.
        url = urlsplit(urljoin(index, self.url))
        return self._replace(url=url._replace(query=urlsplit(index).query or url.query).geturl())


def versions(file: Path, chart: str) -> dict[str, IndexEntry]:
    """Return a chart's entries by version, or raise `Unreadable`.

    This blocks. The file is read as a stream, so the other charts take no memory.
    """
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
    """Yield each value with its path, as text, so that the version 1.10 is not the number 1.1."""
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
