"""This module prints other people's text so that it cannot control the terminal or add a line."""

import re
import sys

# This matches control characters, line separators, and the marks that reverse the direction of
# text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def escaped(text: str) -> str:
    """Return the text as one line, with each control character written as its escape."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(*lines: str) -> None:
    """Print each argument as exactly one line."""
    print(*map(escaped, lines), sep="\n", flush=True)


def warn(text: str) -> None:
    print(f"Warning: {escaped(text)}", file=sys.stderr)
