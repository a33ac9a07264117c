"""This module imports what the commands import late, so that a forked command finds it loaded."""

import pkgutil
from importlib import import_module

from ebbtide.reconcilers import areas

for name in "offline", "plan", "status":
    import_module(f"ebbtide.controlplane.cli.{name}")
for name in areas.NAMES:
    commands = import_module(f"ebbtide.reconcilers.{name}.commands")
    for module in pkgutil.walk_packages(commands.__path__, f"{commands.__name__}."):
        import_module(module.name)
areas.kinds()
