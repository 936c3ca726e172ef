import csv
import errno
import json

import pytest

import shardwright
from shardwright.cluster.task import TaskMeter
from shardwright.engine import context as site
from shardwright.storage import LocalLocation
from tests.support import codes, digests, tar_members
from tests.support.sources import change_cloud, cloud_file, listed, mesh_file, relabel, spoil_cloud
from tests.support.tasks import Recorder, until


def ids_in(root):
    return [name.removesuffix(".json") for _, name in tar_members(root) if name.endswith(".json")]


def errors(findings):
    return {finding.sample for finding in findings if finding.is_error}


def test_one_run_reports_every_bad_sample(refusal, source, out):
    missing, cut, *spoilt, mislabelled = listed(source, "train")[:8]
    cloud_file(source, missing).unlink()
    mesh_file(source, cut).write_bytes(b"PK")
    for name in spoilt:
        spoil_cloud(source, name)
    relabel(source, mislabelled, genus="42")
    findings = refusal()
    assert errors(findings) == {missing, cut, *spoilt}
    assert [f.sample for f in findings if not f.is_error] == [mislabelled]
    with (out / ".shardwright/findings.csv").open() as file:
        assert [row["sample"] for row in csv.DictReader(file)] == [f.sample for f in findings]
    assert digests(out) == {}


def test_after_mending_a_sample_only_its_shard_is_left_to_write(convert, refusal, source, out, clean_shards):
    name = listed(source, "train")[0]
    sound = cloud_file(source, name).read_bytes()
    spoil_cloud(source, name)
    assert errors(refusal()) == {name}
    assert name not in ids_in(out)
    assert "unfinished" in codes(shardwright.validate(out, quick=True).findings)
    cloud_file(source, name).write_bytes(sound)
    assert [shard.action for shard in convert().shards].count("write") == 1
    assert digests(out) == digests(clean_shards)


def test_a_failed_rerun_leaves_the_old_dataset_whole(convert, refusal, source, out, clean_shards):
    convert()
    spoil_cloud(source, listed(source, "train")[0])
    refusal(seed=3)
    assert digests(out) == digests(clean_shards)
    assert shardwright.validate(out, quick=True).ok


@pytest.mark.parametrize("per_shard", [1, 4])
def test_skip_writes_the_rest_and_records_what_it_left_out(
    convert, refusal, source, out, clean_shards, monkeypatch, per_shard
):
    missing, spoilt = listed(source, "train")[:2]
    cloud_file(source, missing).unlink()
    spoil_cloud(source, spoilt)
    options = {"on_error": "skip", "samples_per_shard": per_shard}
    assert errors(convert(**options).skipped) == {missing, spoilt}
    assert ids_in(out) == [name for name in ids_in(clean_shards) if name not in (missing, spoilt)]
    numbers = [int(path[-9:-4]) for path in digests(out) if path.startswith("train")]
    assert numbers == list(range(len(numbers)))
    text = (out / ".shardwright/manifest.json").read_text()
    manifest = json.loads(text)
    assert {f["sample"] for s in manifest["shards"] + manifest["emptied"] for f in s["skipped"]} == {
        missing,
        spoilt,
    }
    assert str(source) not in text + (out / ".shardwright/findings.csv").read_text()
    with monkeypatch.context() as patch:
        patch.setattr(site, "connect", lambda *_, **__: pytest.fail("a cluster was started"))
        assert errors(convert(**options).skipped) == {missing, spoilt}
    assert errors(refusal(samples_per_shard=per_shard)) == {missing, spoilt}


def test_skip_does_not_give_up_a_sample_for_a_failing_disk(refusal, source, monkeypatch):
    name = listed(source, "train")[0]

    def failing(read):
        def method(self):
            if name in self.name:
                raise OSError(errno.EIO, "Input/output error")
            return read(self)

        return method

    for method in ("read_bytes", "open"):
        monkeypatch.setattr(LocalLocation, method, failing(getattr(LocalLocation, method)))
    assert {(f.code, f.sample) for f in refusal(on_error="skip")} == {("io-failed", name)}


def test_a_source_with_no_sound_sample_is_an_error_even_with_skip(refusal, source):
    for file in source.glob("obj/*/*"):
        file.write_bytes(b"")
    assert "no-samples" in codes(refusal(on_error="skip"))


def test_warnings_give_both_values_and_fail_only_with_strict(convert, refusal, source):
    mislabelled, short = listed(source, "train")[:2]
    relabel(source, mislabelled, components="17")
    change_cloud(source, short, lambda points: points[:10])
    assert codes(refusal(strict=True)) == ["label-disagrees", "odd-cloud-size"]
    result = convert()
    assert result.samples == 15
    assert [f.sample for f in result.warnings] == [mislabelled, short]
    assert "17" in result.warnings[0].cause
    assert refusal(strict=True) == tuple(result.warnings)


def test_ctrl_c_saves_the_findings_of_shards_that_are_still_running(source, out, client, monkeypatch):
    class Impatient(Recorder):
        def found(self, findings):
            super().found(findings)
            raise KeyboardInterrupt

    def stuck_after_a_finding(meter, findings, found=TaskMeter.found):
        found(meter, findings)
        until(lambda: meter.advance())

    monkeypatch.setattr(TaskMeter, "found", stuck_after_a_finding)
    (bad := min(source.rglob("*.npz"))).write_bytes(b"not an archive")
    with pytest.raises(KeyboardInterrupt) as caught:
        shardwright.convert(source, out, cluster=client, reporter=(heard := Impatient()))
    assert [finding.sample for finding in heard.findings] == [bad.stem]
    assert bad.stem in (out / ".shardwright/findings.csv").read_text()
    assert caught.value.__notes__ == [f"The findings so far are in {out}/.shardwright/findings.csv."]
