"""This module defines the error that ends a request, and the limit on how often one may be made."""

from collections.abc import Hashable
from http import HTTPStatus

from cachetools import TTLCache


class Problem(Exception):
    """A Problem is shown as a page or as JSON. Its message says what to do about it."""

    def __init__(self, status: HTTPStatus, title: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.title = title
        self.message = message


def bad_request(message: str) -> Problem:
    return Problem(HTTPStatus.BAD_REQUEST, "That cannot be done", message)


def too_many(message: str) -> Problem:
    return Problem(HTTPStatus.TOO_MANY_REQUESTS, "Too many requests", message)


class RateLimit:
    """This refuses a request once its key has made a number of them within a minute."""

    def __init__(self, most: int, what: str) -> None:
        self._most = most
        self._what = what
        # Each count is in a list, because assigning to a key would postpone its expiry.
        self._counts: TTLCache[Hashable, list[int]] = TTLCache(maxsize=10_000, ttl=60)

    def count(self, key: Hashable = "") -> None:
        counter = self._counts.setdefault(key, [0])
        counter[0] += 1
        if counter[0] > self._most:
            raise too_many(f"The limit is {self._most:,} {self._what} a minute. Try again later.")
