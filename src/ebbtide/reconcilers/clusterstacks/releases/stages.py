"""This module defines `clusteraddon.yaml`, which lists the stages of a release's add-ons."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from cel_expr_python import cel
from pydantic import Field, field_validator, model_validator

from ebbtide.reconcilers.framework.api.models import Like, Model
from ebbtide.watchers.resources import Json

#: The lists of stages are named after the hooks of Cluster API that cluster-stack-operator serves.
INSTALL, UPGRADE = "AfterControlPlaneInitialized", "BeforeClusterUpgrade"


class CannotEvaluate(Exception):
    """A CEL expression does not compile, or its result is neither true nor false."""


class WaitObject(Model):
    key: Annotated[str, Like(r"[A-Za-z_]\w*", "the name of a CEL variable, like agent")]
    api_version: str = Field(min_length=1)
    kind: str = Field(min_length=1)
    name: str = Field(min_length=1)
    namespace: str = ""


class Wait(Model):
    """A Wait holds a stage until an expression is true of some objects of the workload cluster."""

    objects: list[WaitObject] = Field(default_factory=list, max_length=50)
    conditions: str = Field(default="", max_length=10_000)

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        if self.objects or self.conditions:
            try:
                type_ = self._compile().return_type()
            except RuntimeError as error:
                raise ValueError(f"conditions is not valid CEL: {_reason(error)}") from None
            if type_ not in (cel.Type.BOOL, cel.Type.DYN):
                raise ValueError(
                    f"conditions has the type {type_.name().lower()}, and must be a bool"
                )
        return self

    def is_met(self, objects: Mapping[str, Json]) -> bool:
        """Evaluate the expression with each object under its key, or raise `CannotEvaluate`."""
        try:
            result = self._compile().eval(data=objects)
        except RuntimeError as error:
            raise CannotEvaluate(_reason(error)) from None
        if result.type() == cel.Type.ERROR:
            raise CannotEvaluate(_reason(result.value()))
        if result.type() != cel.Type.BOOL:
            raise CannotEvaluate(f"its result has the type {result.type().name().lower()}")
        return bool(result.value())

    def _compile(self) -> cel.Expression:
        variables = {each.key: cel.Type.DYN for each in self.objects}
        return cel.NewEnv(variables=variables).compile(self.conditions)


def _reason(error: object) -> str:
    """Return the first line of one of CEL's errors, without the status code around it."""
    return (
        str(error)
        .splitlines()[0]
        .partition(": ")[2]
        .partition(" [")[0]
        .replace("ERROR: <input>:", "at ")
    )


class Stage(Model):
    name: Annotated[
        str, Field(max_length=100), Like(r"\w[\w.-]*", "the name of a folder, like cni")
    ]
    action: Literal["apply", "delete"]
    wait_for_pre_condition: Wait = Field(default_factory=Wait)
    wait_for_post_condition: Wait = Field(default_factory=Wait)

    def __str__(self) -> str:
        return f"{self.action} {self.name}"


class Hooks(Model):
    install: list[Stage] = Field(default_factory=list, alias=INSTALL, max_length=50)
    upgrade: list[Stage] = Field(default_factory=list, alias=UPGRADE, max_length=50)

    @field_validator("install", "upgrade")
    @classmethod
    def _has_each_once(cls, stages: list[Stage]) -> list[Stage]:
        for index, stage in enumerate(stages):
            if str(stage) in map(str, stages[:index]):
                raise ValueError(f"has the stage {stage.name} twice with the action {stage.action}")
        return stages

    @model_validator(mode="after")
    def _has_stages(self) -> Self:
        # Other hooks are ignored, so a typo would otherwise mean a cluster with no network.
        if not self.install:
            raise ValueError(f"needs at least one stage under {INSTALL}")
        return self

    def __getitem__(self, hook: str) -> list[Stage]:
        return self.install if hook == INSTALL else self.upgrade

    def applied(self, *hooks: str) -> list[str]:
        """Return the names of the stages that these hooks apply, each once."""
        stages = (stage for hook in hooks for stage in self[hook])
        return list(dict.fromkeys(stage.name for stage in stages if stage.action == "apply"))

    @property
    def only_for_new_clusters(self) -> list[str]:
        """Return the names of the stages that an installation leaves and an upgrade ignores."""
        last_actions = {stage.name: stage.action for stage in self.install}
        upgraded = {stage.name for stage in self.upgrade}
        return [n for n, action in last_actions.items() if action == "apply" and n not in upgraded]


class StagesFile(Model):
    api_version: str = ""
    cluster_addon_version: str = ""
    addon_stages: Hooks
