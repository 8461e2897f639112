import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import coinclust
from coinclust.core import engine


def test_only_jit_and_simd_import_numba():
    pattern = re.compile(r"^\s*(from|import) (numba|llvmlite)\b", re.MULTILINE)
    paths = Path(engine.__file__).parent.glob("*.py")
    assert {path.stem for path in paths if pattern.search(path.read_text("utf-8"))} == {
        "jit",
        "simd",
    }


def test_support_modules_do_not_load_numba():
    code = (
        "import sys; from coinclust.core.engine import"
        " codes, compile_hooks, costs, kernel_parameters, thread_pool;"
        "print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_cache_falls_back_to_user_directory_and_detects_edited_callee(tmp_path):
    package = tmp_path / "coinclust"
    shutil.copytree(
        Path(coinclust.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "core/engine/__pycache__").touch()  # unwritable, even for root
    code = (
        "import coinclust;"
        "from coinclust.core.engine.distance_matrix import fill_small_pairwise as f;"
        "print(coinclust.similarity([[0]], [[1]], metric='uniform')[0, 0],"
        " len(f.stats.cache_hits))"
    )

    def run_script():
        env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env).split()

    assert [run_script(), run_script()] == [[b"0.5", b"0"], [b"0.5", b"1"]]
    pairwise = package / "core/engine/pairwise.py"
    pairwise.write_text(pairwise.read_text().replace("(1.0 + total)", "(3.0 + total)"))
    assert run_script() == [b"0.25", b"0"]


def test_corrupt_or_unwritable_cache_triggers_recompilation(tmp_path):
    code = (
        "import numpy; from coinclust.core.engine.sorting import merge_sort_rows as f;"
        "print(*f(numpy.array([[2.0], [1.0]])), len(f.__wrapped__.stats.cache_hits))"
    )

    def run_script(**variables):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)} | variables
        return subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip()

    compiled, cached = "1 0 0", "1 0 1"
    assert run_script() == compiled
    for pattern in ("*.nbi", "*.nbc"):
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(b"")
        assert [run_script(), run_script()] == [compiled, cached]
    file.unlink()
    file.mkdir()  # unwritable, even for root
    assert run_script() == compiled

    run_script(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert len(list(tmp_path.rglob("*.nbi"))) == 2
