import hashlib
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from coinclust.analysis.output_directory import write_directory


def read_directory(path):
    return {file.name: file.read_bytes() for file in Path(path).iterdir()}


def test_a_crash_at_any_step_neither_mixes_runs_nor_blocks_the_next(tmp_path, monkeypatch):
    def write_outputs(text):
        write_directory(tmp_path, {"a": text, "b": text}, {}, [Path("input")])

    operations = {name: getattr(Path, name) for name in ("replace", "unlink")}
    for failing_step in range(8):
        write_outputs(b"old")
        count = iter(range(99))

        def inject_failure(operation, count=count, failing_step=failing_step):
            return lambda *paths: sys.exit() if next(count) == failing_step else operation(*paths)

        with monkeypatch.context() as patch:
            for name, operation in operations.items():
                patch.setattr(Path, name, inject_failure(operation))
            with pytest.raises(SystemExit):
                write_outputs(b"new")
        remaining = read_directory(tmp_path)
        assert len({remaining[name] for name in "ab" if name in remaining}) <= 1
        assert "run.json" not in remaining or {"a", "b"} <= remaining.keys()
        write_outputs(b"next")
        assert read_directory(tmp_path).keys() == {"a", "b", "run.json"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no directory lock")
def test_concurrent_writers_leave_one_complete_run(tmp_path):
    directory = tmp_path / "out"
    writer_count = 6
    barrier = threading.Barrier(writer_count, timeout=60)

    def write_run(writer):
        # Each writer opens its own descriptor, so threads contend for the lock as processes do.
        files = dict.fromkeys(["a", "b", f"only_{writer}"], bytes([writer]) * 10_000)
        barrier.wait()
        write_directory(directory, files, {"writer": writer}, [])

    with ThreadPoolExecutor(writer_count) as pool:
        for _ in range(5):
            list(pool.map(write_run, range(writer_count)))
            files = read_directory(directory)
            record = json.loads(files.pop("run.json"))
            writer = record["writer"]
            assert files == dict.fromkeys(["a", "b", f"only_{writer}"], bytes([writer]) * 10_000)
            hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
            assert record["files"] == hashes
