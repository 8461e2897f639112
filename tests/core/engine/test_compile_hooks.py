import subprocess
import sys

import pytest

from coinclust.core.engine.compile_hooks import register_compile_callback, run_compile_callbacks


def test_compile_callback_runs_once_and_only_within_its_context():
    calls = []
    with register_compile_callback(lambda: calls.append("first")):
        run_compile_callbacks()
        run_compile_callbacks()
    with register_compile_callback(lambda: calls.append("second")):
        pass
    run_compile_callbacks()
    assert calls == ["first"]


# A timer sends SIGINT at evenly spaced delays during a call that is mostly compiled code.
TIMED_INTERRUPT_SCRIPT = """
import os, signal, threading, time
import numpy as np
import coinclust

signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(300, 5000))
coinclust.linkage(X)
start = time.perf_counter()
coinclust.linkage(X)
duration = time.perf_counter() - start
for delay in np.linspace(0, duration, 60):
    timer = threading.Timer(delay, os.kill, [os.getpid(), signal.SIGINT])
    try:
        timer.start()
        coinclust.linkage(X)
        time.sleep(20)
    except KeyboardInterrupt:
        print("interrupted")
    timer.join()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigint_during_linkage_raises_keyboard_interrupt():
    command = [sys.executable, "-c", TIMED_INTERRUPT_SCRIPT]
    assert subprocess.check_output(command, text=True, timeout=300).split() == ["interrupted"] * 60


# LLVM calls this method through ctypes, which discards exceptions.
CALLBACK_INTERRUPT_SCRIPT = """
import signal
from llvmlite.binding import ExecutionEngine
from coinclust.core.engine.jit import entry_point

signal.signal(signal.SIGINT, signal.default_int_handler)
find_module = ExecutionEngine._find_module_ptr

def interrupt_once(*arguments):
    ExecutionEngine._find_module_ptr = find_module
    signal.raise_signal(signal.SIGINT)
    return find_module(*arguments)

@entry_point
def increment(value):
    return value + 1

ExecutionEngine._find_module_ptr = interrupt_once
try:
    increment(1)
except KeyboardInterrupt:
    print("interrupted")
print(increment(1), signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""


def test_sigint_in_llvm_callback_raises_keyboard_interrupt():
    code = CALLBACK_INTERRUPT_SCRIPT
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (process.stdout.split(), process.stderr) == (["interrupted", "2", "True"], "")
