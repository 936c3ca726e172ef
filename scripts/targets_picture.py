"""Draw what the steps make of an untidy mug, for docs/targets.md."""

import tempfile
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image, ImageDraw, ImageFont

import shardwright
from shardwright.geometry.render import Renderer, cameras_around

PICTURE = Path(__file__).parents[1] / "docs/images/targets.png"
SIZE, VIEWS, VIEW = 512, 5, 0


def untidy_mug() -> trimesh.Trimesh:
    """Its handle overlaps its wall. It has holes, and its faces are unwelded and wound at random."""
    profile = [(0, -1), (0.8, -1), (0.8, 1), (0.62, 1), (0.62, -0.75), (0, -0.75)]
    cup = trimesh.creation.revolve(profile, sections=32).subdivide().subdivide()
    cup.apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)))
    handle = trimesh.creation.torus(0.42, 0.12, 32, 16).apply_translation((1.2, 0, 0))
    rng, corners = np.random.default_rng(0), (cup + handle).triangles
    corners = np.array([rng.permutation(face) for face in corners[rng.random(len(corners)) > 0.03]])
    return trimesh.Trimesh(corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3), process=False)


def derived(folder: Path, name: str, *steps: str) -> dict:
    shardwright.convert(folder / "source", folder / name, steps=steps)
    return shardwright.open_dataset(folder / name)[0]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "source").mkdir()
        untidy_mug().export(folder / "source/mug.ply")
        views = f"views(count={VIEWS}, size={SIZE}, images=None)"
        mug = derived(folder, "mug", "sdf(grid=171)", "sharp(points=600)", "voxels(resolution=48)", views)
        closed = derived(folder, "closed", "close(resolution=128, fill=True)")
    camera = cameras_around(mug["vertices.npy"], mug["faces.npy"], VIEWS, SIZE, 40, "y")[VIEW]

    def shaded(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
        renderer = Renderer(np.float32(vertices), np.int32(faces))
        return renderer.shaded(renderer.view(camera))

    def cubes(centres: np.ndarray, side: float) -> np.ndarray:
        cube, starts = trimesh.creation.box([side] * 3), 8 * np.arange(len(centres))[:, None, None]
        return shaded((centres[:, None] + cube.vertices).reshape(-1, 3), (cube.faces + starts).reshape(-1, 3))

    distances = mug["sdf_grid.npy"][:, ::-1, 85].T[..., None]
    cut = np.where(distances < 0, (225, 95, 60), (120, 165, 215) + 22 * np.cos(distances * 45))
    depth, frame = mug["depth.npy"][VIEW], mug["voxels_frame.npy"]
    nearness = np.interp(depth, (depth[depth > 0].min(), depth.max()), (250, 50))
    panels = {
        "the mesh": shaded(mug["vertices.npy"], mug["faces.npy"]),
        "sdf, cut through": cut,
        "sharp": cubes(mug["sharp.npy"][:, :3], 0.03),
        "close": shaded(closed["vertices.npy"], closed["faces.npy"]),
        "voxels": cubes(frame[:3] + (mug["voxels.npy"] + 0.5) * frame[3], frame[3]),
        "views: depth": np.dstack([nearness] * 3 + [255 * (depth > 0)]),
    }
    sheet = Image.new("RGBA", (3 * SIZE, 2 * SIZE), (24, 28, 36))
    for number, (title, pixels) in enumerate(panels.items()):
        left, top = number % 3 * SIZE, number // 3 * SIZE
        sheet.alpha_composite(
            Image.fromarray(np.uint8(pixels)).convert("RGBA").resize((SIZE, SIZE)), (left, top)
        )
        ImageDraw.Draw(sheet).text((left + 16, top + 12), title, "white", ImageFont.load_default(28))
    sheet.convert("RGB").resize((960, 640), Image.Resampling.LANCZOS).quantize(128).save(
        PICTURE, optimize=True
    )


if __name__ == "__main__":
    main()
