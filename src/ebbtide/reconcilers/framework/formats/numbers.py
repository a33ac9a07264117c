"""This module reads numbers that people write in annotations."""

import re


def parse_int32(text: str | None) -> int | None:
    """Return the number that a text spells, or None if it is no 32-bit integer."""
    is_int32 = text and re.fullmatch(r"[+-]?[0-9]{1,10}", text) and abs(int(text)) < 2**31
    return int(text) if text and is_int32 else None
