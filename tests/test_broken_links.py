"""A link to nothing, as an unmounted disk or an unfetched file leaves, never just shortens a dataset."""

import pytest

import shardwright
from shardwright import DataError
from tests.support import codes, digests, meshes
from tests.support.downloads import write
from tests.support.mds import write_texts
from tests.support.tars import numbered_shards


def errors(call, *arguments, **options):
    with pytest.raises(DataError) as caught:
        call(*arguments, **options)
    return [finding for finding in caught.value.findings if finding.is_error]


def lead_nowhere(path):
    if path.exists():
        path.rename(path.with_name(".away"))
    path.symlink_to("/not/mounted")


@pytest.mark.parametrize("path", ["splits", "splits/full", "splits/full/test.txt", "metadata.csv"])
def test_lists_and_tables(source, converted, client, path):
    before = digests(converted)
    lead_nowhere(source / path)
    [finding] = errors(shardwright.convert, source, converted, cluster=client)
    assert finding.code == "broken-link"
    assert "/not/mounted" in finding.cause
    assert digests(converted) == before


@pytest.mark.parametrize(("suffix", "content"), [("off", meshes.off()), ("txt", b"words")])
def test_files_and_folders_of_a_source(tmp_path, client, suffix, content):
    folder, out = tmp_path / "source", tmp_path / "out"
    folder.mkdir()
    (folder / f"a.{suffix}").write_bytes(content)
    for name in (f"b.{suffix}", "more", f".#a.{suffix}", "notes.md"):
        lead_nowhere(folder / name)
    [finding] = errors(shardwright.convert, folder, out, cluster=client)
    assert (finding.code, finding.sample) == ("broken-link", "b")
    # A disk that has dropped out says nothing about the sample.
    assert errors(shardwright.convert, folder, out, on_error="skip", cluster=client) == [finding]
    (tmp_path / "exclude.txt").write_text("b\n")
    result = shardwright.convert(folder, out, exclude=tmp_path / "exclude.txt", cluster=client)
    assert (result.samples, "excluded" in codes(result.notes)) == (1, True)
    assert [(one.code, one.file) for one in result.warnings] == [("unfollowed-link", str(folder / "more"))]


@pytest.mark.parametrize("pattern", ["", "*.tar"])
def test_the_last_shard(tmp_path, pattern):
    last = max(numbered_shards(tmp_path, [2, 2]).glob("*.tar"))
    lead_nowhere(last)
    [finding] = errors(shardwright.open_dataset, tmp_path / pattern)
    assert (finding.code, finding.file) == ("broken-link", str(last))


def test_a_folder_of_shards(shards):
    lead_nowhere(shards / "test")
    assert codes(shardwright.validate(shards, quick=True).findings) == ["unfollowed-link"]


def test_a_group_to_merge(tmp_path):
    write_texts(tmp_path / "0", [["a"]])
    lead_nowhere(tmp_path / "1")
    assert codes(errors(shardwright.merge_shard_groups, tmp_path)) == ["unfollowed-link"]
    assert (tmp_path / "0/index.json").exists()


@pytest.mark.parametrize("link", ["more", "scans.v2"])
def test_a_linked_disk_that_drops_out_costs_no_sample(tmp_path, client, link):
    mesh, out = meshes.off(), tmp_path / "out"
    folder = write(tmp_path / "source", {"a.off": mesh, "b.off": mesh, f"{link}/c.off": mesh})
    write(tmp_path, {"table.csv": f"id,n\na,1\nb,2\n{link}/c,3\n"})
    shardwright.convert(folder, out, cluster=client)
    lead_nowhere(folder / link)
    skipping = {"metadata": tmp_path / "table.csv", "on_error": "skip"}
    for place, options in [(out, {}), (tmp_path / "new", skipping)]:
        [finding] = errors(shardwright.convert, folder, place, cluster=client, **options)
        assert (finding.code, f"{link}/c" in finding.cause) == ("unfollowed-link", True)
    assert len(shardwright.open_dataset(out)) == 3
    (folder / link).unlink()
    assert shardwright.convert(folder, out, cluster=client).dropped == [f"{link}/c"]
