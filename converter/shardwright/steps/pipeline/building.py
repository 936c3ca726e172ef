"""The steps of a run: those that flags stand for, and then those that were given."""

from __future__ import annotations

from typing import Any, NamedTuple

from shardwright.model.findings import UsageError
from shardwright.steps.base import Step
from shardwright.steps.draw import DEFAULT_POINTS, MAX_POINTS, Draw
from shardwright.steps.normalize import Normalize
from shardwright.steps.options import StepOptions
from shardwright.steps.pipeline.parsing import step_from
from shardwright.steps.pipeline.pipeline import Pipeline
from shardwright.steps.resample import Resample
from shardwright.steps.weld import Weld


class Steps(NamedTuple):
    """A pipeline, and what the records keep of it."""

    pipeline: Pipeline = Pipeline()
    settings: dict[str, Any] = {}  # noqa: RUF012


class StepList:
    """Making one finds and checks every step, so a wrong one fails before the source is listed."""

    def __init__(self, options: StepOptions, seed: int) -> None:
        if (options.points or 0) > MAX_POINTS:
            raise UsageError(f"--points takes at most {MAX_POINTS:,}, not {options.points:,}.")
        self._options, self._seed = options, int(seed)
        self.given = [step_from(step) for step in options.steps or ()]
        self._before_drawing: list[Step] = [] if options.weld is None else [Weld(float(options.weld))]
        self._after_drawing: list[Step] = [
            *([Resample(int(options.points), options.sampling)] if options.points else []),
            *([Normalize(options.normalize)] if options.normalize else []),
            *self.given,
        ]

    @property
    def changes_samples(self) -> bool:
        return bool(self._before_drawing or self._after_drawing)

    @property
    def normalizes_first(self) -> str | bool:
        """The shape that `normalize` fits to, if no step before it cares where a sample lies."""
        first = next((step for step in self._after_drawing if not isinstance(step, Resample | Weld)), None)
        return first.to if isinstance(first, Normalize) else False

    def for_source(self, *, draws: bool = False, normals: bool = False, colors: bool | None = None) -> Steps:
        """With `draws`, a sample that has no cloud gets one from its surface.

        The settings' keys are part of every fingerprint, so renaming one makes all old shards stale.
        """
        options, steps, settings = self._options, list(self._before_drawing), dict[str, Any]()
        if options.shading == "smooth" and not (draws and normals):
            raise UsageError("--shading smooth needs --normals, and a source of mesh files.")
        if draws:
            smooth = options.shading == "smooth"
            steps.append(
                draw := Draw(self._points_to_draw(), normals, keep=True, colors=colors, smooth=smooth)
            )
            settings |= {"shading": options.shading} if smooth else {}
            settings |= {"surface_points": draw.points, "surface_seed": self._seed, "normals": normals}
        if draws or options.weld is not None:
            settings["weld"] = options.weld
        if options.points:
            settings |= {
                "points": int(options.points),
                "sampling": options.sampling,
                "points_seed": self._seed,
            }
        if options.normalize:
            settings["normalize"] = options.normalize
        if self.given:
            settings |= {"steps": [step.record() for step in self.given], "steps_seed": self._seed}
        return Steps(Pipeline((*steps, *self._after_drawing), self._seed), settings)

    def _points_to_draw(self) -> int:
        """As many as are wanted, or more for farthest-point sampling to choose from."""
        first = next((step for step in self._after_drawing if step.makes_cloud), None)
        if not isinstance(first, Resample):
            return DEFAULT_POINTS
        return max(DEFAULT_POINTS, 4 * first.points) if first.sampling == "farthest" else first.points
