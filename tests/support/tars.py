"""Other people's shards, written with `tarfile`, and ways to see what a reader does with them."""

import io
import json
import tarfile

import numpy as np

from shardwright.storage.local import _LocalReader


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def write_tar(path, files, compression="", format=tarfile.PAX_FORMAT):
    """`files` is a dict or pairs of a name and its bytes. A name that ends in .gz is compressed."""
    compression = compression or ("gz" if path.suffix == ".gz" else "")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, f"w:{compression}", format=format, encoding="utf-8") as archive:
        for name, data in files.items() if isinstance(files, dict) else files:
            header = tarfile.TarInfo(name)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return path


def numbered_shards(folder, sizes, compression="", label=lambda number: number % 3):
    """Shards with these numbers of samples. Sample n has the key `n`, `cls` n, and 1 to 5 rows of n."""
    first = 0
    for shard, size in enumerate(sizes):
        files = {}
        for number in range(first, first + size):
            files[f"{number}.cls"] = b"%d" % number
            files[f"{number}.rows.npy"] = npy(np.full((1 + number % 5, 3), number, "f4"))
            files[f"{number}.json"] = json.dumps({"kind": label(number)}).encode()
        extension = f".{compression}" if compression else ""
        write_tar(folder / f"part-{shard}.tar{extension}", files, compression)
        first += size
    return folder


def keys_of(samples):
    return [sample["__key__"] for sample in samples]


def plain(value):
    """Samples or batches in a form that `==` compares exactly, without the place that they came from."""
    if isinstance(value, dict):
        return {name: plain(inner) for name, inner in value.items() if name != "__url__"}
    if isinstance(value, list):
        return list(map(plain, value))
    return (value.dtype.str, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value


def watch_reads(monkeypatch, before=None):
    """The file name, offset and size of each local read from now on. `before` may raise in its stead."""
    reads, real = [], _LocalReader.read_into

    def read_into(self, offset, buffer):
        read = self._file.name.rpartition("/")[2], offset, len(buffer)
        if before:
            before(*read)
        reads.append(read)
        return real(self, offset, buffer)

    monkeypatch.setattr(_LocalReader, "read_into", read_into)
    return reads


def members_touched(folder, reads):
    """The name of the member that each read began in, for those that began in one."""
    names = {}
    for path in folder.rglob("*.tar"):
        with tarfile.open(path) as archive:
            for file in archive:
                blocks = range(file.offset_data, file.offset_data + file.size, 512)
                names |= {(path.name, offset): file.name for offset in blocks}
    return [names[shard, offset] for shard, offset, _ in reads if (shard, offset) in names]


def labelled_tar(path, labels):
    """A sample with only a JSON for each key."""
    return write_tar(path, {f"{key}.json": json.dumps(value).encode() for key, value in labels.items()})


def keys(root):
    """The keys of each shard of a dataset, in order."""
    found = {}
    for path in sorted(root.glob("[!.]*/*.tar")):
        with tarfile.open(path) as archive:
            found[path.stem] = list(dict.fromkeys(name.partition(".")[0] for name in archive.getnames()))
    return found


def all_keys(root):
    return [key for shard in keys(root).values() for key in shard]


def flip_a_byte(shard, name):
    """Damage one member, and leave the size and the headers as they are."""
    with tarfile.open(shard) as archive:
        member = archive.getmember(name)
    data = bytearray(shard.read_bytes())
    data[member.offset_data + member.size - 4] ^= 1
    shard.write_bytes(data)
