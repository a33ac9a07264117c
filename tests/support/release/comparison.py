"""Finds what a released interface had and the present one lacks. Additions are not reported."""

import hashlib
import json
import re

_UPPER_LIMITS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_LOWER_LIMITS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
#: A schema accepts more with these than without.
_PERMISSIONS = ("nullable", "x-kubernetes-preserve-unknown-fields", "x-kubernetes-int-or-string")
#: These decide what is stored, or how server-side apply merges it, so any change counts.
_FIXED = (
    "default",
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-map-type",
)
_GIVEN = r"\(has\(self\.(\w+)\) \? 1 : 0\)"


def losses(old, new, path):
    """A mapping or a list may grow, and anything else must stay as it is.

    Three keys are special: `schema` holds a JSON schema, `required` may only shrink, and an
    `enum` may go altogether.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key == "schema":
                yield from narrowings(value, new[key], path)
            elif key in ("required", "enum"):
                yield from _of_keyword(key, old, new, path)
            elif key in new:
                yield from losses(value, new[key], f"{path} {key}")
            else:
                yield f"{path}: {key} is gone"
    elif isinstance(old, list) and isinstance(new, list):
        yield from (f"{path}: {item} is gone" for item in old if item not in new)
    elif old != new:
        yield f"{path}: changed from {_shown(old)} to {_shown(new)}"


def narrowings(old, new, path):
    """The ways in which the schema `new` refuses, drops or changes what `old` accepted."""
    if old is False or new is True:
        return
    if new is False:
        yield f"{path}: is no longer allowed"
        return
    old = {} if old is True else old
    for keyword in sorted(old.keys() | new.keys()):
        if keyword == "properties":
            for name, schema in old.get(keyword, {}).items():
                if name in new.get(keyword, {}):
                    yield from narrowings(schema, new[keyword][name], f"{path}.{name}")
                else:
                    yield f"{path}.{name}: is gone"
        elif keyword in ("items", "additionalProperties"):
            inner = path + ("[]" if keyword == "items" else ".*")
            if keyword in new:
                yield from narrowings(old.get(keyword, True), new[keyword], inner)
            elif old[keyword]:  # Without a schema, the API server prunes them.
                yield f"{inner}: is gone"
        elif old.get(keyword, ...) != new.get(keyword, ...):
            yield from _of_keyword(keyword, old, new, path)


def _of_keyword(keyword, old, new, path):
    before, after = old.get(keyword), new.get(keyword)
    if keyword == "required":
        yield from (f"{path}: {n} is now required" for n in after or () if n not in (before or ()))
    elif keyword == "rules":
        # A rule may take the place of a pattern, to give a better message.
        as_rule = f"self.matches(r'^(?:{old.get('pattern', '')[1:-1]})$')"
        rules = (_for_old_fields(rule, old, new) for rule in after or ())
        added = (rule for rule in rules if rule not in (*(before or ()), as_rule, None))
        risky = (rule for rule in added if not _needs_a_new_field(rule, old, new))
        yield from (f"{path}: has the new rule {_shown(rule)}" for rule in risky)
    elif keyword == "enum" and before and after:
        yield from (f"{path}: no longer accepts {_shown(v)}" for v in before if v not in after)
    elif not _is_wider(keyword, before, after):
        yield f"{path}: {keyword} changed from {_shown(before)} to {_shown(after)}"


def _is_wider(keyword, before, after):
    if keyword in _FIXED:
        return False
    if keyword in _PERMISSIONS:
        return bool(after)
    if before is None or after is None:
        return after is None
    if keyword in _UPPER_LIMITS:
        return after >= before
    if keyword in _LOWER_LIMITS:
        return after <= before
    if keyword == "type":
        return _types(before) <= _types(after)
    return False  # Whether one pattern accepts all that another does is left to a person.


def _types(type_):
    return {type_} if isinstance(type_, str) else set(type_)


def _for_old_fields(rule, old, new):
    """Drop the new fields from a rule that counts fields. Return None if it then cannot fail."""
    if not (counting := re.fullmatch(rf"({_GIVEN}(?: \+ {_GIVEN})*) (?P<limit>[<=]= 1)", rule)):
        return rule
    terms = [
        term[0]
        for term in re.finditer(_GIVEN, counting[1])
        if term[1] in old.get("properties", {}) or "default" in new["properties"][term[1]]
    ]
    limit = counting["limit"]
    return None if (len(terms) <= 1 and limit == "<= 1") else f"{' + '.join(terms)} {limit}"


def _needs_a_new_field(rule, old, new):
    """`!has(self.x) || ...` holds for every old object, if x is new and has no default."""
    guard = re.fullmatch(r"!has\(self\.(\w+)\) \|\| [^?]*", rule)
    if not guard or guard[1] in old.get("properties", {}):
        return False
    return "default" not in new.get("properties", {}).get(guard[1], {})


def _shown(value):
    text = "nothing" if value is None else json.dumps(value)
    if len(text) <= 120:
        return text
    return f"{text[:100]}... ({hashlib.sha256(text.encode()).hexdigest()[:8]})"
