"""MDS, the shard format of Mosaic's streaming library. See docs/mds.md."""
