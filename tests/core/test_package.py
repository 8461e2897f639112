import inspect
import pkgutil
import subprocess
import sys

from coinclust import core


def test_import_loads_only_numpy():
    code = "import sys, coinclust; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "pandas", "matplotlib", "sklearn"} & set(loaded)


def test_linkage_needs_only_numpy_scipy_and_numba():
    code = (
        "import sys, numpy, coinclust;"
        "coinclust.linkage(numpy.random.default_rng(0).random((3000, 20)));"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"joblib", "matplotlib", "pandas", "psutil", "sklearn", "tqdm"} & set(loaded)


def test_no_export_shadows_a_module():
    module_names = {module.name for module in pkgutil.iter_modules(core.__path__)}
    attributes = [getattr(core, name) for name in module_names if hasattr(core, name)]
    assert attributes
    assert all(map(inspect.ismodule, attributes))
