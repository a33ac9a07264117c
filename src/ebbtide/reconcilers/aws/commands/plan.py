"""This module prints, for `ebbtide plan`, the template of each object that becomes a stack."""

import json

from ebbtide.reconcilers.aws.api.models import AwsResource
from ebbtide.reconcilers.aws.api.sleep_targets import AWSSleepTarget
from ebbtide.reconcilers.aws.cloudformation.inputs import TemplateContext
from ebbtide.reconcilers.aws.cloudformation.names import stack_name
from ebbtide.reconcilers.aws.kinds import KINDS
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.api.settings import flag
from ebbtide.reconcilers.framework.commands.manifests import Manifests
from ebbtide.reconcilers.framework.commands.sections import PlanSection
from ebbtide.reconcilers.framework.commands.settings import read_settings
from ebbtide.reconcilers.framework.commands.terminal import escaped
from ebbtide.reconcilers.framework.formats.documents import to_yaml
from ebbtide.reconcilers.power.targets import plan as target_plan
from ebbtide.watchers.resources import Json


def section(manifests: Manifests) -> PlanSection | None:
    """Return the area's part of `ebbtide plan`."""
    objects = [obj for obj in manifests.objects if isinstance(obj, AwsResource)]
    targets = [obj for obj in manifests.objects if isinstance(obj, AWSSleepTarget)]
    return PlanSection.of([*map(summary, objects), *map(target_plan.summary, targets)], as_text)


def summary(obj: AwsResource) -> Json:
    """Return an object's stack name, parameters and template.

    The settings come from the `EBBTIDE_*` variables. One that is not set is shown as its flag.
    """
    kind = next(kind for kind in KINDS if isinstance(obj, kind.model))
    given = read_settings(AwsSettings, {})
    required = "cluster_name", *kind.required_settings(obj.spec)
    settings = {name: _setting(given, name) for name in required}
    namespace, name = obj.metadata.namespace or "default", obj.metadata.name
    marker = Marker(str(settings["cluster_name"]), obj.kind, namespace, name, uid="")
    refs = kind.offline_refs(obj.spec)
    rendered = kind.render(obj.spec, TemplateContext(marker, settings, refs)) if refs else None
    return {
        "kind": obj.kind,
        "namespace": namespace,
        "name": name,
        "stackName": stack_name(marker),
        "parameters": dict(rendered.parameters) if rendered else {},
        "template": rendered.template if rendered else None,
    }


def as_text(summary: Json) -> str:
    """Return a summary as a YAML document, with comments that say what it is."""
    if summary["kind"] == AWSSleepTarget.resource.kind:
        return target_plan.as_text(summary)
    notes = [
        "{kind} {namespace}/{name} becomes the stack {stackName}".format_map(summary),
        *(f"Parameter {name}: {value}" for name, value in summary["parameters"].items()),
    ]
    if summary["kind"] == "Principal":
        notes.append("In a cluster, its role also gets the access that resources give it.")
    if summary["template"] is None:
        notes.append("Its template is in a ConfigMap.")
    # The template goes through JSON, which turns its tuples into lists.
    body = to_yaml(json.loads(json.dumps(summary["template"]))) if summary["template"] else "---\n"
    return body.replace("---\n", "---\n" + "".join(f"# {escaped(note)}\n" for note in notes), 1)


def _setting(settings: AwsSettings, name: str) -> object:
    value, placeholder = getattr(settings, name), f"<{flag(name)}>"
    return value or ([placeholder] if isinstance(value, tuple) else placeholder)
