"""Miniatures of public datasets, laid out as they are downloaded.

A point's colour, normal and label follow from its position, so that a misplaced row shows.
"""

import gzip
import io
import json
import tarfile
import zipfile

import numpy as np
from PIL import Image

from tests.support import clouds

AIRPLANE, CHAIR = "02691156", "03001627"


def cloud(seed, count=40):
    """Multiples of 1/32, which text and float16 both hold exactly."""
    cells = np.random.default_rng(seed).choice(32**3, count, replace=False)
    return np.column_stack(np.unravel_index(cells, (32, 32, 32))).astype(np.float32) / 32


def colors(points):
    return (points * 256).astype(np.uint8)


def parts(points):
    return (points[:, 2] * 4).astype(np.int64)


def normals(points):
    return np.eye(3, dtype=np.float32)[parts(points) % 3]


def spike(length):
    return f"v 0 0 0\nv {length} 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4\n"


def table(*columns, separator=" "):
    return "".join(separator.join(f"{n:.6f}" for n in row) + "\n" for row in np.column_stack(columns))


def npy(value):
    np.save(file := io.BytesIO(), value)
    return file.getvalue()


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def h5(chunks=None, **arrays):
    import h5py

    with h5py.File(buffer := io.BytesIO(), "w") as file:
        for name, array in arrays.items():
            own = chunks if np.ndim(array) == 3 else None
            file.create_dataset(name, data=array, compression="gzip" if np.ndim(array) else None, chunks=own)
    return buffer.getvalue()


def rows(seeds, **members):
    data = np.stack([cloud(seed) for seed in seeds])
    arrays = {name: np.stack(list(map(truth, data))) for name, truth in members.items()}
    return h5(data=data, label=np.array([[seed % 2] for seed in seeds], np.uint8), **arrays)


