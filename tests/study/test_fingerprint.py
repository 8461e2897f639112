import pytest

from coinclust.study import fingerprint
from coinclust.study.plan import STEPS

SOURCES = {
    "model.py": "from package import used\n",
    "package/__init__.py": "from .inner import renamed as used\nfrom .unused import other\n",
    "package/inner/__init__.py": "from .defining import renamed\n",
    "package/inner/defining.py": "def renamed():\n    from . import lazy\n",
    "package/inner/lazy.py": "",
    "package/unused.py": "other = 1\n",
}


def list_tracked_files(directory, sources):
    """Return the files whose edit changes the fingerprint of a job that uses `model.py`."""

    def compute_fingerprint(files):
        for name, source in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(source)
        fingerprint._hash_file.cache_clear()
        arguments = {"model": f"{directory}/model.py:used"}
        return fingerprint.compute_fingerprint(STEPS["generate"].function, arguments)

    original = compute_fingerprint(sources)
    return {
        name
        for name, source in sources.items()
        if compute_fingerprint(sources | {name: f"{source}# edited\n"}) != original
    }


def test_reexported_name_reaches_only_its_defining_module(tmp_path):
    assert list_tracked_files(tmp_path, SOURCES) == SOURCES.keys() - {"package/unused.py"}


@pytest.mark.parametrize(
    "changes",
    [
        {"model.py": "import package\n"},
        {"model.py": "from package import *\n"},
        {"package/__init__.py": SOURCES["package/__init__.py"] + "used = other(used)\n"},
    ],
    ids=["whole module", "star", "rebound name"],
)
def test_other_imports_reach_the_whole_module(tmp_path, changes):
    assert list_tracked_files(tmp_path, SOURCES | changes) == SOURCES.keys()
