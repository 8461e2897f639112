"""Records of the processor, the system and the package versions that computed the results."""

import contextlib
import hashlib
import json
import os
import platform
import sys
from pathlib import Path
from typing import Any

import coinclust
from coinclust.core import write_atomically

# Environment variables that make a library emulate another processor.
_CPU_VARIABLES = (
    "GLIBC_TUNABLES",
    "NPY_DISABLE_CPU_FEATURES",
    "NUMBA_CPU_FEATURES",
    "NUMBA_CPU_NAME",
    "OPENBLAS_CORETYPE",
)
_HASH_DIGITS = 8  # enough to distinguish the few environments of one results directory


def describe_environment() -> dict[str, Any]:
    """Describe this process. Every job calls this, so it imports none of the packages."""
    cpuinfo = _read_cpuinfo()
    return {
        "cpu": {
            "architecture": platform.machine(),
            "model": cpuinfo.get("model name") or platform.processor(),
            "features": cpuinfo.get("flags") or cpuinfo.get("Features", ""),  # x86 and Arm keys
            "overrides": {name: os.environ[name] for name in _CPU_VARIABLES if name in os.environ},
        },
        "system": " ".join([platform.system(), platform.release(), *platform.libc_ver()]).strip(),
        "versions": {
            **_read_package_versions(),
            "coinclust": coinclust.__version__,
            "python": platform.python_version(),
        },
        "conda_packages": sorted(path.stem for path in Path(sys.prefix).glob("conda-meta/*.json")),
    }


def _read_cpuinfo() -> dict[str, str]:
    """Return the first core's fields from /proc/cpuinfo, which are empty on other systems."""
    cpuinfo = {}
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in lines:
            if not line.strip():
                break
            name, _, value = line.partition(":")
            cpuinfo[name.strip()] = value.strip()
    return cpuinfo


def _read_package_versions() -> dict[str, str]:
    """Parse versions from directory names; `importlib.metadata` is too slow for every job."""
    versions: dict[str, str] = {}
    for directory in sys.path:
        for record in sorted(Path(directory).glob("*.*-info")):  # .dist-info and .egg-info
            name, _, suffix = record.stem.partition("-")
            version, _, _ = suffix.partition("-")
            versions.setdefault(name.lower().replace("_", "-"), version)
    return versions


def record_run(config: dict[str, Any]) -> None:
    """Write the merged config, with the processor and the versions that Snakemake runs on."""
    record = describe_environment() | {"config": config}
    write_atomically(Path("results/provenance/run.json"), _encode_json(record))


def record_job(results_directory: Path) -> Path:
    """Write a job's processor and versions to a file that is named by its content hash.

    Under conda or on a cluster they differ from Snakemake's. Jobs with equal environments share the
    file, and a partial rerun keeps the records of earlier jobs.
    """
    content = _encode_json(describe_environment())
    digest = hashlib.sha256(content).hexdigest()[:_HASH_DIGITS]
    path = results_directory / f"provenance/jobs-{digest}.json"
    if not path.exists():
        write_atomically(path, content)
    return path


def _encode_json(record: dict[str, Any]) -> bytes:
    text = json.dumps(record, indent=2, ensure_ascii=False, default=str)
    return f"{text}\n".encode()
