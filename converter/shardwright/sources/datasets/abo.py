"""The 3D models of Amazon Berkeley Objects, with the table that comes with them."""

from shardwright.sources.layout.catalog import Layout
from shardwright.sources.layout.patterns import preset
from shardwright.sources.layout.table import PathTable
from shardwright.sources.source import Fit, Listing, Request

_TABLE = "metadata/3dmodels.csv.gz"


class Abo(PathTable):
    title = "ABO"
    keeps_all = False

    def fit(self, listing: Listing) -> Fit:
        return Fit.LAYOUT if preset(_TABLE).first(listing.files) and listing.census.basic else Fit.NONE

    def find(self, request: Request) -> Layout:
        path = preset(_TABLE).first(request.listing.files) or _TABLE
        table = request.table._replace(file=request.root / path)
        layout = self.from_table(request, table, {"mesh": f"{path.removesuffix(_TABLE)}original/{{path}}"})
        # --metadata adds further labels, such as those of the listings.
        layout.has_read_table = request.table.file is None
        return layout


SOURCE = Abo
