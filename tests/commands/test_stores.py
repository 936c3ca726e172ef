"""The same commands on a real S3 server, and on workers in other processes."""

import dask.bag
import pytest
from distributed import Client

import shardwright
from tests.support import PER_SHARD, digests, tar_members
from tests.support.tars import all_keys

pytestmark = pytest.mark.slow


@pytest.fixture
def processes(s3):
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, set_as_default=False) as client:
        yield client


@pytest.mark.parametrize("cluster", ["client", "processes"])
def test_every_command_from_bucket_to_bucket(s3, request, clean_shards, tmp_path, cluster):
    on = {"cluster": request.getfixturevalue(cluster)}
    url, names = s3.url, all_keys(clean_shards)
    s3.put("ids.txt", "\n".join(names[:7]).encode())
    shardwright.reshard(s3.upload(clean_shards, "in"), f"{url}/mds", format="mds", compression="zstd", **on)
    shardwright.subset(f"{url}/mds", f"{url}/a", ids=f"{url}/ids.txt", **on)
    shardwright.subset(f"{url}/in", f"{url}/b", ids=names[7:], where="genus >= 0", **on)
    shardwright.merge([f"{url}/a", f"{url}/b"], f"{url}/whole", **on)
    shardwright.reshard(f"{url}/whole", f"{url}/mixed", format="webdataset", seed=1, **on)
    assert tar_members(s3.download("mixed", tmp_path / "mixed")) == tar_members(clean_shards)

    assert shardwright.extract(f"{url}/whole", f"{url}/files", **on).written == 33
    assert shardwright.extract(f"{url}/whole", f"{url}/files", **on).written == 0
    shardwright.convert(f"{url}/files", tmp_path / "again", samples_per_shard=PER_SHARD, **on)
    assert digests(tmp_path / "again") == digests(clean_shards)

    bag = dask.bag.range(9, 3).map(lambda number: {"cls": number})
    shardwright.write_dataset(bag, f"{url}/bag", samples_per_shard=4, **on)
    assert list(tar_members(s3.download("bag", tmp_path / "bag")).values()) == [b"%d" % n for n in range(9)]
    stored = s3.keys()
    assert not [key for key in stored if "/tmp/" in key or "/spool/" in key]
    assert not s3.unfinished_uploads()
