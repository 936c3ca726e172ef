"""Whatever happened before, a conversion ends with the right bytes and rewrites nothing that was right."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import shardwright
from tests.support import digests
from tests.support.sources import (
    all_files,
    change_cloud,
    cloud_file,
    expected,
    identities,
    listed,
    relabel,
    relist,
    spoil_cloud,
)

PICK = st.integers(0, 1000)


def test_edit_convert_and_damage(clean_source, client, tmp_path):
    class Machine(RuleBasedStateMachine):
        @initialize()
        def start(self):
            self.folder = Path(tempfile.mkdtemp(dir=tmp_path))
            self.source, self.out = shutil.copytree(clean_source, self.folder / "source"), self.folder / "out"
            self.convert(4, 0)

        def sample(self, pick):
            ids = listed(self.source, "train")
            return ids[pick % len(ids)]

        def run(self, per_shard, seed):
            shardwright.convert(self.source, self.out, samples_per_shard=per_shard, seed=seed, cluster=client)

        @rule(pick=PICK, code=st.integers(0, 2), cloud=st.booleans())
        def edit(self, pick, code, cloud):
            name = self.sample(pick)
            change_cloud(self.source, name) if cloud else relabel(self.source, name, sample_code=f"[{code}]")

        @rule(pick=PICK, to_test=st.booleans())
        def unlist(self, pick, to_test):
            name, ids = self.sample(pick), listed(self.source, "train")
            if len(ids) > 8:
                relist(self.source, "train", [other for other in ids if other != name])
                relist(self.source, "test", listed(self.source, "test") + [name] * to_test)

        @rule(pick=PICK, keep=st.none() | st.integers(0, 20_000))
        def damage(self, pick, keep):
            files = [self.out / name for name in (*digests(self.out), ".shardwright/samples.parquet")]
            file = files[pick % len(files)]
            if file.exists():
                file.unlink() if keep is None else file.write_bytes(file.read_bytes()[:keep])

        @rule(pick=PICK, seed=st.integers(0, 1))
        def fail(self, pick, seed):
            name, before = self.sample(pick), digests(self.out)
            sound = cloud_file(self.source, name).read_bytes()
            spoil_cloud(self.source, name)
            with pytest.raises(shardwright.DataError):
                self.run(4, seed)
            assert digests(self.out) == before
            cloud_file(self.source, name).write_bytes(sound)

        @rule(per_shard=st.sampled_from([4, 4, 7]), seed=st.sampled_from([0, 0, 1]))
        def convert(self, per_shard, seed):
            wanted, held, before = (
                expected(self.source, self.folder, per_shard, seed),
                digests(self.out),
                identities(self.out),
            )
            self.run(per_shard, seed)
            assert digests(self.out) == wanted
            assert all(
                identities(self.out)[path] == before[path] for path, _ in held.items() & wanted.items()
            )
            assert not [name for name in all_files(self.out) if name.count("/") > 1 or "journal" in name]

        def teardown(self):
            self.convert(4, 0)

    run_state_machine_as_test(Machine, settings=settings(max_examples=8, stateful_step_count=8))
