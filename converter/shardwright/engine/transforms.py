"""Work on the points of each sample, whatever its source: `--points` and `--normalize`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.npy import header_for
from shardwright.engine.options import require_choice, require_whole
from shardwright.geometry.normalize import SHAPES, fit
from shardwright.geometry.rng import SampleRng
from shardwright.model.findings import FindingKind, Severity, UsageError
from shardwright.model.sample import LABELS, NORMALIZATION, NORMALS, POINTS, VERTICES, MemberSize, Sample
from shardwright.sources.base import Catalog, CloudsApart, Entry, SampleReader
from shardwright.sources.labels.metadata import sample_json

Arrays = dict[str, NDArray[np.float32]]

MAX_POINTS = 50_000_000

NO_POINTS = FindingKind(
    "no-points",
    Severity.ERROR,
    "A cloud is empty, so --points has nothing to choose from.",
    "Export the cloud again, or leave the sample out with --on-error skip.",
    skippable=True,
)
LABEL_TAKEN = FindingKind(
    "label-taken",
    Severity.ERROR,
    f"--normalize records its transform as the label `{NORMALIZATION}`, which a sample already has.",
    "Rename that column in metadata.csv.",
    skippable=True,
)


@dataclass(frozen=True, kw_only=True)
class Transforms:
    points: int | None
    sampling: str
    normalize: str | None
    seed: int

    def __post_init__(self) -> None:
        require_choice("sampling", self.sampling, ["random", "farthest"])
        if self.normalize is not None:
            require_choice("normalize", self.normalize, SHAPES)
        if self.points is not None:
            require_whole("points", self.points, least=1)
            if self.points > MAX_POINTS:
                raise UsageError(f"--points takes at most {MAX_POINTS:,}, not {self.points:,}.")
        elif self.sampling != "random":
            raise UsageError(f"--sampling {self.sampling} chooses a number of points. Give it with --points.")

    def applied_to(self, catalog: Catalog) -> Catalog:
        options: dict[str, Any] = {}
        if self.points is not None:
            if POINTS not in catalog.members:
                raise UsageError("--points resamples clouds, and this source has no pcd/ folder.")
            options |= {"points": int(self.points), "sampling": self.sampling, "points_seed": int(self.seed)}
        if self.normalize is not None:
            options["normalize"] = self.normalize
        if not options:
            return catalog
        reader: SampleReader = _Transforming(catalog.reader, self)
        # A normalized cloud depends on its mesh, so it cannot be had apart.
        if isinstance(catalog.reader, CloudsApart) and self.normalize is None:
            reader = _ResamplingApart(catalog.reader, self)
        return replace(catalog, reader=reader, options=catalog.options | options)

    def resampled(self, sample_id: str, arrays: Arrays) -> Arrays:
        """The same rows of the cloud and of the arrays that go with it."""
        from shardwright.geometry.points import farthest_rows, random_rows

        assert self.points is not None
        cloud, count, rng = arrays[POINTS], int(self.points), SampleRng(self.seed, sample_id, "resample")
        if not len(cloud):
            raise NO_POINTS.error(f"the cloud has no points to make {count:,} from", member=POINTS)
        if self.sampling == "farthest":
            rows = farthest_rows(cloud, count, first=int(rng.fractions(1)[0] * len(cloud)))
        elif len(cloud) != count:
            rows = random_rows(len(cloud), count, rng)
        else:
            return arrays
        return {suffix: array.take(rows, axis=0) for suffix, array in arrays.items()}


class _Transforming(SampleReader):
    def __init__(self, source: SampleReader, transforms: Transforms) -> None:
        self._source, self._transforms = source, transforms
        self.waits_on_network = source.waits_on_network
        # The recorded transform's digits, and so the size of the JSON, depend on the positions.
        self.knows_sizes = source.knows_sizes and transforms.normalize is None

    def key(self, entry: Entry) -> str:
        return self._source.key(entry)

    def read(self, entry: Entry) -> Sample:
        sample, transforms = self._source.read(entry), self._transforms
        if transforms.points is not None:
            sample.members |= transforms.resampled(sample.id, _arrays(sample, POINTS, NORMALS))
        if transforms.normalize is not None:
            _normalize(sample, transforms.normalize)
        return sample

    def sizes(self, entry: Entry) -> dict[str, MemberSize]:
        if not self.knows_sizes or self._transforms.points is None:
            return super().sizes(entry)
        shape, dtype = (int(self._transforms.points), 3), np.dtype(np.float32)
        resampled = MemberSize(
            len(header_for(shape, dtype)) + 3 * shape[0] * dtype.itemsize, shape, dtype.name
        )
        sizes = self._source.sizes(entry)
        return {suffix: resampled if suffix in (POINTS, NORMALS) else size for suffix, size in sizes.items()}


class _ResamplingApart(_Transforming, CloudsApart):
    _source: CloudsApart

    def read_cloud(self, entry: Entry) -> NDArray[np.float32]:
        return self._transforms.resampled(entry.id, {POINTS: self._source.read_cloud(entry)})[POINTS]

    def read_around(self, entry: Entry, cloud: NDArray[np.float32] | None) -> Sample:
        return self.read(entry) if cloud is None else self._source.read_around(entry, cloud)


def _arrays(sample: Sample, *suffixes: str) -> Arrays:
    return {s: member for s in suffixes if isinstance(member := sample.members.get(s), np.ndarray)}


def _normalize(sample: Sample, shape: str) -> None:
    if NORMALIZATION in sample.labels:
        raise LABEL_TAKEN.error(f"--normalize would overwrite its label {NORMALIZATION!r}")
    arrays = _arrays(sample, VERTICES, POINTS)
    normalization = fit(list(arrays.values()), shape)
    sample.members |= {suffix: normalization.apply(array) for suffix, array in arrays.items()}
    sample.labels[NORMALIZATION] = normalization._asdict()
    sample.members[LABELS] = sample_json(sample.id, sample.labels)
