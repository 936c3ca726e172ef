import random
import tarfile

import shardwright
from shardwright.checks import shard_check


def test_sound_shards_of_ours_need_no_scan(clean_converted, monkeypatch):
    monkeypatch.delattr(shard_check, "scan_shard")
    checked = shardwright.validate(clean_converted, quick=True)
    assert (checked.samples, checked.findings) == (15, [])


def test_a_flipped_bit_in_any_header_or_in_the_end_is_found(converted):
    shard, chance = converted / "test/test-00000.tar", random.Random(0)
    data = shard.read_bytes()
    with tarfile.open(shard) as archive:
        blocks = [member.offset for member in archive]
    for block in (*blocks, len(data) - 512):
        damaged = bytearray(data)
        damaged[block + chance.randrange(148)] ^= 1 << chance.randrange(8)
        shard.write_bytes(damaged)
        assert not shardwright.validate(converted, quick=True).ok
