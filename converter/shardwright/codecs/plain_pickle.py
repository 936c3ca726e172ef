"""Reads pickles that hold only containers, numbers, text and NumPy arrays, and runs none of their code.

NumPy's own constructors are never handed to the pickle: with an object dtype they turn bytes into pointers.
"""

from __future__ import annotations

import io
import math
import pickle
import re
from collections.abc import Callable, Iterable, Sized
from contextvars import ContextVar
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.json_values import MAX_JSON_DEPTH
from shardwright.model.findings import DataError, FindingKind, Severity

UNSAFE_PICKLE = FindingKind(
    "unsafe-pickle",
    Severity.ERROR,
    "A pickle holds more than plain containers and arrays, so loading it could run code.",
    "If you trust the file, load it yourself and save it again as dicts, lists, numbers, text and arrays.",
    skippable=True,
)
DAMAGED_PICKLE = FindingKind(
    "damaged-pickle",
    Severity.ERROR,
    "A file is no pickle, or is cut short or damaged.",
    "Check the path, or copy or make the file again.",
    skippable=True,
)

_SIZE_A_BYTE, _SIZE_TO_SPARE = 4, 1_000_000
"""A pickle can refer to one value many times. Its values may be this much larger than the file."""
_REPEATS = "it repeats a value so often that it is many times the size of its file"
_PLAIN_DTYPE = re.compile(r"[biufcSU]\d{1,7}")
_SAVED_OBJECT = re.compile(
    rb"\x93NUMPY\x01\x00..\{'descr': '\|O', 'fortran_order': False, 'shape': \(\), \} *\n", re.DOTALL
)


def load_plain(data: bytes) -> Any:
    """What a pickle holds. Raises `DataError` for anything but plain data."""
    return _load(data, _Unpickler)


def saved_dict_start(data: bytes) -> int:
    """Where the pickle begins in an .npy file that `np.save` made of one object. It is 0 for other files."""
    return match.end() if (match := _SAVED_OBJECT.match(data)) else 0


def load_saved_dict(data: bytes) -> dict[Any, Any]:
    """The dict in such a file, if it holds only plain data."""
    box = _load(data[saved_dict_start(data) :], _BoxUnpickler)
    if not (isinstance(box, _Box) and isinstance(box.content, dict)):
        raise UNSAFE_PICKLE.error("the array holds a pickled object that is no dict")
    _refuse_endless_nesting(box.content, _Room(data))
    return box.content


class _Room:
    """How many more items and bytes a pickle may unfold to."""

    def __init__(self, data: bytes) -> None:
        self._left = _SIZE_A_BYTE * len(data) + _SIZE_TO_SPARE

    def take(self, values: Iterable[object]) -> None:
        self._left -= sum(
            value.nbytes if isinstance(value, np.ndarray) else len(value)
            for value in values
            if isinstance(value, Sized)
        )
        if self._left < 0:
            raise DAMAGED_PICKLE.error(_REPEATS, remedy="Save it again with each array and text once.")


_room: ContextVar[_Room] = ContextVar("room")
"""That of the pickle which is being loaded."""


def _refuse_endless_nesting(content: object, room: _Room) -> None:
    """A pickle can repeat a container, even inside itself, so a small file can take for ever to walk."""
    level = [content]
    for _ in range(MAX_JSON_DEPTH + 1):
        room.take(level)
        if not (inner := [one for one in level if isinstance(one, dict | list | tuple | set | frozenset)]):
            return
        level = [
            value for one in inner for value in (chain(one, one.values()) if isinstance(one, dict) else one)
        ]
    raise DAMAGED_PICKLE.error(
        f"its dict holds itself, or is nested more than {MAX_JSON_DEPTH} levels deep",
        remedy="Save it again as a flat dict of arrays and labels.",
    )


def _load(data: bytes, unpickler: type[_Unpickler]) -> Any:
    from shardwright.codecs.pickle_bounds import overreach  # It loads Numba, which is slow to start.

    if problem := overreach(data):
        raise DAMAGED_PICKLE.error(f"it cannot be read as a pickle: {problem}")
    _room.set(_Room(data))
    try:
        return unpickler(io.BytesIO(data), encoding="latin1").load()
    except DataError:
        raise
    except Exception as error:  # A damaged pickle can raise any type of error.
        raise DAMAGED_PICKLE.error(f"it cannot be read as a pickle: {type(error).__name__}") from None


