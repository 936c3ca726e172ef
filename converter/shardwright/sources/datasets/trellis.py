"""TRELLIS-500K, whose table says where its toolkit has put each mesh."""

from shardwright.sources.census import start_of
from shardwright.sources.layout.catalog import Layout
from shardwright.sources.layout.table import PathTable
from shardwright.sources.source import Fit, Listing, Request

_TABLE = "metadata.csv"


class Trellis(PathTable):
    title = "TRELLIS"
    keeps_all = False

    def fit(self, listing: Listing) -> Fit:
        header = start_of(listing.root / _TABLE).partition(b"\n")[0] if _TABLE in listing.files else b""
        return Fit.EXACT if b"sha256" in header and b"local_path" in header else Fit.NONE

    def find(self, request: Request) -> Layout:
        layout = self.from_table(request, request.table, {"mesh": "{local_path}"})
        layout.passed_over = [path for path in request.listing.files if not path.startswith("raw/")]
        return layout


SOURCE = Trellis
