"""The decorators that compile and cache the engine's functions.

Only this module and `simd` import Numba and llvmlite. Both use internal interfaces, which is why
pyproject.toml has an upper bound on Numba's version.
"""

import contextlib
import hashlib
import mmap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol, cast

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from coinclust.core.arrays import Floats
from coinclust.core.engine.compile_hooks import (
    defer_interrupts,
    deliver_deferred_interrupt,
    run_compile_callbacks,
)

#: Casts an index to an unsigned type, so that Numba omits the check for a negative index.
unsigned: Any = np.uint64

#: Typed arguments. For a Python literal, Numba would compile a second specialisation of the callee.
ZERO: Any = np.int64(0)
FALSE: Any = np.False_

# These flags change no result: the engine never has a NaN, nor divides by a signed zero. The other
# fast-math flags would make rounding, and therefore tie-breaking, depend on the processor.
_EXACT_FASTMATH_FLAGS = frozenset({"nnan", "nsz"})


def _compute_cache_key() -> str:
    """Return a hash of the engine's source and the processor, for the names of cache files.

    Numba validates a cache against the function's own file only, and would keep the machine code
    of a callee that was edited in another file. It also does not lock the cache index, so different
    processors that share a directory could load each other's code.
    """
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    processor = [binding.get_host_cpu_name(), numba.config.CPU_NAME, numba.config.CPU_FEATURES]
    with contextlib.suppress(RuntimeError):  # not every system reports its features
        processor.append(binding.get_host_cpu_features().flatten())
    digest.update(repr(processor).encode())
    return digest.hexdigest()[:12]


_CACHE_KEY = _compute_cache_key()


class _FaultTolerantCache(FunctionCache):  # type: ignore[misc]
    """A cache that recompiles if a file is empty, corrupt or unwritable, where Numba's raises."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the cached code, or None on a miss. An unreadable cache is cleared."""
        code = None
        try:
            code = super().load_overload(sig, target_context)
        except Exception:  # unpickling a corrupt file can raise any exception
            with contextlib.suppress(OSError):
                self.flush()
        if code is None:
            run_compile_callbacks()
        return code

    def save_overload(self, sig: Any, data: Any) -> None:
        """Store the code, and ignore a failure to do so."""
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


class _CompilerPassListener(event.Listener):  # type: ignore[misc]
    """Delivers a deferred SIGINT between compiler passes, where exceptions propagate."""

    def on_start(self, _: object) -> None:
        deliver_deferred_interrupt()

    def on_end(self, _: object) -> None:
        pass


event.register("numba:run_pass", _CompilerPassListener())


class _Decorator(Protocol):
    def __call__[F: Callable[..., Any]](self, function: F, /) -> F: ...


def _make_decorator(*, from_python: bool, allocates: bool, inlined: bool) -> _Decorator:
    def compile_lazily[F: Callable[..., Any]](function: F) -> F:
        function.__qualname__ += f"_{_CACHE_KEY}"
        compiled = numba.njit(
            function,
            nogil=from_python,
            fastmath=set(_EXACT_FASTMATH_FLAGS),
            error_model="numpy",
            no_cpython_wrapper=not from_python,
            no_cfunc_wrapper=True,
            forceinline=inlined,
            _nrt=allocates,
        )
        if from_python:
            compiled._compile_for_args = defer_interrupts(compiled._compile_for_args)
            with contextlib.suppress(RuntimeError):  # no writable directory: compile per process
                compiled._cache = _FaultTolerantCache(function)
        return cast(F, compiled)

    return compile_lazily


#: Callable from Python. Releases the GIL, and neither allocates nor counts references.
entry_point = _make_decorator(from_python=True, allocates=False, inlined=False)
#: An entry point that allocates temporary arrays.
allocating_entry_point = _make_decorator(from_python=True, allocates=True, inlined=False)
#: Callable from compiled code only.
helper = _make_decorator(from_python=False, allocates=False, inlined=False)
#: A helper that is inlined, so that a constant argument eliminates its branches.
inline = _make_decorator(from_python=False, allocates=False, inlined=True)


def returning_entry_point[F: Callable[..., Any]](function: F) -> F:
    """Compile an entry point that returns arrays. It must be fast, because it defers SIGINT."""
    compiled: Any = allocating_entry_point(function)
    wrapper: Any = defer_interrupts(compiled)
    wrapper._numba_type_ = compiled._numba_type_  # compiled callers bypass the wrapper
    return cast(F, wrapper)


def dispatch_on_type(functions: Mapping[type, Any]) -> Callable[[Any], Callable[..., Any]]:
    """Return an intrinsic that maps a named tuple to `functions[its class]` at compile time."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_dummy_value()  # the return type identifies the function

    def select_function(_: Any, value: Any) -> Any:
        return types.Dispatcher(functions[value.instance_class])(value), emit

    return intrinsic(select_function)


# NumPy requests huge pages from Linux for its large arrays, and Numba does not. With small pages,
# the page faults of a new array take several times as long as filling it.
_MADV_HUGEPAGE = getattr(mmap, "MADV_HUGEPAGE", 0)
_PAGE_SIZE = mmap.PAGESIZE
_MIN_HUGE_PAGE_BYTES = 1 << 22  # as in NumPy

_madvise = types.ExternalFunction("madvise", types.intc(types.intp, types.intp, types.intc))


@helper
def _advise_huge_pages(array: Floats) -> None:
    """Request huge pages for a new `array` if it is large. The system may ignore the request."""
    if array.nbytes >= _MIN_HUGE_PAGE_BYTES:
        address = np.int64(array.ctypes.data)
        _madvise(address - address % _PAGE_SIZE, array.nbytes, _MADV_HUGEPAGE)


@helper
def _do_nothing(array: Floats) -> None:
    pass


advise_huge_pages = _advise_huge_pages if _MADV_HUGEPAGE else _do_nothing
