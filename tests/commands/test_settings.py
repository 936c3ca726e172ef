"""Settings files, and options that are declared once."""

import inspect
import shutil
import tomllib

import pytest

import shardwright
from shardwright.commands.convert_options import ConvertOptions
from shardwright.model.options import flag, options_of
from tests.support import codes, digests, run

SETTINGS = ".shardwright/settings.toml"
STEP = "def noise(sample, rng, count=1):\n    return sample | {'noise.npy': rng.random(count)}\n"


class Notes(shardwright.Reporter):
    def __init__(self):
        self.lines = []

    def note(self, line):
        self.lines.append(line)


def test_the_recorded_settings_repeat_a_run_after_a_move(source, tmp_path, client):
    (project := tmp_path / "project").mkdir()
    (project / "steps.py").write_text(STEP)
    options = {"points": 9, "sampling": "farthest", "seed": 5, "split_ratio": {"a": 0.5, "b": 0.5}}
    options |= {"steps": ["normalize(to='cube')", f"{project}/steps.py:noise(count=2)"]}
    shardwright.convert(source, project / "out", overwrite=True, cluster=client, **options)
    moved = shutil.move(project, tmp_path / "moved")
    assert tomllib.loads((moved / "out" / SETTINGS).read_text()).keys() == options.keys()
    shardwright.convert(source, moved / "again", config=moved / "out" / SETTINGS, cluster=client)
    assert digests(moved / "again") == digests(moved / "out")


def test_recorded_steps_are_not_run_unless_the_file_is_named(convert, out, tmp_path, client):
    (tmp_path / "steps.py").write_text(STEP)
    convert(steps=[f"{tmp_path}/steps.py:noise"])
    (tmp_path / "steps.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    shardwright.convert(out, tmp_path / "copy", cluster=client)
    convert()
    assert not (tmp_path / "ran").exists()


def test_flags_override_the_file(source, out, tmp_path):
    (config := tmp_path / "run.toml").write_text('points = 8\nSamples-Per-Shard = 5\nnormalize = "CUBE"\n')
    done = run("convert", source, out, "--config", config, "--points", 4, "--dry-run")
    assert "resample(points=4, sampling='random'), normalize(to='cube', radius=1.0)" in done.output
    assert "4 shards" in done.output


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("pionts = 8", "Did you mean points"),
        ("points = '8'", "whole number"),
        ("points = ", "not valid TOML"),
        ("steps = 3", "list of steps"),
        ("jobs = 2", "has no effect"),
    ],
)
def test_a_wrong_file_is_a_wrong_call(source, out, tmp_path, text, words):
    (tmp_path / "run.toml").write_text(text)
    done = run("convert", source, out, "--config", tmp_path / "run.toml")
    assert (done.exit_code, words in done.output, out.exists()) == (2, True, False)


def test_a_rerun_says_which_options_changed(convert):
    convert(points=8)
    convert(seed=2, reporter=(notes := Notes()))
    assert (
        "Changed since the last run: --points was 8, and is not given; --seed was 0, and is 2." in notes.lines
    )


@pytest.mark.parametrize("has_settings", [True, False])
def test_a_forgotten_ratio_does_not_pour_one_split_into_another(convert, refusal, out, has_settings):
    convert(split_ratio="train=0.5,val=0.5")
    before = digests(out)
    if not has_settings:
        (out / SETTINGS).unlink()
    assert (codes(refusal()), digests(out)) == (["split-lost"], before)
    assert list(convert(overwrite=True).splits) == ["train", "test"]


def test_a_rerun_keeps_the_source_that_was_named(tmp_path, out, client):
    (folder := tmp_path / "both").mkdir()
    (folder / "a.xyz").write_text("1 2 3\n")
    (folder / "a.txt").write_text("A few words.\n")
    shardwright.convert(folder, out, source="text", cluster=client)
    again = shardwright.convert(folder, out, cluster=client)
    assert ([shard.action for shard in again.shards], codes(again.notes)) == (["keep"], ["earlier-reading"])
    assert tomllib.loads((out / SETTINGS).read_text()) == {"source": "text"}


def test_every_option_is_a_flag_and_a_keyword():
    shown, keywords = run("convert", "--help").output, inspect.signature(shardwright.convert).parameters
    for name, option, default in options_of(ConvertOptions):
        assert (option.flag or flag(name)) in shown
        assert keywords[name].default == default
    assert all(f"\n{topic}:\n" in shown for topic in ("Source", "Steps", "Shards"))
