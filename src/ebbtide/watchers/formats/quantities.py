"""This module reads Kubernetes' resource quantities, such as `250m` and `1.5Gi`."""

import math
import re
from decimal import ROUND_UP, Context, Decimal
from functools import lru_cache

#: Each suffix stands for this many billionths.
_FACTORS = {
    **{suffix: 1000**power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"])},
    **{f"{prefix}i": 10**9 * 1024**power for power, prefix in enumerate("KMGTPE", start=1)},
}
_NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_QUANTITY = re.compile(rf"({_NUMBER}[eE][+-]?[0-9]+)|({_NUMBER})({'|'.join(_FACTORS)})")
_MOST = Decimal((2**63 - 1) * 1000)
# The API server accepts any exponent. With no traps, an absurd one is quickly infinite.
_ARITHMETIC = Context(prec=60, rounding=ROUND_UP, traps=[])


@lru_cache(maxsize=1024)
def thousandths(quantity: str) -> int:
    """Return a quantity in thousandths.

    It is rounded away from zero as Kubernetes rounds it, and is at most 2**63 - 1 whole units.
    """
    if not (match := _QUANTITY.fullmatch(quantity)):
        raise ValueError(f"{quantity!r} is not a quantity, such as 250m or 1Gi")
    number = _ARITHMETIC.create_decimal(match[1] or match[2])
    billionths = _ARITHMETIC.multiply(number, _FACTORS[match[3] or ""])
    size = math.ceil(min(_ARITHMETIC.scaleb(billionths.copy_abs(), -6), _MOST))
    return -size if number.is_signed() else size
