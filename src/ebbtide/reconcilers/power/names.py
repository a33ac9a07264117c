"""This module names the annotations and the condition through which things sleep."""

POWER = "ebbtide.io/power"
ALLOW_DATA_LOSS = "ebbtide.io/allow-data-loss"

ASLEEP = "Asleep"
