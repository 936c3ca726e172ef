"""What a step is."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

from shardwright.model.findings import UsageError
from shardwright.model.registry import Registry
from shardwright.model.sample import MemberSize, Sample
from shardwright.model.schema import Schema

if TYPE_CHECKING:
    from shardwright.geometry.rng import SampleRng


@dataclass(frozen=True)
class Step(ABC):
    """Work on one sample. Subclass it as a frozen dataclass, whose fields are its options and its record.

    It travels to the workers, where several threads call `apply` at once.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it whenever the same options give other bytes, so that reruns replace the old shards."""
    replaces_mesh: ClassVar[bool] = False
    """If so, a drawn cloud is drawn again, and other members that came from the mesh are refused."""
    moves_shape: ClassVar[bool] = False
    """Whether it moves the mesh together with everything that has a place in the mesh's frame."""
    makes_cloud: ClassVar[bool] = False
    """Whether it draws or thins the cloud, and so runs again when the cloud is drawn anew."""
    makes_parts: ClassVar[bool] = False
    """Whether it may turn one sample into several."""

    def plan(self, schema: Schema) -> Schema:
        """The members after this step. Raises `UsageError` if it cannot work on these, before any work."""
        return schema

    @abstractmethod
    def apply(self, sample: Sample, rng: SampleRng) -> Sample | Iterable[Sample] | None:
        """The sample, which it may change in place; None to drop it; or its parts, made by `Sample.part`.

        Raises `DataError` for a bad sample.
        """

    def sizes(self, before: dict[str, MemberSize], schema: Schema) -> dict[str, MemberSize] | None:
        """The members' sizes after this step, if they follow from those before it without any work."""
        return None

    def memory(self) -> int:
        """About how many bytes its options make it need for one sample, so that too much is refused early."""
        return 0

    @property
    def title(self) -> str:
        """The name in messages and on the dashboard."""
        return self.name

    @property
    def stream(self) -> str:
        """Names its random numbers."""
        return self.name

    @property
    def arguments(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    def record(self) -> dict[str, Any]:
        """All that decides what it does, as JSON values. When this changes, the shards are stale."""
        arguments = json.loads(json.dumps(self.arguments, default=repr))
        return {"step": self.title, "version": self.version, "arguments": arguments}

    def __str__(self) -> str:
        return spelled(self.title, self.arguments)

    def require(self, holds: object, argument: str, wanted: str) -> None:
        """For `__post_init__`: refuse an argument, saying what is `wanted` in its place."""
        if not holds:
            raise UsageError(f"{self.name}: {argument} takes {wanted}, not {getattr(self, argument)!r:.80}.")

    def require_length(self, argument: str) -> None:
        value = getattr(self, argument)
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        self.require(is_number and 0 < value < 1e300, argument, "a length above 0")

    def require_count(self, argument: str, most: int, least: int = 1) -> None:
        value = getattr(self, argument)
        is_whole = hasattr(value, "__index__") and not isinstance(value, bool)
        self.require(
            is_whole and least <= value <= most, argument, f"a whole number from {least} to {most:,}"
        )


def spelled(name: str, arguments: dict[str, Any]) -> str:
    """A step as `--step` takes it."""
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


STEPS = Registry[Step](Step, "step", "shardwright.steps")
