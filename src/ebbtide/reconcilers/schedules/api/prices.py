"""This module defines the kind PriceList."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import Field, field_validator

from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    Like,
    Model,
    cel,
)
from ebbtide.reconcilers.framework.api.objects import CachedObject
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.watchers.resources import Resource

PRICE_LISTS = Resource("ebbtide.io", "v1alpha1", "pricelists", "PriceList", namespaced=False)

_TYPE = "[^*]{1,100}|[^*]{0,100}[*]"
_NOT_A_TYPE = "each key must be an instance type of up to 100 characters, which may end in *"

Price = Annotated[
    str,
    Field(max_length=20),
    Like(r"[0-9]{1,9}(\.[0-9]{1,10})?", 'a number with a decimal point, in quotes, like "0.035"'),
]


class PriceListSpec(Model):
    currency: Annotated[str, Field(max_length=3), Like("[A-Z]{3}", "a currency code, like EUR")]
    """The prices are in this currency, such as `EUR`."""
    cpu_hour: Price | None = None
    """A request for one CPU core costs this much for an hour."""
    memory_gib_hour: Price | None = Field(None, alias="memoryGiBHour")
    """A request for one GiB of memory costs this much for an hour."""
    resource_hour: dict[str, Price] = Field(
        default_factory=dict,
        max_length=1000,
        json_schema_extra=cel((f"self.all(key, key.matches(r'^(?:{_TYPE})$'))", _NOT_A_TYPE)),
    )
    """One machine costs this much for an hour, by its instance type, class or flavor. A key may end
    in `*`. An exact key wins, and then the longest pattern."""

    @field_validator("resource_hour")
    @classmethod
    def _keys_are_types(cls, prices: dict[str, str]) -> dict[str, str]:
        if not all(re.fullmatch(_TYPE, key) for key in prices):
            raise ValueError(_NOT_A_TYPE)
        return prices

    def price_of(self, instance_type: str) -> Decimal | None:
        """Return a machine's price for an hour. One of unknown type has none, not even by `*`."""
        patterns = (f"{instance_type[:end]}*" for end in range(len(instance_type), -1, -1))
        keys = (key for key in (instance_type, *patterns) if key in self.resource_hour)
        return next((Decimal(self.resource_hour[key]) for key in keys if instance_type), None)


class PriceList(CustomResource):
    """A PriceList gives the hourly prices by which savings are turned into money."""

    resource = PRICE_LISTS
    guide = "savings.md"
    columns = (Column("Currency", ".spec.currency"), *READY_COLUMNS, *LAST_COLUMNS)

    spec: PriceListSpec
    """The spec has the currency and the prices."""
    status: Status = Field(default_factory=Status)
    """The status says whether the prices are valid."""


class Prices(CachedObject[PriceListSpec, Status]):
    """This is a PriceList as an informer keeps it."""
