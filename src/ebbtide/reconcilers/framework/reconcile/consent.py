"""This module asks a person before a step destroys data or takes over another object's resource."""

from collections.abc import Sequence

from ebbtide.reconcilers.framework.api.metadata import ADOPT, APPROVE
from ebbtide.reconcilers.framework.api.objects import AnyObject
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled

CONSENT_REQUIRED = "ConsentRequired"

#: JSON values that name one step, such as ("delete", volume_id). People store the hash of these
#: in an annotation, so the values of an existing step must never change.
ApprovalStep = Sequence[object]


class ApprovalRequired(Stalled):
    """A step waits until somebody sets the annotation that the message gives."""


def is_approved(obj: AnyObject, step: ApprovalStep) -> bool:
    """Return whether the object's annotation approves exactly this step."""
    return hash_of(obj, step) in obj.approvals


def require_approval(
    obj: AnyObject,
    step: ApprovalStep,
    message: str,
    *,
    reason: str = CONSENT_REQUIRED,
    after: float | None = None,
    keep_others: bool = False,
) -> None:
    """Raise `ApprovalRequired` unless the step is approved. The message says what it would cost.

    With `keep_others`, the annotation in the message also has the hashes that are set now. That
    is for a step that can only be taken while another is approved too.
    """
    if not is_approved(obj, step):
        instruction = how_to_approve(obj, step, *(obj.approvals if keep_others else ()))
        raise ApprovalRequired(reason, f"{message} {instruction}", after=after)


def how_to_approve(obj: AnyObject, step: ApprovalStep, *others: str) -> str:
    """Return the sentence that tells a person which annotation approves a step."""
    return f"To allow it, set the annotation {APPROVE}={','.join([hash_of(obj, step), *others])}"


def require_adoption(obj: AnyObject, subject: str, *, was_ours: bool) -> None:
    """Raise `Stalled` unless the object may take over a resource of a previous owner.

    The resource's marker has the object's name and another UID. `subject` names the resource at
    the start of a sentence, and `was_ours` says that the status records it as this object's own.
    """
    if was_ours:
        raise Stalled(
            "AdoptedElsewhere",
            f"{subject} was adopted by an object in another cluster. "
            "Delete this one, which leaves it alone.",
        )
    if not obj.adopts:
        raise Stalled(
            "AdoptionRequired",
            f"{subject} belongs to an earlier object of this name. "
            f"To take it over as it is, set the annotation {ADOPT}=true",
        )


def hash_of(obj: AnyObject, step: ApprovalStep) -> str:
    """Return the hash that approves one step of one object."""
    # The letter is there because YAML would read 12345678 or 1234e567 as a number.
    return "c" + digest(obj.uid, *step, length=9)