class _Dtype:
    __slots__ = ("real",)

    def __init__(self, code: str, *_: object) -> None:
        if not _PLAIN_DTYPE.fullmatch(code):
            raise UNSAFE_PICKLE.error(f"it holds an array of dtype {code[:20]!r}, not of numbers or text")
        self.real = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[1] in ("<", ">"):
            self.real = self.real.newbyteorder(state[1])


class _Array(np.ndarray[Any, Any]):
    """A pickle makes an array empty and fills it afterwards, so `__setstate__` must do the checking."""

    __slots__ = ()

    def __setstate__(self, state: Any) -> None:
        _, shape, dtype, fortran, data = state
        _room.get().take([data])
        data = _checked_bytes(data, dtype, shape)
        super().__setstate__((1, shape, dtype.real, bool(fortran), data))  # type: ignore[arg-type]
        self.setflags(write=False)


def _checked_bytes(data: object, dtype: object, shape: tuple[int, ...]) -> bytes:
    if isinstance(data, str):  # Python 2 had one type for text and bytes.
        data = data.encode("latin1")
    if not (isinstance(dtype, _Dtype) and isinstance(data, bytes | bytearray) and len(shape) <= 32):
        raise TypeError
    if not all(type(side) is int and 0 <= side < 2**31 for side in shape):
        raise TypeError
    if len(data) != math.prod(shape) * dtype.real.itemsize or (shape and not dtype.real.itemsize):
        raise ValueError
    return bytes(data)


def _scalar(dtype: _Dtype, data: object) -> object:
    data = _checked_bytes(data, dtype, ())
    if dtype.real.kind == "U":
        return data.decode("utf-32-be" if dtype.real.byteorder == ">" else "utf-32-le")
    return np.frombuffer(data, dtype.real).item() if data else b""


def _from_buffer(data: object, dtype: _Dtype, shape: tuple[int, ...], order: Any) -> NDArray[Any]:
    return (
        np.frombuffer(_checked_bytes(data, dtype, shape), dtype.real).reshape(shape, order=order).view(_Array)
    )


def _only_named(*_: object) -> None:
    raise UNSAFE_PICKLE.error("it calls a type that plain data only names")


_STAND_INS: dict[str, Callable[..., object]] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _only_named,
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(0),
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": lambda text, _: str.encode(text, "latin1"),
    "builtins.bytes": lambda: b"",
    "builtins.frozenset": frozenset,
    "builtins.list": _only_named,
    "builtins.set": set,
    "collections.OrderedDict": dict,
    "collections.defaultdict": lambda *_: {},
}


class _Function:
    """What a pickle is given to call. It could set attributes on a bare function."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    def __call__(self, *arguments: object) -> object:
        _room.get().take(arguments)
        return self._function(*arguments)

    def __setstate__(self, state: object) -> None:
        raise TypeError


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[..., object]:
        known = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        stand_in = _STAND_INS.get(f"{known}.{name}")
        if stand_in is None:
            raise UNSAFE_PICKLE.error(f"it asks for {module[:80]}.{name[:80]}, which is not plain data")
        return _Function(stand_in)


class _Box:
    """Stands for the array of one object that `np.save` wraps around a dict."""

    content: object = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        (self.content,) = state[4]


class _ObjectDtype:
    """Only a `_Box` accepts it."""

    __slots__ = ()

    def __setstate__(self, state: object) -> None:
        pass


class _BoxUnpickler(_Unpickler):
    """The first array is the box."""

    def __init__(self, file: io.BytesIO, *, encoding: str) -> None:
        super().__init__(file, encoding=encoding)
        self._boxes = [_Box()]

    def find_class(self, module: str, name: str) -> Callable[..., object]:
        # The memo holds these functions. If they held `self`, Python would never free that cycle.
        plain, boxes = super().find_class(module, name), self._boxes

        def array(*arguments: object) -> object:
            return boxes.pop() if boxes else plain(*arguments)

        def dtype(code: object, *arguments: object) -> object:
            return _ObjectDtype() if code in ("O4", "O8") else plain(code, *arguments)

        own: dict[str, Callable[..., object]] = {"_reconstruct": array, "dtype": dtype}
        return _Function(own[name]) if name in own else plain
