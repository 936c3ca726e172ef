import io
import tarfile

from hypothesis import given
from hypothesis import strategies as st

from shardwright.model.sample import MemberSize, Sample, id_for, key_for
from shardwright.shards.tar.writer import TarFormat, member_header

IDS = st.text(min_size=1, max_size=130) | st.text("%2EF5._/0A", min_size=1, max_size=10)


@given(st.dictionaries(IDS, st.binary(max_size=1100), min_size=1, max_size=12))
def test_archives_equal_tarfiles_and_have_the_predicted_size(contents):
    ours, theirs, shard_format = io.BytesIO(), io.BytesIO(), TarFormat()
    writer, total = shard_format.writer(ours.writelines, None), 0
    with tarfile.open(fileobj=theirs, mode="w") as archive:
        for name, data in contents.items():
            key = key_for(name)
            writer.add(Sample(name, key, {"bin": data}))
            total += shard_format.sample_size(key, {"bin": MemberSize(len(data))})
            info = tarfile.TarInfo(f"{key}.bin")
            info.size = len(data)
            archive.format = tarfile.USTAR_FORMAT if len(info.name.encode()) <= 100 else tarfile.PAX_FORMAT
            archive.addfile(info, io.BytesIO(data))
    records = writer.finish().members
    assert ours.getvalue() == theirs.getvalue()
    assert shard_format.shard_size(total, "", {}) == ours.tell()
    assert [ours.getvalue()[r.offset : r.offset + r.size] for (r,) in records] == list(contents.values())


def test_a_member_too_large_for_ustar_gets_a_pax_header():
    with tarfile.open(fileobj=io.BytesIO(member_header("a.bin", 9 << 30)), mode="r|") as archive:
        assert archive.next().size == 9 << 30


@given(IDS)
def test_keys_are_reversible_and_keep_a_sample_together(name):
    key = key_for(name)
    assert id_for(key) == name
    assert not set(key) & set("./\0")
    assert not key.startswith("__")


def test_ordinary_ids_are_their_own_keys():
    ids = ["0007", "office chair", "椅子", "50%", "a%20b", "_x", "a__b"]
    assert list(map(key_for, ids)) == ids
    assert key_for("chair.001") == "chair%2E001"
