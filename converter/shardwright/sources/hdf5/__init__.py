"""HDF5 files whose arrays have a row for each sample. See docs/layouts.md."""

from shardwright.sources.hdf5.listing import Hdf5Rows

SOURCE = Hdf5Rows
