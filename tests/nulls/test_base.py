"""`sample` and `stream`, for built-in null models and for a user's own."""

import multiprocessing
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import nullstraw as ns

X = np.random.default_rng(0).exponential(size=(40, 3))


class Jitter(ns.NullModel):
    def draw(self, X, rng):
        return X + rng.normal(size=X.shape)


class Returns(ns.NullModel):
    def __init__(self, function):
        self.function = function

    def draw(self, X, rng):
        return self.function(X)


every_null = pytest.mark.parametrize("null", [Jitter(), ns.PCARand(sweeps=5)], ids=["own", "chain"])


@every_null
@pytest.mark.parametrize("n_jobs", [1, 2, 5])
def test_sample_and_stream_agree_for_any_number_of_jobs(null, n_jobs):
    expected = null.sample(X, 70, rng=1, n_jobs=1)
    np.testing.assert_array_equal(null.sample(X, 70, rng=1, n_jobs=n_jobs), expected)
    np.testing.assert_array_equal(list(null.stream(X, 70, rng=1, n_jobs=n_jobs)), expected)


def test_other_processes_give_the_same_samples():
    null = ns.PCARand(sweeps=5)
    with joblib.parallel_config("loky", n_jobs=2):
        remote = null.sample(X, 70, rng=1)
    np.testing.assert_array_equal(remote, null.sample(X, 70, rng=1))


def draw_some(_=None):
    return ns.PCARand(sweeps=5).sample(X, 40, rng=1, n_jobs=2)


def test_python_threads_get_the_same_samples():
    with ThreadPoolExecutor(3) as pool:
        for samples in pool.map(draw_some, range(6)):
            np.testing.assert_array_equal(samples, draw_some())


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_gets_the_same_samples():
    expected = draw_some()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(draw_some).get(60), expected)


@pytest.mark.parametrize("null", [Jitter(), ns.PCARand(sweeps=1)], ids=["own", "chain"])
def test_a_stream_holds_few_samples_at_a_time(null):
    wide = np.random.default_rng(0).random((500, 8))
    tracemalloc.start()
    try:
        count = sum(1 for _ in null.stream(wide, 3000, rng=0, n_jobs=2))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 3000
    assert peak < 300 * wide.nbytes


@every_null
def test_a_stream_of_any_length_starts_at_once(null):
    first = next(null.stream(X, 10**12, rng=0, n_jobs=2))
    np.testing.assert_array_equal(first, null.sample(X, 1, rng=0)[0])


@every_null
def test_samples_beyond_memory_are_refused(null):
    with pytest.raises(ValueError, match=r"GB.*stream\(\)"):
        null.sample(X, 10**12)


@every_null
@pytest.mark.parametrize("method", ["sample", "stream"])
def test_bad_input_is_refused_before_any_sample_is_asked_for(null, method):
    call, holed = getattr(null, method), X.copy()
    holed[7, 2] = np.nan
    with pytest.raises(ValueError, match="row 7, column 2"):
        call(holed, 1)
    with pytest.raises(ValueError, match="n must be from 1"):
        call(X, 0)
    with pytest.raises(ValueError, match="columns has position 3"):
        call(X, 1, columns=[3])
    with pytest.raises(ValueError, match="rows × columns"):
        call(X[:, 0], 1)


def test_an_own_null_honours_columns():
    samples = Jitter().sample(X, 2, columns=[1], rng=0)
    assert (samples[:, :, [0, 2]] == X[:, [0, 2]]).all()
    assert (samples[:, :, 1] != X[:, 1]).all()


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (np.transpose, ValueError, r"Returns has shape \(3, 40\)"),
        (lambda X: X * np.nan, ValueError, "Returns has NaN"),
        (lambda X: X.sort(), ValueError, "read-only"),
        (lambda X: {}["mine"], KeyError, "mine"),
    ],
)
def test_faults_in_an_own_null_come_through(function, error, message):
    with pytest.raises(error, match=message):
        Returns(function).sample(X, 50, n_jobs=2)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_samples_near_an_address_space_limit_are_made_or_refused():
    script = """
import resource, numpy as np, psutil, nullstraw as ns
X, null = np.random.default_rng(0).random((5000, 25)), ns.Margins(sweeps=1)
limit = psutil.Process().memory_info().vms + 300 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for n in (400, 290, 260):
    try:
        print(len(null.sample(X, n, n_jobs=2)))
    except ValueError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "400 samples would take 0.40 GB" in done.stdout
