import matplotlib
import pytest
from hypothesis import HealthCheck, settings
from workflow_runs import run_snakemake

matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def small_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("small")
    run_snakemake(directory)
    return directory


@pytest.fixture(scope="session")
def full_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("full")
    run_snakemake(directory, "results/claims.csv", base=())
    return directory
