"""This module defines the base of the API models, from which CRDs and docs are generated.

A field's docstring becomes its description in `kubectl explain`. A mistake is caught twice: by
the schema and CEL at `kubectl apply`, and by the validators here, which also see objects stored
under somebody else's CRD and files given to `ebbtide validate`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from ebbtide.reconcilers.framework.api.metadata import PAUSED, RECONCILE_AT
from ebbtide.reconcilers.framework.formats.times import DURATION, parse_duration
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.watchers.formats.selectors import (
    DNS_LABEL,
    LABEL_KEY,
    LABEL_NAME,
    Operator,
    Requirement,
    Selector,
    is_label_key,
    is_label_value,
)
from ebbtide.watchers.resources import Json, Resource

#: This keyword carries a pattern's message to the generator of CRDs.
WANTED = "x-wanted"


def cel(*rules: tuple[str, str]) -> Json:
    """Return the schema keywords that make the API server check each (rule, message)."""
    return {"x-kubernetes-validations": [{"rule": r, "message": m} for r, m in rules]}


def unchanged(field: str) -> tuple[str, str]:
    """Return a CEL rule for the parent of `field`, so that it cannot come, go or change."""
    new, old = f"self.{field}", f"oldSelf.{field}"
    rule = f"has({new}) == has({old}) && (!has({new}) || {new} == {old})"
    return rule, f"{field} cannot be changed: create another object instead"


def keyed_by(field: str) -> tuple[Any, AfterValidator]:
    """Return the annotations for a list in which no two items have the same `field`."""

    def check(items: list[BaseModel]) -> list[BaseModel]:
        if len({getattr(item, field) for item in items}) < len(items):
            raise ValueError(f"has the same {field} twice")
        return items

    keywords: Json = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [field]}
    return Field(json_schema_extra=keywords), AfterValidator(check)


def matches(pattern: str) -> str:
    """Return a CEL rule that the whole string matches `pattern`, which must be valid for RE2."""
    return f"self.matches(r'^(?:{pattern})$')"


@dataclass(frozen=True)
class Like:
    """This annotates a string that must match a pattern, and says in words what is wanted."""

    pattern: str
    #: This completes the sentence "It must be ...", with an example.
    wanted: str

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return AfterValidator(self._check).__get_pydantic_core_schema__(source, handler)

    def __get_pydantic_json_schema__(self, source: Any, handler: GetJsonSchemaHandler) -> Json:
        return handler(source) | {"pattern": f"^{self.pattern}$", WANTED: f"must be {self.wanted}"}

    def _check(self, text: str) -> str:
        if not re.fullmatch(self.pattern, text):
            raise ValueError(f"must be {self.wanted}")
        return text


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        # A process uses few of the models, and each validator costs memory and time at start-up.
        defer_build=True,
    )

    #: Of each of these groups of fields, at most one or exactly one may be given. Both CEL and the
    #: model check that.
    at_most_one: ClassVar[tuple[tuple[str, ...], ...]] = ()
    exactly_one: ClassVar[tuple[tuple[str, ...], ...]] = ()

    @classmethod
    def __get_pydantic_json_schema__(cls, source: Any, handler: GetJsonSchemaHandler) -> Json:
        schema = handler.resolve_ref_schema(handler(source))
        rules = []
        for fields, least, message in cls._choices():
            given = " + ".join(f"(has(self.{name}) ? 1 : 0)" for name in fields)
            rules.append((f"{given} {'==' if least else '<='} 1", message))
        if rules:
            key = "x-kubernetes-validations"
            known = schema.get(key, [])
            schema[key] = known + [rule for rule in cel(*rules)[key] if rule not in known]
        return schema

    @classmethod
    def _choices(cls) -> Iterator[tuple[list[str], int, str]]:
        for groups, least, words in (
            (cls.at_most_one, 0, "at most"),
            (cls.exactly_one, 1, "exactly"),
        ):
            for group in groups:
                fields = [cls.model_fields[name].alias or name for name in group]
                yield fields, least, f"give {words} one of {', '.join(fields)}"

    @model_validator(mode="after")
    def _choices_are_made(self) -> Self:
        given = {type(self).model_fields[name].alias for name in self.model_fields_set}
        for fields, least, message in self._choices():
            if not least <= len(given.intersection(fields)) <= 1:
                raise ValueError(message)
        return self

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        """Treat a null field as an absent one, as the API server does."""
        if isinstance(data, dict):
            return {k: v for k, v in data.items() if v is not None or cls._keeps_null(k)}
        return data

    @classmethod
    def _keeps_null(cls, name: str) -> bool:
        return False


class StatusModel(Model):
    """A StatusModel is a part of a status.

    It ignores unknown fields, which a later version may write.
    """

    model_config = ConfigDict(extra="ignore", validate_by_name=True)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """Share a frozen part between copies of a status, which may list hundreds of them."""
        return self if self.model_config["frozen"] else super().__deepcopy__(memo)


class OutputModel(StatusModel):
    """An OutputModel is a part of the JSON that a command or the portal gives out, with nulls."""

    @classmethod
    def _keeps_null(cls, name: str) -> bool:
        return True


class EditableStatusModel(StatusModel):
    """An EditableStatusModel is a part of a status that a reconcile assigns to, with validation."""

    model_config = ConfigDict(frozen=False, validate_assignment=True)

    @classmethod
    def _keeps_null(cls, name: str) -> bool:
        # On an assignment pydantic passes all attributes to `_drop_nulls`, and keeps the result.
        field = cls.model_fields.get(name)
        return field is not None and type(None) in get_args(field.annotation)


def _check_duration(text: str) -> str:
    parse_duration(text)
    return text


def _check_timeout(text: str) -> str:
    if not parse_duration(text):
        raise ValueError("must be longer than zero")
    return text


def _check_namespace(text: str) -> str:
    if not re.fullmatch(DNS_LABEL, text):
        raise ValueError(f"{text!r} is not a namespace name: use a-z, 0-9 and '-'")
    return text


def _check_label_key(text: str) -> str:
    if not is_label_key(text):
        raise ValueError(f"{text!r} is not a label key")
    return text


def _check_label_value(text: str) -> str:
    if not is_label_value(text):
        raise ValueError(f"{text!r} is not a label value")
    return text


_IS_DURATION = (matches(DURATION), "must be a duration like 30s, 15m or 1h30m (no days)")
_IS_POSITIVE = ("self.matches('[1-9]')", "must be longer than zero")

Duration = Annotated[
    str,
    Field(max_length=64, json_schema_extra=cel(_IS_DURATION)),
    AfterValidator(_check_duration),
]
Timeout = Annotated[
    str,
    Field(max_length=64, json_schema_extra=cel(_IS_DURATION, _IS_POSITIVE)),
    AfterValidator(_check_timeout),
]
NamespaceName = Annotated[
    str,
    Field(max_length=63),
    AfterValidator(_check_namespace),
    Like(DNS_LABEL, "a namespace name, made of a-z, 0-9 and '-'"),
]
ObjectName = Annotated[
    str,
    Field(max_length=253),
    Like(rf"{DNS_LABEL}(\.{DNS_LABEL})*", "an object name, made of a-z, 0-9, '-' and '.'"),
]
LabelKey = Annotated[
    str,
    Field(max_length=317),
    AfterValidator(_check_label_key),
    Like(LABEL_KEY, "a label key, like team or example.com/team"),
]
LabelValue = Annotated[
    str,
    Field(max_length=63),
    AfterValidator(_check_label_value),
    Like(f"({LABEL_NAME})?", "a label value, made of letters, digits, '-', '_' and '.'"),
]

_VALUES_MESSAGE = "values must be given for In and NotIn, and only for those"


class LabelRequirement(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(
            (
                "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
                _VALUES_MESSAGE,
            )
        )
    )

    key: LabelKey
    """The requirement tests the label with this key."""
    operator: Operator
    """The operator says how the label is tested."""
    values: list[LabelValue] = Field(default_factory=list, max_length=1000)
    """The operators In and NotIn compare the label with these values."""

    @model_validator(mode="after")
    def _values_fit_operator(self) -> Self:
        if (self.operator in ("In", "NotIn")) != bool(self.values):
            raise ValueError(_VALUES_MESSAGE)
        return self


class LabelSelector(Model):
    model_config = ConfigDict(json_schema_extra={"x-kubernetes-map-type": "atomic"})

    match_labels: dict[str, LabelValue] = Field(default_factory=dict, max_length=100)
    """The selector matches only an object that has all of these labels with these values."""
    match_expressions: list[LabelRequirement] = Field(default_factory=list, max_length=100)
    """The selector matches only an object whose labels meet all of these requirements."""

    @field_validator("match_labels")
    @classmethod
    def _keys_are_label_keys(cls, labels: dict[str, str]) -> dict[str, str]:
        return {_check_label_key(key): value for key, value in labels.items()}

    def compile(self) -> Selector:
        exact = [Requirement(k, "In", frozenset([v])) for k, v in self.match_labels.items()]
        tests = [
            Requirement(e.key, e.operator, frozenset(e.values)) for e in self.match_expressions
        ]
        return Selector((*exact, *tests))


class Metadata(Model):
    model_config = ConfigDict(extra="ignore")

    name: str = Field(max_length=253)
    namespace: NamespaceName | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)

    @field_validator("name")
    @classmethod
    def _is_object_name(cls, name: str) -> str:
        if not re.fullmatch(rf"{DNS_LABEL}(\.{DNS_LABEL})*", name):
            raise ValueError(f"{name!r} is not an object name: use a-z, 0-9, '-' and '.'")
        return name


class Column(NamedTuple):
    """A Column is a column of `kubectl get`. One with a priority shows only with `-o wide`."""

    name: str
    path: str
    type: str = "string"
    priority: int = 0


READY_COLUMNS = (
    Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
    Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
)
LAST_COLUMNS = (
    Column("Message", '.status.conditions[?(@.type=="Ready")].message', priority=1),
    Column("Age", ".metadata.creationTimestamp", "date"),
)


class CustomResource(Model):
    """A CustomResource is a kind that Ebbtide serves.

    A subclass declares `spec`, and perhaps `status`.
    """

    resource: ClassVar[Resource]
    columns: ClassVar[tuple[Column, ...]]
    short_names: ClassVar[tuple[str, ...]] = ()
    #: The kind reads these annotations of Ebbtide's, besides the ones that every kind reads.
    annotations: ClassVar[tuple[str, ...]] = ()
    #: This is true if its API group also has kinds that Ebbtide does not serve.
    shares_group: ClassVar[bool] = False
    #: The operator alone writes the kind's objects, which have a status and no spec.
    is_report: ClassVar[bool] = False
    #: The kind's reference page links to this page in its area's folder of the docs.
    guide: ClassVar[str] = "README.md"

    api_version: str
    kind: str
    metadata: Metadata

    @classmethod
    def is_reconciled(cls) -> bool:
        return "status" in cls.model_fields and not cls.is_report

    def warnings(self) -> list[str]:
        """Return a line for each thing in the object that is allowed but probably not meant."""
        warnings = []
        for key, value in self.metadata.annotations.items():
            if key.startswith("ebbtide.io/") and key not in {
                PAUSED,
                RECONCILE_AT,
                *self.annotations,
            }:
                warnings.append(f"metadata.annotations[{key}]: is not known, and has no effect")
            elif key == PAUSED and value.lower() not in ("true", "false"):
                warnings.append(f'metadata.annotations[{key}]: has no effect unless it is "true"')
        return warnings


_PLAIN_WORDS = {
    "missing": "is required",
    "extra_forbidden": "is not a known field",
    "string_type": "must be a string (quote it)",
    "bool_type": "must be true or false",
    "int_type": "must be a whole number",
    "model_type": "must be a mapping",
    "dict_type": "must be a mapping",
    "list_type": "must be a list",
}


def mistakes(error: ValidationError) -> list[str]:
    """Return one line for each mistake, beginning with the field's path."""
    lines = []
    for detail in error.errors(include_input=False):
        path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in detail["loc"])
        message = _PLAIN_WORDS.get(detail["type"], detail["msg"].removeprefix("Value error, "))
        lines.append(f"{path.removeprefix('.')}: {message}" if path else message)
    return lines


M = TypeVar("M", bound=CustomResource)


def parse(model: type[M], raw: Json) -> tuple[M | None, str]:
    """Validate a stored object without its status. Return the model, or what is wrong with it."""
    try:
        return model.model_validate(raw | {"status": None}), ""
    except ValidationError as error:
        return None, listing(mistakes(error))
