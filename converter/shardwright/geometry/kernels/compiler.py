"""Turn a kernel module into an object file that needs nothing of Numba or Python."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, ParamSpec, TypeVar, cast, get_args, get_type_hints

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic
from numpy.typing import NDArray

# The dtype stands twice, because the inside of `NDArray` differs between versions of NumPy.
Bytes = Annotated[NDArray[np.uint8], np.uint8]
Floats = Annotated[NDArray[np.float32], np.float32]
Doubles = Annotated[NDArray[np.float64], np.float64]
Indices = Annotated[NDArray[np.uint32], np.uint32]
Masks = Annotated[NDArray[np.uint64], np.uint64]
Counts = Annotated[NDArray[np.int64], np.int64]

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

# Without reference counts and division checks, the code calls nothing in Numba's runtime.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_C_LIBRARY = {"memcpy", "memmove", "memset"}


def routine(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Mark a function of a kernel module."""
    compiled = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    return cast("Callable[_Parameters, _Result]", compiled)


def _local_array(_: Any, size: Any, dtype: Any) -> Any:
    kind = dtype.instance_type[::1]

    def emit(context: Any, builder: Any, _: Any, __: Any) -> Any:
        count = context.get_constant(numba.intp, size.literal_value)
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size=size.literal_value)
        return _array_at(context, builder, kind, data, count)

    return kind(size, dtype), emit


# `local_array(SIZE, dtype)` is a small array on the stack. LLVM knows that it overlaps no other,
# which it must know to vectorise a loop that writes to it and gathers from another.
local_array: Callable[[int, Any], NDArray[Any]] = intrinsic(prefer_literal=True)(_local_array)


def compile_module(name: str, machine: Any) -> tuple[str, list[str], bytes]:
    """The symbol of the module's `main`, the dtypes of its arrays, and the object file."""
    with _without_debug_settings():
        main = importlib.import_module(f"{__package__}.{name}").main
        hints = get_type_hints(main.py_func, include_extras=True)
        del hints["return"]
        dtypes = [np.dtype(get_args(hint)[1]) for hint in hints.values()]
        entry = _c_entry(main, dtypes)
    module = llvm.parse_assembly(entry.inspect_llvm())
    _keep_only(module, entry.native_name, machine)
    return entry.native_name, [dtype.name for dtype in dtypes], machine.emit_object(module)


@contextmanager
def _without_debug_settings() -> Iterator[None]:
    """NUMBA_DISABLE_JIT and NUMBA_BOUNDSCHECK are for the user's code. A kernel cannot run under either."""
    config = numba.config
    with global_compiler_lock:
        config.reload_config()
        theirs = config.DISABLE_JIT, config.BOUNDSCHECK
        config.DISABLE_JIT, config.BOUNDSCHECK = 0, None
        try:
            yield
        finally:
            config.DISABLE_JIT, config.BOUNDSCHECK = theirs


def _c_entry(main: Any, dtypes: list[np.dtype[Any]]) -> Any:
    """A C function that calls `main`, given a table with the address and the size of each array."""
    kinds = numba.types.Tuple([numba.from_dtype(dtype)[::1] for dtype in dtypes])

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        arrays = []
        for number, kind in enumerate(kinds):
            address, size = (builder.load(cgutils.gep(builder, arguments[0], 2 * number + n)) for n in (0, 1))
            data = builder.inttoptr(address, context.get_data_type(kind.dtype).as_pointer())
            arrays.append(_array_at(context, builder, kind, data, size))
        return context.make_tuple(builder, kinds, arrays)

    unpack = intrinsic(lambda _, table: (kinds(table), emit))
    signature = numba.int64(numba.types.CPointer(numba.intp))
    return numba.cfunc(signature, **_OPTIONS)(lambda table: main(*unpack(table)))


def _array_at(context: Any, builder: Any, kind: Any, data: Any, size: Any) -> Any:
    array, step = context.make_array(kind)(context, builder), size.type(kind.dtype.bitwidth // 8)
    context.populate_array(array, data=data, shape=[size], strides=[step], itemsize=step, meminfo=None)
    return array._getvalue()


def _keep_only(module: Any, symbol: str, machine: Any) -> None:
    """Make all else private, so that LLVM can see that nothing raises and drop the calls into Python."""
    for value in [*module.functions, *module.global_variables]:
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_strip_dead_prototype_pass()
    passes.run(module, builder)
    needed = {function.name for function in module.functions if function.is_declaration} - _C_LIBRARY
    if foreign := sorted(name for name in needed if not name.startswith("llvm.")):
        raise RuntimeError(f"a kernel may not allocate or raise, but this one calls {foreign}")
