"""Run the modules of `kernels/` as machine code, without importing Numba.

Numba needs about half a second to start, even when its cache holds all that is asked of it. So it only
compiles these modules. Their machine code is kept in a file, which LLVM alone loads in later runs.
"""

import ctypes
import functools
import json
import os
import re
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np
import xxhash
from numpy.typing import NDArray

from shardwright.geometry import code_cache

_DIGEST_SIZE = 16
_IMPORT = re.compile(r"^from shardwright\.geometry\.(\S+) import", re.MULTILINE)
_loading = threading.Lock()
_loaded: dict[str, "_Function"] = {}


def run(module: str, *arrays: NDArray[Any]) -> int:
    """Call the `main` of a module in `kernels/`, without the GIL. It sees each array as flat."""
    return load(module)(*arrays)


def load(module: str) -> "_Function":
    if module not in _loaded:
        with _loading:
            if module not in _loaded:
                llvm.initialize_native_target()
                llvm.initialize_native_asmprinter()
                _loaded[module] = _Function(_read(module) or _compile(module))
    return _loaded[module]


class _Function:
    """Made from a line of JSON that describes the function, followed by an object file."""

    def __init__(self, stored: bytes) -> None:
        header, code = stored.split(b"\n", 1)
        symbol, dtypes = json.loads(header)
        self._dtypes = [np.dtype(name) for name in dtypes]
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        prototype = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
        self._table = ctypes.c_ssize_t * (2 * len(dtypes))
        self._call = prototype(self._engine.get_function_address(symbol))

    def __call__(self, *arrays: NDArray[Any]) -> int:
        arguments: list[int] = []
        for array, dtype in zip(arrays, self._dtypes, strict=True):
            if array.dtype != dtype or not (array.flags.c_contiguous and array.flags.aligned):
                raise TypeError(f"the kernel needs an aligned, C-ordered array of {dtype}")
            arguments += array.ctypes.data, array.size
        return int(self._call(self._table(*arguments)))


def _target_machine() -> Any:
    name, features = code_cache.processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "pic"
    return target.create_target_machine(name, features, opt=3, reloc=relocation, jit=True)


@functools.cache
def _file_name(module: str) -> str:
    """A name that changes with the source of the module, of all that it imports, and of this loader."""
    here = Path(__file__)
    digest, names = xxhash.xxh3_64(here.read_bytes()), [f"kernels.{module}"]
    for name in names:
        source = (here.parent / f"{name.replace('.', '/')}.py").read_bytes()
        digest.update(source)
        names += [imported for imported in _IMPORT.findall(source.decode()) if imported not in names]
    return f"{module}-{digest.hexdigest()}.bin"


def _read(module: str) -> bytes | None:
    for folder in code_cache.folders():
        with suppress(OSError):
            data = (folder / _file_name(module)).read_bytes()
            if xxhash.xxh3_128_digest(data[_DIGEST_SIZE:]) == data[:_DIGEST_SIZE]:
                return data[_DIGEST_SIZE:]
    return None


def _compile(module: str) -> bytes:
    code_cache.announce_compiling()
    from shardwright.geometry.kernels.compiler import compile_module

    symbol, dtypes, code = compile_module(module, _target_machine())
    stored = json.dumps([symbol, dtypes]).encode() + b"\n" + code
    if folder := code_cache.writable_folder():
        # Processes that compile at once each publish a whole file, and any of them will do.
        temporary = folder / f"{uuid.uuid4().hex}.tmp"
        try:
            temporary.write_bytes(xxhash.xxh3_128_digest(stored) + stored)
            os.replace(temporary, folder / _file_name(module))
        except OSError:  # A full disk only means compiling again next time.
            temporary.unlink(missing_ok=True)
    return stored
