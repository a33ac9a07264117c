"""This module describes the JSON API in OpenAPI 3.1."""

import re
from collections import defaultdict
from functools import cache
from typing import Literal

from pydantic import BaseModel
from pydantic.alias_generators import to_camel
from pydantic.json_schema import models_json_schema

from ebbtide import __version__
from ebbtide.watchers.resources import Json
from ebbtide.web.portal.api import OPERATIONS, PREFIX, Operation
from ebbtide.web.portal.models import Error, WaitQuery

PROBLEM = "application/problem+json"

_SCHEMAS = "#/components/schemas/{model}"
_ERRORS = {
    "400": "The request is invalid.",
    "401": "The token is missing or invalid.",
    "403": "RBAC does not allow you this.",
    "429": "You have made too many requests.",
    "502": "Kubernetes has refused the portal's own request, as a quota or a policy may.",
    "503": "The portal cannot read the cluster.",
}
_NOT_FOUND = {"404": "There is no such override, or no policy covers the namespace."}
_OF_A_WAIT = {
    "409": "You asked to wait, and the override has no effect.",
    "504": "You asked to wait, and the time has run out. The override stays.",
}
_PATH_PARAMETERS = {"namespace": "This names the namespace.", "name": "This names the override."}

_Mode = Literal["validation", "serialization"]


@cache
def description() -> Json:
    used: list[tuple[type[BaseModel], _Mode]] = [(Error, "serialization")]
    used += [(each.reply, "serialization") for each in OPERATIONS if each.reply]
    used += [(each.body, "validation") for each in OPERATIONS if each.body]
    references, schemas = models_json_schema(used, ref_template=_SCHEMAS)

    def content(model: type[BaseModel], mode: _Mode, type_: str = "application/json") -> Json:
        return {"content": {type_: {"schema": references[model, mode]}}}

    paths = defaultdict[str, Json](dict)
    for each in OPERATIONS:
        errors = _ERRORS | (_NOT_FOUND if "{" in each.path else {})
        errors |= _OF_A_WAIT if each.query is WaitQuery else {}
        reply = content(each.reply, "serialization") if each.reply else {}
        entry = paths[PREFIX + each.path][each.method.lower()] = {
            "operationId": to_camel(each.function.__name__),
            "summary": each.function.__doc__,
            "parameters": _parameters(each),
            "responses": {str(each.status.value): {"description": each.status.phrase, **reply}}
            | {
                status: {"description": text, **content(Error, "serialization", PROBLEM)}
                for status, text in sorted(errors.items())
            },
        }
        if each.body:
            entry["requestBody"] = {"required": bool(each.body.exactly_one)} | content(
                each.body, "validation"
            )
    return {
        "openapi": "3.1.0",
        "info": {"title": "Ebbtide", "version": __version__},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _parameters(operation: Operation) -> list[Json]:
    in_path = [
        {
            "name": name,
            "in": "path",
            "required": True,
            "description": _PATH_PARAMETERS[name],
            "schema": {"type": "string"},
        }
        for name in re.findall(r"{(\w+)}", operation.path)
    ]
    return in_path + [
        {"name": name, "in": "query", "description": schema.pop("description"), "schema": schema}
        for name, schema in operation.query.model_json_schema()["properties"].items()
    ]
