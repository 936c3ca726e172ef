"""Ground-truth sampling: objects cut from other scenes are pasted where they were recorded."""

from __future__ import annotations

import multiprocessing
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from shardwright.geometry.boxes import BOX_COLUMNS, overlap_from_above, points_in_boxes
from shardwright.model.findings import UsageError
from shardwright.reading.loader.epoch import SharedEpoch
from shardwright.reading.loader.ranks import Ranks, generator, loader_worker, whole_number
from shardwright.storage import PathLike, locate
from shardwright.stores.objects.sampler.config import read_config
from shardwright.stores.objects.sampler.draws import Decks, Rng
from shardwright.stores.objects.sampler.pools import open_pools
from shardwright.stores.objects.sampler.scene import Scene, read_scene

_STATE_VERSION = 1


class _Object(NamedTuple):
    name: str
    number: int
    """Its place in its class's pool."""


class ObjectSampler:
    """Takes the place of OpenPCDet's `DataBaseSampler`. Call it on a `data_dict`. See docs/objects.md.

    Args:
        root: The folder or URL that `DB_INFO_PATH` is relative to.
        config: OpenPCDet's keys. `DB_INFO_PATH` names packed stores or OpenPCDet's pickles.
        class_names: The classes being trained.
        logger: Hears what was loaded, and the warnings. Without one, warnings go to `warnings`.
        rng: Shuffle with this, call for call as OpenPCDet does with NumPy's global generator.
        seed: Without `rng`, draws follow from the seed, the epoch, the rank and the worker.
        scene_key: A key of the `data_dict`, such as `frame_id`. A scene's draw then follows from the
            seed, the epoch and that value alone, whichever worker gets the scene, and when.
        full_draws: Fill a short draw at the end of a class's deck from the next deck.
        keep_first: Of candidates that overlap each other, keep the first instead of none.
        rank, world_size: By default from torch.distributed, torchrun or srun.
    """

    def __init__(
        self,
        root: PathLike,
        config: Mapping[str, Any],
        class_names: Iterable[str],
        logger: Any = None,
        *,
        rng: Rng | None = None,
        seed: int | None = None,
        scene_key: str | None = None,
        full_draws: bool = False,
        keep_first: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if rng is not None and not isinstance(rng, Rng):
            raise UsageError(
                f"rng must be a NumPy RandomState or Generator, not {rng!r}. A number is a seed=."
            )
        if rng is not None and (seed is not None or scene_key is not None):
            raise UsageError("rng decides every draw, so it cannot go with seed or scene_key.")
        self._rng, self._seed = rng, None if seed is None else whole_number("seed", seed)
        self._scene_key, self._full_draws, self._keep_first = scene_key, full_draws, keep_first
        self._ranks, self._epoch, self._maker = Ranks(rank, world_size), SharedEpoch(), os.getpid()

        problems: list[str] = []
        trained = [class_names] if isinstance(class_names, str) else list(map(str, class_names))
        self._config = read_config(config, problems.append)
        self._pools = open_pools(locate(root), self._config, trained, problems.append)
        self._box_columns = next((pool.boxes.shape[1] for pool in self._pools.values()), None)
        self._dealing: tuple[list[int], Decks] | None = None
        _report(logger, self.counts, problems)

    @property
    def counts(self) -> dict[str, int]:
        """How many objects of each drawn class passed the filters."""
        return {name: len(pool) for name, pool in self._pools.items()}

    def __call__(self, data_dict: Mapping[str, Any]) -> dict[str, Any]:
        """A new dict with objects pasted in. The one given, and its arrays, stay as they are."""
        config = self._config
        scene = read_scene(data_dict, config.features, self._box_columns, config.use_road_plane)
        objects, boxes = self._accept(scene, self._draw(scene, data_dict))
        spent = ("gt_boxes_mask", *(("calib", "road_plane") if scene.road else ()))
        result = {key: value for key, value in data_dict.items() if key not in spent}
        result |= {"gt_boxes": scene.boxes[scene.mask], "gt_names": scene.names[scene.mask]}
        if not objects:
            return result | {"points": scene.points.copy()}
        drops = scene.road.heights_above(boxes) if scene.road else np.zeros(len(boxes))
        boxes[:, 2] -= drops
        return result | {
            "points": self._paste(scene.points, objects, boxes, drops),
            "gt_boxes": np.concatenate([result["gt_boxes"], boxes], dtype=scene.boxes.dtype),
            "gt_names": np.concatenate([result["gt_names"], [each.name for each in objects]]),
        }

    def set_epoch(self, epoch: int) -> None:
        """Call it before each epoch. It reaches persistent DataLoader workers too."""
        self._epoch.set(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Where this process's draws have come to, as plain values."""
        decks = self._decks().state()
        epoch = self._epoch.value if self._epoch.is_set else None
        return {
            "version": _STATE_VERSION,
            "settings": self._settings(),
            "epoch": epoch,
            "stream": self._stream(),
            "decks": decks,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from `state_dict()` of a sampler that was made with the same arguments."""
        if state.get("version") != _STATE_VERSION or state.get("settings") != self._settings():
            raise UsageError(
                f"This state is of a sampler with {state.get('settings')}, not one with {self._settings()}."
            )
        if state["epoch"] is not None:
            self.set_epoch(state["epoch"])
        stream = list(state["stream"])
        decks = Decks(self.counts, self._rng if self._rng and not stream else stream)
        decks.restore(state["decks"])
        self._dealing = stream, decks

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        if multiprocessing.parent_process() is None:
            self._maker = os.getpid()

    def _settings(self) -> dict[str, Any]:
        return {"objects": self.counts, "seed": self._seed, "rng": self._rng and type(self._rng).__name__}

    def _stream(self) -> list[int]:
        """The numbers that this process's shuffles follow from. Empty where `rng` shuffles."""
        reader, worker = self._ranks.reader_id(), loader_worker()
        if self._rng and not worker:
            return []
        stream = [self._seed or 0, self._epoch.value, reader.rank, reader.worker]
        if worker and (self._rng or self._seed is None) and not self._epoch.is_set:
            # An unchanged OpenPCDet pipeline tells us of no epoch, but its DataLoader seeds each one anew.
            stream.append(worker.seed)
        elif not worker and reader.world_size == 1 and os.getpid() != self._maker:
            stream += multiprocessing.current_process()._identity or [os.getpid()]
        return stream

    def _decks(self) -> Decks:
        stream = self._stream()
        if self._dealing is None or self._dealing[0] != stream:
            source: Rng | list[int] = stream
            if self._rng:
                # Workers get equal copies of the generator in each epoch, so there it only seeds a stream.
                source = generator(int.from_bytes(self._rng.bytes(16)), *stream) if stream else self._rng
            self._dealing = stream, Decks(self.counts, source)
        return self._dealing[1]

    def _draw(self, scene: Scene, data: Mapping[str, Any]) -> dict[str, NDArray[np.int64]]:
        wanted = {name: self._config.groups[name] for name in self._pools}
        if self._config.limit_whole_scene:
            present = scene.names.tolist()
            wanted = {
                name: left for name, count in wanted.items() if (left := count - present.count(name)) > 0
            }
        if self._scene_key is None:
            decks = self._decks()
            return {name: decks.deal(name, count, full=self._full_draws) for name, count in wanted.items()}
        if self._scene_key not in data:
            raise UsageError(f"The data_dict lacks the scene_key {self._scene_key!r}. It has: {list(data)}.")
        identity = xxh3_64_intdigest(str(data[self._scene_key]).encode(errors="backslashreplace"))
        rng, sizes = generator(self._seed or 0, self._epoch.value, identity), self.counts
        return {
            name: rng.choice(sizes[name], min(n, sizes[name]), replace=False) for name, n in wanted.items()
        }

    def _accept(
        self, scene: Scene, drawn: dict[str, NDArray[np.int64]]
    ) -> tuple[list[_Object], NDArray[np.float32]]:
        """The candidates that overlap nothing, and their boxes."""
        objects: list[_Object] = []
        accepted = np.empty((0, self._box_columns or 0), np.float32)
        for name, numbers in drawn.items():
            boxes = self._pools[name].boxes[numbers]
            taken = np.concatenate([scene.boxes, accepted])
            free = np.asarray(~overlap_from_above(boxes, taken).any(axis=1))
            mutual = overlap_from_above(boxes, boxes)
            np.fill_diagonal(mutual, False)
            if self._keep_first:
                for index in np.flatnonzero(mutual.any(axis=1)):
                    free[index] &= not (mutual[index] & free)[:index].any()
            else:
                free &= ~mutual.any(axis=1)
            objects += [_Object(name, number) for number in numbers[free].tolist()]
            accepted = np.concatenate([accepted, boxes[free]])
        return objects, accepted

    def _paste(
        self, points: NDArray[Any], objects: list[_Object], boxes: NDArray[np.float32], drops: NDArray[Any]
    ) -> NDArray[Any]:
        """The objects' points, then those of the scene that lie outside their enlarged boxes."""
        enlarged = boxes[:, :BOX_COLUMNS].copy()
        enlarged[:, 3:6] += self._config.extra_width
        outside = np.ones(len(points), bool)
        outside[points_in_boxes(points, enlarged)[1]] = False
        kept = np.flatnonzero(outside)

        clouds = [self._pools[name].points(number) for name, number in objects]
        sizes = list(map(len, clouds))
        shifts = np.array([self._pools[name].origins[number] for name, number in objects])
        shifts[:, 2] -= drops
        result = np.empty((sum(sizes) + len(kept), points.shape[1]), points.dtype)
        pasted, rest = result[: sum(sizes)], result[sum(sizes) :]
        np.concatenate(clouds, out=pasted)
        pasted[:, :3] += np.repeat(shifts, sizes, axis=0)
        # In the default mode, `take` fills a buffer first.
        np.take(points, kept, axis=0, out=rest, mode="clip")
        return result


def _report(logger: Any, counts: dict[str, int], problems: list[str]) -> None:
    if logger:
        logger.info(
            "Objects to paste: " + (", ".join(f"{n:,} {name}" for name, n in counts.items()) or "none")
        )
    for problem in problems:
        if logger:
            logger.warning(problem)
        else:
            warnings.warn(problem, stacklevel=3)
