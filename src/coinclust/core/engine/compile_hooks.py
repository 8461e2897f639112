"""Hooks around compilation: callbacks, and deferral of SIGINT. This module does not import Numba.

SIGINT must be deferred in two situations. While Numba compiles or loads code, LLVM calls Python
through ctypes callbacks and finalizers, which discard a KeyboardInterrupt. To return an array or a
tuple, Numba runs Python code without checking for errors, so a KeyboardInterrupt raised there
causes a segmentation fault.
"""

import contextlib
import functools
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_compile_callbacks: list[Callable[[], None]] = []


@contextlib.contextmanager
def register_compile_callback(callback: Callable[[], None]) -> Iterator[None]:
    """Within the context, call `callback` once before the first uncached kernel is compiled."""
    _compile_callbacks.append(callback)
    try:
        yield
    finally:
        _compile_callbacks.clear()


def run_compile_callbacks() -> None:
    """Call and remove each registered compile callback."""
    while _compile_callbacks:
        _compile_callbacks.pop()()


class _DeferredHandler:
    """A SIGINT handler that records the signal, to pass it to `original` later."""

    def __init__(self, original: Callable[..., Any]) -> None:
        self.original = original
        self.pending: tuple[Any, ...] = ()

    def __call__(self, *arguments: Any) -> None:
        self.pending = arguments

    def deliver_signal(self) -> None:
        arguments, self.pending = self.pending, ()
        if arguments:
            self.original(*arguments)


def _get_handler() -> Any:
    """Return the SIGINT handler, or None in a thread that does not receive signals."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    return signal.getsignal(signal.SIGINT) if is_main_thread else None


def deliver_deferred_interrupt() -> None:
    """Pass a deferred SIGINT, if there is one, to the original handler."""
    if isinstance(handler := _get_handler(), _DeferredHandler):
        handler.deliver_signal()


def defer_interrupts(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `function`, so that SIGINT waits for its return or for `deliver_deferred_interrupt`."""

    @functools.wraps(function, updated=())
    def call(*arguments: Any) -> Any:
        original = _get_handler()
        if not callable(original) or isinstance(original, _DeferredHandler):
            return function(*arguments)
        handler = _DeferredHandler(original)
        signal.signal(signal.SIGINT, handler)
        try:
            return function(*arguments)
        finally:
            signal.signal(signal.SIGINT, original)
            handler.deliver_signal()

    return call