def picture():
    Image.new("RGB", (2, 2)).save(file := io.BytesIO(), "png")
    return file.getvalue()


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, compression=""):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data := as_bytes(content))
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def below(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(as_bytes(content))
    return root


def modelnet_hdf5():
    return {
        "ply_data_train0.h5": rows([0, 1], normal=normals),
        "ply_data_train1.h5": rows([2], normal=normals),
        "ply_data_test0.h5": rows([3], normal=normals),
        "ply_data_test_0_id2file.json": json.dumps(["bed/bed_0600.ply"]),
        "shape_names.txt": "airplane\nbed\n",
        "train_files.txt": "data/modelnet40/ply_data_train0.h5\ndata/modelnet40/ply_data_train1.h5\n",
    }


def scanobjectnn():
    return {
        f"{folder}/{split}_objectdataset{variant}.h5": rows([seed + 10 * len(folder + variant)], mask=parts)
        for folder in ("main_split", "main_split_nobg")
        for variant in ("", "_augmentedrot_scale75")
        for seed, split in enumerate(["training", "test"])
    }


def shapenet_part_hdf5():
    files = {f"ply_data_{split}0.h5": rows([seed], pid=parts) for seed, split in enumerate(["train", "val"])}
    return files | {"all_object_categories.txt": f"Airplane\t{AIRPLANE}\nChair\t{CHAIR}\n"}


def modelnet_resampled():
    ids = ["bed_0001", "night_stand_0001", "night_stand_0002"]
    return {
        f"{name[:-5]}/{name}.txt": table(cloud(seed), normals(cloud(seed)), separator=",")
        for seed, name in enumerate(ids)
    } | {
        "modelnet40_shape_names.txt": "bed\nnight_stand\n",
        "modelnet40_train.txt": "bed_0001\nnight_stand_0001\n",
        "modelnet40_test.txt": "night_stand_0002\n",
        "modelnet10_shape_names.txt": "night_stand\n",
        "modelnet10_train.txt": "night_stand_0001\n",
        "modelnet10_test.txt": "night_stand_0002\n",
    }


_PART_IDS = {"train": f"{AIRPLANE}/a1", "val": f"{CHAIR}/b1"}
_PART_LISTS = {"synsetoffset2category.txt": f"Airplane\t{AIRPLANE}\nChair\t{CHAIR}\n"} | {
    f"train_test_split/shuffled_{split}_file_list.json": json.dumps([f"shape_data/{name}"])
    for split, name in _PART_IDS.items()
}


def shapenet_part():
    points = {name: cloud(seed) for seed, name in enumerate(_PART_IDS.values())}
    return _PART_LISTS | {f"{name}.txt": table(own, normals(own), parts(own)) for name, own in points.items()}


def shapenet_part_pts():
    files = dict(_PART_LISTS)
    for seed, name in enumerate(_PART_IDS.values()):
        files[f"{name.replace('/', '/points/')}.pts"] = table(cloud(seed))
        files[f"{name.replace('/', '/points_label/')}.seg"] = "\n".join(map(str, parts(cloud(seed))))
    return files


def shapenet55():
    return {
        f"shapenet_pc/{AIRPLANE}-a1.npy": npy(cloud(0)),
        f"shapenet_pc/{CHAIR}-b-1.npy": npy(cloud(1).astype(np.float64)),
        "ShapeNet-55/train.txt": f"{AIRPLANE}-a1.npy\n",
        "ShapeNet-55/test.txt": f"{CHAIR}-b-1.npy\n",
    }


def pcn():
    def pcd(points):
        return clouds.pcd("binary", **dict(zip("xyz", points.T, strict=True)))

    files = {"PCN.json": json.dumps([{"taxonomy_id": CHAIR, "taxonomy_name": "chair"}])}
    for seed, split in enumerate(["train", "val"]):
        files[f"{split}/complete/{CHAIR}/c{seed}.pcd"] = pcd(cloud(seed))
        for view in range(2 - seed):
            files[f"{split}/partial/{CHAIR}/c{seed}/0{view}.pcd"] = pcd(cloud(seed)[: 10 + view])
    return files


def openshape():
    def shape(seed):
        feature = {"original": np.full((1, 8), seed, np.float32)}
        texts = {"text": ["a thing"], "text_feat": [feature], "retrieval_text": [], "retrieval_text_feat": []}
        return npy({"id": f"u{seed}", "xyz": cloud(seed), "rgb": colors(cloud(seed)) / 255, **texts})

    return {
        f"Objaverse/000-00{seed}.tar.gz": tarred({f"000-00{seed}/u{seed}.npy": shape(seed)}, "gz")
        for seed in range(2)
    }


def occupancy_networks():
    files = {"metadata.yaml": f"'{CHAIR}':\n  id: '{CHAIR}'\n  name: chair,seat\n"}
    for seed, split in enumerate(["train", "val"]):
        points, queries, frame = cloud(seed), cloud(9, 21), {"loc": np.zeros(3), "scale": np.float64(2)}
        inside = np.packbits(parts(queries) > 1)
        files |= {
            f"{CHAIR}/{split}.lst": f"m{seed}",
            f"{CHAIR}/m{seed}/pointcloud.npz": npz(
                points=points.astype(np.float16), normals=normals(points).astype(np.float16), **frame
            ),
            f"{CHAIR}/m{seed}/points.npz": npz(
                points=queries.astype(np.float16), occupancies=inside, **frame
            ),
        }
    return files


def scenes(*names):
    files = {}
    for seed, name in enumerate(names):
        points = cloud(seed, 40 + seed)
        arrays = {"coord": points, "color": colors(points), "normal": normals(points)}
        arrays |= {} if name.startswith("test") else {"segment": parts(points).astype(np.int16)[:, None]}
        files |= {f"{name}/{member}.npy": npy(array) for member, array in arrays.items()}
    return files


def pointcept():
    return scenes("train/scene0000_00", "train/scene0001_00", "val/scene0011_00")


def s3dis():
    files = {}
    for seed, room in enumerate(["Area_1/office_1", "Area_5/WC_1"]):
        points = cloud(seed)
        files[f"{room}/{room[7:]}.txt"] = table(points, colors(points))
        for number, name in enumerate(["ceiling", "floor", "wall", "beam"]):
            own = points[parts(points) == number]
            files[f"{room}/Annotations/{name}_1.txt"] = table(own, colors(own))
    return files


def semantic_kitti():
    files = {}
    for seed, sequence in enumerate(["00", "08"]):
        points, folder = cloud(seed), f"dataset/sequences/{sequence}"
        files[f"{folder}/velodyne/000000.bin"] = np.column_stack([points, points[:, 0]]).tobytes()
        files[f"{folder}/labels/000000.label"] = (parts(points) + (3 << 16)).astype("<u4").tobytes()
        files[f"{folder}/voxels/000000.bin"] = bytes(16)
    return files


def shapenet_zips():
    return {
        f"{synset}.zip": zipped({f"{synset}/m{length}/models/model_normalized.obj": spike(length)})
        for length, synset in enumerate([AIRPLANE, CHAIR], 1)
    }


def trellis():
    return {
        "metadata.csv": "sha256,local_path,aesthetic_score\n"
        "aa,raw/hf/a.obj,5.5\nbb,raw/github/repos/org/tool.zip/art/b.obj,6\ncc,,4\n",
        "raw/hf/a.obj": spike(1),
        "raw/github/repos/org/tool.zip": zipped({"art/b.obj": spike(2), "art/other.obj": spike(3)}),
        "latents/model/aa.npz": npz(feats=np.zeros((2, 8))),
    }


def abo():
    listed = gzip.compress(b"3dmodel_id,path,faces\nB01,1/B01.obj,4\nB02,2/B02.obj,4\n")
    models = {f"3dmodels/original/{n}/B0{n}.obj": spike(n) for n in (1, 2)}
    return {"abo-3dmodels.tar": tarred(models | {"3dmodels/metadata/3dmodels.csv.gz": listed})}
