import json

import numpy as np
import pandas as pd
import pytest
import trimesh

from shardwright.sources.demo import MOST_HOLES_A_COMPONENT, make_dataset
from shardwright.sources.demo_shapes import surface
from tests.support import run
from tests.support.sources import all_files, cloud_file, mesh_file


@pytest.mark.parametrize("genus", range(MOST_HOLES_A_COMPONENT + 1))
@pytest.mark.parametrize("vertices", [1, 300, 3000])
def test_a_surface_is_closed_and_has_its_genus(genus, vertices):
    mesh = trimesh.Trimesh(*surface(genus, vertices), process=False)
    assert (mesh.is_volume, mesh.body_count, mesh.euler_number) == (True, 1, 2 - 2 * genus)


def test_the_labels_are_true_of_the_meshes(clean_source):
    for row in pd.read_csv(clean_source / "metadata.csv").itertuples():
        mesh = trimesh.Trimesh(**np.load(mesh_file(clean_source, row.id)), process=False)
        genera = [1 - part.euler_number // 2 for part in mesh.split()]
        assert (len(genera), sum(genera)) == (row.components, row.genus)
        assert np.bincount(genera, minlength=6).tolist() == json.loads(row.sample_code)
        points = np.load(cloud_file(clean_source, row.id))
        assert trimesh.proximity.closest_point_naive(mesh, points[:4])[1].max() < 1e-6


def test_a_sample_depends_on_the_seed_and_its_number_alone(tmp_path):
    def meshes(samples, seed):
        root = tmp_path / f"{samples}-{seed}"
        ids = make_dataset(root, samples=samples, vertices=100, points=8, seed=seed)
        return [mesh_file(root, name).read_bytes() for name in ids]

    assert meshes(2, 0) == meshes(3, 0)[:2] != meshes(2, 1)


def test_the_demo_makes_converts_and_validates(tmp_path):
    first = run("demo", tmp_path / "demo")
    assert (first.exit_code, "Validated: 0 errors, 0 warnings" in first.output) == (0, True), first.output
    assert len(list(tmp_path.glob("demo/*/*.tar"))) == 5
    again = run("demo", tmp_path / "demo", "--json")
    assert (again.exit_code, json.loads(again.stdout)["samples"]) == (0, 200)
    assert "Making" not in again.output


def test_the_demo_writes_over_nothing(tmp_path):
    (tmp_path / "metadata.csv").write_text("mine")
    assert run("demo", tmp_path).exit_code == 2
    assert all_files(tmp_path) == ["metadata.csv"]
