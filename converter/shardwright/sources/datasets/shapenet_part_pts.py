"""ShapeNetPart as first published: points in one file, and their parts in another."""

from shardwright.sources.datasets.shapenet_part import ShapeNetPart


class ShapeNetPartPts(ShapeNetPart):
    title = "ShapeNetPart in .pts and .seg files"
    patterns = {"pcd": "{synset}/points/{id}.pts", "segment": "{synset}/points_label/{id}.seg"}
    columns = None


SOURCE = ShapeNetPartPts
