"""Only an unexpected error that is likely to last is shown on the object."""

import pytest

from ebbtide.reconcilers.framework.reconcile.outcomes import outcome_of_unexpected
from ebbtide.watchers.errors import from_status


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (KeyError("x"), "InternalError"),
        *((from_status({"code": code}), "RequestRefused") for code in (400, 403, 413, 422)),
        *((from_status({"code": code}), None) for code in (409, 429, 500, 503)),
    ],
)
def test_only_what_lasts_is_shown(error, reason):
    assert getattr(outcome_of_unexpected(error), "reason", None) == reason
