"""Under `ulimit -v`, work that cannot fit is refused at once, and work that fits still runs."""

import json
import os
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")

LIMIT_KIB = 3 * 2**20
# Each needs 4 to 10 GB: more than the limit, and less than many machines have.
TOO_LARGE = {
    "samples": "ns.Margins().sample(X, 50_000)",
    "null values": "ns.randomization_test(X, np.ravel, ns.Permutation(), n_resamples=50_000)",
    "membership nulls": "ns.membership_test(X, 2, n_resamples=5_000_000)",
    "feature nulls": "ns.feature_test(X, 2, n_resamples=600_000_000)",
    "pairs": "ns.correlation_test(rng.normal(size=(5, 20_000)), ns.Permutation())",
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
