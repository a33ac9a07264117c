"""This module defines the settings of Helm, which hold for every area that runs it."""

from typing import Annotated

from pydantic import Field

from ebbtide.reconcilers.framework.api.settings import Settings


class HelmSettings(Settings):
    helm: str = "helm"
    """Run this program as Helm, which must be version 4."""
    helm_concurrency: Annotated[int, Field(ge=1, le=64)] = 4
    """Let at most this many runs of Helm work at a time."""
