"""The options that choose steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from shardwright.model.findings import UsageError
from shardwright.model.options import Kind, Options, option

if TYPE_CHECKING:
    from shardwright.steps.base import Step

_TOPIC = "Steps"


@dataclass(frozen=True, kw_only=True)
class StepOptions(Options):
    weld: float | None = option(None, Kind.NUMBER, "Join vertices that are this close.", _TOPIC, "TOLERANCE")
    points: int | None = option(None, Kind.WHOLE, "Give every cloud this many points.", _TOPIC, "N")
    sampling: str = option(
        "random", Kind.TEXT, "How the points are chosen.", _TOPIC, choices=("random", "farthest")
    )
    shading: str = option(
        "flat", Kind.TEXT, "Whether --normals are blended across edges.", _TOPIC, choices=("flat", "smooth")
    )
    normalize: str | None = option(
        None, Kind.TEXT, "Centre and scale mesh and cloud together.", _TOPIC, choices=("sphere", "cube")
    )
    steps: Sequence[str | Step | Callable[..., Any]] = option(
        (),
        Kind.STEPS,
        "A built-in step or a function of yours, run after the options above. Repeat it for more.",
        _TOPIC,
        "STEP",
        flag="--step",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.points is None and self.sampling != "random":
            raise UsageError(f"--sampling {self.sampling} chooses a number of points. Give it with --points.")
