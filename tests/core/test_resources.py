import os
import time

import pytest
from joblib import effective_n_jobs

from coinclust.core import check_jobs, resources


@pytest.mark.parametrize(
    ("entry", "limit_file", "unlimited"),
    [
        ("0::/slurm/job_7/step_0", "{}/memory.max", "max"),
        ("4:cpu,memory:/slurm/job_7/step_0", "memory/{}/memory.limit_in_bytes", str(2**63)),
    ],
    ids=["version 2", "version 1"],
)
@pytest.mark.parametrize("group", [".", "slurm/job_7", "slurm/job_7/step_0"])
def test_own_or_ancestor_cgroup_limit_caps_available_memory(
    monkeypatch, tmp_path, entry, limit_file, unlimited, group
):
    def set_limit(group, limit):
        file = tmp_path / limit_file.format(group)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{limit}\n")

    (tmp_path / "cgroup").write_text(f"1:pids:/other\n{entry}\n")
    monkeypatch.setattr(resources, "_PROCESS_CGROUP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
    set_limit("slurm/job_7/step_0", unlimited)
    set_limit("slurm/job_8", 1000)
    assert resources.get_available_memory() > 0
    set_limit(group, 1000)
    assert resources.get_available_memory() == 0


CGROUP_FILES = {
    "0::/job/step": {
        "job/memory.max": "4000000000",
        "job/memory.current": "3800000000",
        "job/memory.stat": "file 900000000\nactive_file {0}\ninactive_file {0}",
        "job/step/memory.max": "max",
    },
    "4:memory:/job/step": {
        "memory/job/memory.limit_in_bytes": "4000000000",
        "memory/job/memory.usage_in_bytes": "3800000000",
        "memory/job/memory.stat": "inactive_file 7\ntotal_active_file {0}\ntotal_inactive_file {0}",
    },
}


@pytest.mark.parametrize("entry", CGROUP_FILES)
@pytest.mark.parametrize("cache_bytes", [0, 100_000_000])
def test_other_processes_count_against_a_cgroup_limit(monkeypatch, tmp_path, entry, cache_bytes):
    for name, content in {"cgroup": entry, **CGROUP_FILES[entry]}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content.format(cache_bytes // 2) + "\n")
    monkeypatch.setattr(resources, "_PROCESS_CGROUP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
    assert resources.get_available_memory() == 200_000_000 + cache_bytes


@pytest.mark.parametrize("show", [True, False])
def test_progress_bar_appears_only_if_enabled(monkeypatch, capsys, show):
    monkeypatch.setattr(resources, "_PROGRESS_DELAY", 0)
    with resources.open_progress_bar(show) as report:
        time.sleep(0.15)  # tqdm redraws at most ten times a second
        report("resampling", 0.5)
    assert ("resampling:  50%" in capsys.readouterr().err) == show


def test_progress_bar_is_hidden_before_the_delay(monkeypatch, capsys):
    monkeypatch.setattr(resources, "_PROGRESS_DELAY", 60)
    with resources.open_progress_bar(True) as report:
        report("resampling", 0.5)
    assert capsys.readouterr().err == ""


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_thread_count_respects_cpu_affinity():
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, [min(allowed)])
        assert resources.get_thread_count(None) == resources.get_thread_count(8) == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("n_jobs", [-1, -2, -99, 1])
def test_thread_count_matches_joblib(n_jobs):
    check_jobs(n_jobs)
    assert resources.get_thread_count(n_jobs) == effective_n_jobs(n_jobs)


@pytest.mark.parametrize(
    ("entry", "files", "expected"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100000"}, 16),
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("3:cpu,cpuacct:/job", {"cpu/cpu.cfs_quota_us": 400, "cpu/cpu.cfs_period_us": 100}, 4),
        ("3:cpu,cpuacct:/job", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 16),
    ],
)
def test_cgroup_quota_caps_the_cpu_count(monkeypatch, tmp_path, entry, files, expected):
    for name, content in {"cgroup": entry, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(resources, "_PROCESS_CGROUP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 16)
    assert resources.get_cpu_count() == expected
