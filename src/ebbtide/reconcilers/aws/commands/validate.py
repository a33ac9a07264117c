"""This module finds, for `ebbtide validate`, what AWS would refuse in objects that are valid."""

from collections.abc import Iterator

from ebbtide.reconcilers.aws.api.models import AwsResource
from ebbtide.reconcilers.aws.cloudformation import parameters, references, tenant_templates
from ebbtide.reconcilers.aws.kinds.stack import Stack
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.manifests import Manifests
from ebbtide.reconcilers.framework.commands.terminal import warn
from ebbtide.reconcilers.framework.formats.documents import Unreadable


def validate(manifests: Manifests) -> None:
    """Raise `Failure` with a line for each mistake."""
    lines = []
    for obj in manifests.objects:
        if isinstance(obj, AwsResource):
            where, found = manifests.where(obj), obj.spec.mistakes()
            if isinstance(obj, Stack):
                found += _stack_mistakes(obj, manifests, where)
            lines += [f"{where}: {mistake}" for mistake in found]
    if lines:
        raise Failure(*lines)


def _stack_mistakes(stack: Stack, manifests: Manifests, where: str) -> Iterator[str]:
    spec = stack.spec
    field = "spec.templateFrom" if spec.template_from else "spec.template"
    if (text := spec.template or _from_config_map(stack, manifests)) is None:
        return
    try:
        template = tenant_templates.parse(text)
    except Unreadable as error:
        yield f"{field}: {error}"
        return
    for doubt in references.unresolved(template, conditional=True):
        warn(f"{where}: {field}: {doubt}")
    yield from (f"{field}: {each}" for each in references.unresolved(template))
    values = {each.name: each.value for each in spec.parameters}
    yield from (f"spec.parameters: {each}" for each in parameters.mistakes(template, values))
    for name in references.missing_outputs(template, spec.status_outputs):
        yield f"spec.statusOutputs: the template has no output {name}"


def _from_config_map(stack: Stack, manifests: Manifests) -> str | None:
    """Return the template that `templateFrom` names, if its ConfigMap is among the manifests."""
    ref = stack.spec.template_from
    assert ref is not None
    wanted = stack.metadata.namespace, ref.name
    for other in manifests.others:
        match other:
            case {"kind": "ConfigMap", "metadata": dict(metadata), "data": {ref.key: str(text)}}:
                if (metadata.get("namespace"), metadata.get("name")) == wanted:
                    return text
    return None
