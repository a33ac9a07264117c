"""This module decides what to do with a stack in each of CloudFormation's statuses."""

from enum import Enum, auto


class StackState(Enum):
    """Each member stands for the statuses of a stack that call for the same action."""

    ABSENT = auto()
    #: A change set made the stack and never ran. Waiting does not end this state.
    REVIEW_IN_PROGRESS = auto()
    IN_PROGRESS = auto()
    #: The new version works, and the old version's resources are being removed.
    UPDATE_CLEANUP_IN_PROGRESS = auto()
    COMPLETE = auto()
    #: The creation failed with rollback switched off.
    CREATE_FAILED = auto()
    #: The creation was undone, and the stack can only be deleted.
    ROLLBACK_COMPLETE = auto()
    #: Undoing the creation left resources behind.
    ROLLBACK_FAILED = auto()
    #: An update failed with rollback switched off.
    UPDATE_FAILED = auto()
    #: An update or an import was undone, and the previous version works.
    UPDATE_ROLLBACK_COMPLETE = auto()
    #: Undoing an update failed, and the stack accepts no other update.
    UPDATE_ROLLBACK_FAILED = auto()
    DELETE_FAILED = auto()
    IMPORT_ROLLBACK_FAILED = auto()
    #: AWS has added a status that this version does not know.
    UNKNOWN = auto()


STATES = {
    "DELETE_COMPLETE": StackState.ABSENT,
    "REVIEW_IN_PROGRESS": StackState.REVIEW_IN_PROGRESS,
    "CREATE_IN_PROGRESS": StackState.IN_PROGRESS,
    "ROLLBACK_IN_PROGRESS": StackState.IN_PROGRESS,
    "UPDATE_IN_PROGRESS": StackState.IN_PROGRESS,
    "UPDATE_ROLLBACK_IN_PROGRESS": StackState.IN_PROGRESS,
    "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS": StackState.IN_PROGRESS,
    "DELETE_IN_PROGRESS": StackState.IN_PROGRESS,
    "IMPORT_IN_PROGRESS": StackState.IN_PROGRESS,
    "IMPORT_ROLLBACK_IN_PROGRESS": StackState.IN_PROGRESS,
    "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS": StackState.UPDATE_CLEANUP_IN_PROGRESS,
    "CREATE_COMPLETE": StackState.COMPLETE,
    "UPDATE_COMPLETE": StackState.COMPLETE,
    "IMPORT_COMPLETE": StackState.COMPLETE,
    "CREATE_FAILED": StackState.CREATE_FAILED,
    "ROLLBACK_COMPLETE": StackState.ROLLBACK_COMPLETE,
    "ROLLBACK_FAILED": StackState.ROLLBACK_FAILED,
    "UPDATE_FAILED": StackState.UPDATE_FAILED,
    "UPDATE_ROLLBACK_COMPLETE": StackState.UPDATE_ROLLBACK_COMPLETE,
    "IMPORT_ROLLBACK_COMPLETE": StackState.UPDATE_ROLLBACK_COMPLETE,
    "UPDATE_ROLLBACK_FAILED": StackState.UPDATE_ROLLBACK_FAILED,
    "DELETE_FAILED": StackState.DELETE_FAILED,
    "IMPORT_ROLLBACK_FAILED": StackState.IMPORT_ROLLBACK_FAILED,
}

#: In these states the stack's resources exist, and its outputs can be trusted.
USABLE = (
    StackState.COMPLETE,
    StackState.UPDATE_CLEANUP_IN_PROGRESS,
    StackState.UPDATE_ROLLBACK_COMPLETE,
    StackState.UPDATE_FAILED,
    StackState.UPDATE_ROLLBACK_FAILED,
)
#: In these states the stack has never held data.
NEVER_CREATED = (
    StackState.REVIEW_IN_PROGRESS,
    StackState.ROLLBACK_COMPLETE,
    StackState.ROLLBACK_FAILED,
)
#: In these states the stack's last operation has failed, and its events say why.
FAILED = (
    StackState.CREATE_FAILED,
    StackState.ROLLBACK_COMPLETE,
    StackState.ROLLBACK_FAILED,
    StackState.UPDATE_FAILED,
    StackState.UPDATE_ROLLBACK_COMPLETE,
    StackState.UPDATE_ROLLBACK_FAILED,
    StackState.DELETE_FAILED,
    StackState.IMPORT_ROLLBACK_FAILED,
)


class StackAction(Enum):
    """This is the next thing that a reconcile does about a stack."""

    CREATE = auto()
    #: Create the stack again, with consent, because it held data and somebody deleted it.
    RECREATE = auto()
    UPDATE = auto()
    #: Delete a stack that never worked, to make room for a new one.
    DISCARD = auto()
    ROLL_BACK = auto()
    CONTINUE_ROLLBACK = auto()
    DELETE = auto()
    DELETE_WITH_CONSENT = auto()
    #: Erase what the deleted stack retained, and let the object go.
    FINALIZE = auto()
    #: Wait for CloudFormation to finish.
    POLL = auto()
    #: Report the failure, and change nothing.
    REPORT = auto()
    #: Record that the stack is up to date.
    SETTLE = auto()


def state_of(status: str | None) -> StackState:
    """Return the state for a status in CloudFormation. None means that there is no stack."""
    return STATES.get(status, StackState.UNKNOWN) if status else StackState.ABSENT


def action_for_apply(
    state: StackState, *, is_current: bool, is_due: bool, had_data: bool
) -> StackAction:
    """Return the next action for the stack of an object that is not being deleted.

    `is_due` says that the last attempt has not failed, or that there is a reason to make another.
    """

    def if_due(action: StackAction) -> StackAction:
        return action if is_due else StackAction.REPORT

    match state:
        case StackState.ABSENT:
            return StackAction.RECREATE if had_data else if_due(StackAction.CREATE)
        case StackState.COMPLETE | StackState.UPDATE_ROLLBACK_COMPLETE if is_current:
            return StackAction.SETTLE
        case StackState.COMPLETE | StackState.UPDATE_ROLLBACK_COMPLETE | StackState.CREATE_FAILED:
            return if_due(StackAction.UPDATE)
        case StackState.ROLLBACK_COMPLETE:
            return if_due(StackAction.DISCARD)
        case StackState.REVIEW_IN_PROGRESS | StackState.ROLLBACK_FAILED:
            return StackAction.DISCARD
        case StackState.DELETE_FAILED:  # A stack with data is never deleted while its object lives.
            return StackAction.REPORT if had_data else StackAction.DISCARD
        case StackState.UPDATE_FAILED:
            return StackAction.ROLL_BACK
        case StackState.UPDATE_ROLLBACK_FAILED:
            return StackAction.CONTINUE_ROLLBACK
        case StackState.IMPORT_ROLLBACK_FAILED:
            return StackAction.REPORT
    return StackAction.POLL


def action_for_cleanup(state: StackState) -> StackAction:
    """Return the next action for the stack of an object that is being deleted."""
    match state:
        case StackState.ABSENT:
            return StackAction.FINALIZE
        case StackState.IN_PROGRESS | StackState.UPDATE_CLEANUP_IN_PROGRESS | StackState.UNKNOWN:
            return StackAction.POLL
        case StackState.IMPORT_ROLLBACK_FAILED:
            return StackAction.DELETE_WITH_CONSENT
    return StackAction.DELETE
