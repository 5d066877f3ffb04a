"""Under a memory limit, work that cannot fit is refused at once, and work that fits still runs."""

import json
import os
import re
import subprocess
import sys

import pytest

import nullstraw as ns
from nullstraw._engine import memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")

LIMIT_KIB = 3 * 2**20
# Each needs 3 to 10 GB: more than the limit, and less than many machines have.
TOO_LARGE = {
    "samples": "ns.Margins().sample(X, 50_000)",
    "null values": "ns.randomization_test(X, np.ravel, ns.Permutation(), n_resamples=50_000)",
    "membership nulls": "ns.membership_test(X, 2, n_resamples=5_000_000)",
    "feature nulls": "ns.feature_test(X, 2, n_resamples=600_000_000)",
    "pairs": "ns.correlation_test(rng.normal(size=(5, 20_000)), ns.Permutation())",
    "components": "ns.PreserveComponents(1).sample(np.zeros((1_000_000, 60)), 1)",
    "sparse made dense": "ns.Margins().sample(sparse.eye_array(25_000), 1)",
}
FITS = "ns.membership_test(X, 2, n_resamples=20)"

SCRIPT = """
import json, sys
import numpy as np
from scipy import sparse
import nullstraw as ns

rng = np.random.default_rng(0)
X = rng.normal(size=(1000, 12))
outcomes = {}
for call in sys.argv[1:]:
    try:
        eval(call)
        outcomes[call] = "ran"
    except (ValueError, MemoryError) as error:
        outcomes[call] = repr(error)
print(json.dumps(outcomes))
"""


@pytest.fixture(scope="module")
def outcomes():
    shell = ["sh", "-c", f'ulimit -v {LIMIT_KIB} && exec "$@"', "sh"]
    # Every thread reserves address space, so on a large machine threads alone would fill it.
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    command = [*shell, sys.executable, "-c", SCRIPT, *TOO_LARGE.values(), FITS]
    return json.loads(subprocess.check_output(command, env=environment, timeout=120))


@pytest.mark.parametrize("name", TOO_LARGE)
def test_the_refusal_gives_the_size_and_a_way_out(outcomes, name):
    assert re.match(r"ValueError.* [\d,.]+ GB .*; \w+", outcomes[TOO_LARGE[name]])


def test_work_that_fits_runs_afterwards(outcomes):
    assert outcomes[FITS] == "ran"


GB = 10**9
V1 = "sys/fs/cgroup/memory"
# name: (the files, the bytes left under the tightest limit)
CGROUPS = {
    "version 2, in a container": (
        {
            "proc/self/cgroup": "0::/\n",
            "sys/fs/cgroup/memory.max": 4 * GB,
            "sys/fs/cgroup/memory.current": 3 * GB,
            "sys/fs/cgroup/memory.stat": f"anon {GB}\nactive_file {GB}\ninactive_file {GB}\n",
        },
        3 * GB,
    ),
    "version 2, a scheduler's job": (
        {
            "proc/self/cgroup": "0::/job:7/step\n",
            "sys/fs/cgroup/job:7/step/memory.max": "max\n",
            "sys/fs/cgroup/job:7/step/memory.current": 5,
            "sys/fs/cgroup/job:7/memory.max": 2 * GB,
            "sys/fs/cgroup/job:7/memory.current": GB,
        },
        GB,
    ),
    "version 1, in a container that does not see its path": (
        {
            "proc/self/cgroup": "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/\n",
            f"{V1}/memory.limit_in_bytes": 4 * GB,
            f"{V1}/memory.usage_in_bytes": 3 * GB,
            f"{V1}/memory.stat": f"inactive_file 5\ntotal_inactive_file {GB}\n",
        },
        2 * GB,
    ),
    "version 1, a scheduler's job that is full": (
        {
            "proc/self/cgroup": "4:memory:/job\n",
            f"{V1}/memory.limit_in_bytes": 2**63 - 4096,
            f"{V1}/memory.usage_in_bytes": 9 * GB,
            f"{V1}/job/memory.limit_in_bytes": GB,
            f"{V1}/job/memory.usage_in_bytes": GB + 1,
        },
        0,
    ),
    "no limit": ({"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, None),
    "no cgroups": ({}, None),
}


@pytest.mark.parametrize("name", CGROUPS)
def test_cgroup_limits_are_read(name, tmp_path):
    files, expected = CGROUPS[name]
    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(str(content))
    assert min(memory.cgroup_headroom(tmp_path), default=None) == expected


def test_work_beyond_a_cgroup_limit_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "cgroup_headroom", lambda _: [5 * 10**7])
    with pytest.raises(ValueError, match=r"0\.15 GB of memory, and 0\.05 GB is free"):
        ns.Permutation().sample(ns.datasets.glass(), 10_000)
