"""The same calls on a Dask cluster of separate processes."""

import os
import threading
from collections import Counter

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster

import nullstraw as ns

from .calls import CALLS, FAILING, UsersError, X


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # Without a dashboard the scheduler still serves HTTP, by default on a fixed port.
    scheduler = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, processes=True, scheduler_kwargs=scheduler, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("name", CALLS)
def test_a_cluster_gives_the_same_bits(client, name):
    def tasks_run():
        return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    expected = CALLS[name](rng=5)
    before = tasks_run()
    with joblib.parallel_config(backend="dask"):
        np.testing.assert_array_equal(CALLS[name](rng=5), expected)
    assert tasks_run() > before or name in ("split", "markers")  # these have no resamples to send


@pytest.mark.filterwarnings("ignore:.*fork.*may lead to deadlocks:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
@pytest.mark.parametrize("name", ["membership by a function", "margins", "randomization"])
def test_local_processes_give_the_same_bits(backend, name):
    with joblib.parallel_config(backend=backend, n_jobs=2):
        found = CALLS[name](rng=5)
    np.testing.assert_array_equal(found, CALLS[name](rng=5))


@pytest.mark.parametrize(
    ("of_backend", "of_call", "is_here"),
    [(1, None, True), (2, 1, True), (None, 1, True), (2, None, False), (1, 2, False)],
)
def test_one_job_is_one_job_in_a_backend(of_backend, of_call, is_here):
    def place(_):
        return os.getpid(), threading.get_native_id()

    with joblib.parallel_config(backend="loky", n_jobs=of_backend):
        result = ns.randomization_test(X, place, ns.Permutation(), n_resamples=50, n_jobs=of_call)
    assert set((result.null_distribution == place(X)).ravel()) == {is_here}


class Witness:
    """A statistic that notes each process in which it is unpickled, along with the data."""

    def __init__(self, log):
        self.log = log

    def __setstate__(self, state):
        self.log = state["log"]
        with self.log.open("a") as file:
            print(os.getpid(), file=file)

    def __call__(self, sample):
        return os.getpid()


def test_the_data_go_to_each_worker_once(client, tmp_path):
    log = tmp_path / "arrivals"
    with joblib.parallel_config(backend="dask"):
        result = ns.randomization_test(X, Witness(log), ns.Permutation(), n_resamples=2000, rng=0)
    workers = set(client.run(os.getpid).values())
    assert set(result.null_distribution) <= workers
    arrivals = Counter(map(int, log.read_text().split()))
    assert max(arrivals[worker] for worker in workers) == 1


@pytest.mark.parametrize("algorithm", ["kmeans", "pam"])
def test_refits_are_set_up_once(client, algorithm):
    def spy(names):
        """Records what each batch starts from in this process, and any set-up."""
        from nullstraw import _core

        def recording(name, call):
            def recorded(plan, refit, *rest):
                _core.seen.append((name, refit.centres.tobytes(), refit.distances is not None))
                return call(plan, refit, *rest)

            return recorded

        _core.seen, _core.plain = [], {name: getattr(_core, name) for name in names}
        vars(_core).update({name: recording(name, call) for name, call in _core.plain.items()})

    def unspy():
        from nullstraw import _core

        vars(_core).update(vars(_core).pop("plain"))
        return vars(_core).pop("seen")

    rows = np.random.default_rng(0).normal(size=(2000, 5))
    options = {"algorithm": algorithm, "baseline": "flat", "n_resamples": 16, "rng": 0}
    client.run(spy, ["prepare_refits", "jackstraw_null"])
    spy(["prepare_refits"])
    try:
        with joblib.parallel_config(backend="dask"):
            ns.membership_test(rows, 3, **options)
    finally:
        here, there = unspy(), [call for calls in client.run(unspy).values() for call in calls]
    ((_, fitted, _),) = here
    ((name, start, has_distances),) = set(there)
    assert (name, len(there)) == ("jackstraw_null", 8)
    assert has_distances if algorithm == "pam" else start != fitted


@pytest.mark.parametrize("name", FAILING)
def test_a_users_exception_comes_back_unchanged(client, name):
    with joblib.parallel_config(backend="dask"), pytest.raises(UsersError) as caught:
        FAILING[name](rng=0)
    assert caught.value.args == ("not today", 42)


def test_the_bar_follows_remote_work(client, capsys):
    with joblib.parallel_config(backend="dask"):
        CALLS["randomization"](rng=0, progress=True)
    assert "40/40" in capsys.readouterr().err


class Deadly:
    """A statistic that ends the workers of the start, so that every copy of the data is lost."""

    def __init__(self, marks, doomed):
        self.marks, self.doomed = marks, doomed

    def __call__(self, sample):
        if os.getpid() in self.doomed:
            (self.marks / str(os.getpid())).touch()
            os._exit(1)
        return sample[0, 0]


def test_the_run_finishes_when_a_worker_is_lost(client, tmp_path):
    statistic = Deadly(tmp_path, set(client.run(os.getpid).values()))
    options = {"n_resamples": 200, "rng": 0}
    with joblib.parallel_config(backend="dask"):
        found = ns.randomization_test(X, statistic, ns.Permutation(), **options)
    assert any(tmp_path.iterdir())
    client.wait_for_workers(2)
    expected = ns.randomization_test(X, statistic, ns.Permutation(), **options)
    np.testing.assert_array_equal(found.null_distribution, expected.null_distribution)
