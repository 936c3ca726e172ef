"""A source for `.stars` files, each of which is a JSON list of positions."""

import json

import numpy as np

from shardwright import (
    Catalog,
    Entry,
    FindingKind,
    Fit,
    Listing,
    Request,
    Sample,
    SampleReader,
    Severity,
    Source,
)

BAD_STARS = FindingKind(
    "bad-stars",
    Severity.ERROR,
    "A .stars file is not a JSON list of positions.",
    "Write it like [[0, 0, 1], [2, 0, 1]].",
    skippable=True,
)


class Stars(Source):
    title = "a folder of .stars files"

    def fit(self, listing: Listing) -> Fit:
        return Fit.GENERAL if listing.with_suffix(".stars") else Fit.NONE

    def catalog(self, request: Request) -> Catalog:
        # The stamp changes with the file, which is how a rerun knows what to write again.
        entries = [
            Entry(
                id=path.removesuffix(".stars"),
                stamp=request.listing.files[path].stamp,
                address=request.root / path,
            )
            for path in request.listing.with_suffix(".stars")
        ]
        return Catalog("star catalogues", {"train": entries}, StarsReader(), inputs=[request.root])


class StarsReader(SampleReader):
    def read(self, entry: Entry) -> Sample:
        try:
            points = np.array([(x, y, z) for x, y, z in json.loads(entry.address.read_bytes())], np.float32)
        except (ValueError, TypeError) as error:
            raise BAD_STARS.error(str(error), file=entry.address) from None
        sample = Sample(entry.id, self.key(entry), {"pcd.npy": points})
        sample.set_label("stars", len(points))
        return sample
