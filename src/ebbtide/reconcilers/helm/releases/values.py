"""This module merges values as Helm does."""

from ebbtide.watchers.resources import Json


def merged(base: Json, over: Json) -> Json:
    """Merge values as Helm does: mappings are merged deeply, and anything else is replaced."""
    result = dict(base)
    for key, value in over.items():
        is_deep = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if is_deep else value
    return result
