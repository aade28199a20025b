"""The default thread count under a CPU quota, on a made-up /proc and cgroup tree."""

import os

import pytest

from lbmsolve.solve.settings import Settings
from lbmsolve.support import cores

V1, V2 = "4:cpuset:/other\n3:cpu,cpuacct:{}\n0::/\n", "0::{}\n"


def old(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("version", "own", "mounted", "files", "expected"),
    [
        (V2, "/", "/", {"cpu.max": "100000 100000"}, 1),
        (V2, "/", "/", {"cpu.max": "25000 10000"}, 3),
        (V2, "/", "/", {"cpu.max": "1000 100000"}, 1),
        (V2, "/", "/", {"cpu.max": "max 100000"}, 64),
        (V2, "/", "/", {"cpu.max": "9900000 100000"}, 64),
        (V2, "/a/b:c", "/", {"a/cpu.max": "2000 1000", "a/b:c/cpu.max": "max 1000"}, 2),
        (V2, "/a/b", "/", {"a/cpu.max": "8000 1000", "a/b/cpu.max": "4000 1000"}, 4),
        (V2, "/a", "/", {"b/cpu.max": "1000 1000"}, 64),
        (V1, "/", "/", old(".", -1), 64),
        (V1, "/docker/1f", "/docker/1f", old(".", 200000), 2),
        (V1, "/docker/1f/job", "/docker/1f", old(".", 500000) | old("job", 300000), 3),
        (V1, "/pod/one", "/", old("pod", 100000) | old("pod/one", -1), 1),
        (V1, "/", "/docker/1f", old(".", 200000), 2),
    ],
)
def test_the_default_obeys_the_tightest_quota(
    tmp_path, monkeypatch, version, own, mounted, files, expected
):
    tree, kind = tmp_path / "tree", "cgroup" if version == V1 else "cgroup2"
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(f"{text}\n")
    (tmp_path / "cgroup").write_text(version.format(own))
    (tmp_path / "mountinfo").write_text(
        "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        f"30 20 0:26 {mounted} {tree} rw shared:4 - {kind} cgroup rw,cpu,cpuacct\n"
    )
    monkeypatch.setattr(cores, "_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert Settings().cores == expected
    assert Settings(threads=7).cores == 7


def test_without_cgroups_the_affinity_decides(tmp_path, monkeypatch):
    monkeypatch.setattr(cores, "_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(5), raising=False)
    assert cores.usable_cores() == 5
