import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

import nullstraw as ns
from testbed.data import blobs
from tests.strategies import matrices, seeds

X, _ = blobs(300, 6, 2, distance=6)


class Copy(ns.NullModel):
    def draw(self, X, rng):
        return X


def diagnose(null, X=X, **options):
    return ns.diagnose(X, null, **{"n_samples": 16, "max_k": 3, "rng": 0} | options)


def test_a_copy_keeps_everything_and_does_not_move():
    result = diagnose(Copy())
    frame = result.to_frame()
    np.testing.assert_allclose(frame["null_mean"], frame["data"])
    assert (result.mixed, result.acceptance_rate) == (None, None)
    assert "barely move" in repr(result)


def test_a_permutation_keeps_only_the_columns():
    result = diagnose(ns.Permutation())
    assert (result.column_error == 0).all()
    assert (result.row_error > 0.01).all()
    assert result.distance.mean() == pytest.approx(np.sqrt(2), abs=0.05)
    assert "The spectrum is not kept" in repr(result)


def test_pcarand_keeps_the_structure_and_mixes():
    result = diagnose(ns.PCARand())
    np.testing.assert_allclose(result.null_spectrum, np.tile(result.spectrum, (16, 1)))
    assert result.mixed
    assert "The spectrum is kept" in repr(result)
    assert "has mixed" in repr(result)


def test_a_free_walk_has_its_known_acceptance_rate_and_hub_share():
    # A step from a uniform value leaves the range with chance 0.05. After one step from the data
    # to the hub and one on to the sample, each accounts for half of the variance.
    result = diagnose(
        ns.Margins(weight=0, sweeps=1, exact=False), np.random.default_rng(0).random((2000, 6))
    )
    assert result.acceptance_rate == pytest.approx(0.95, abs=0.005)
    assert result.mixing.hub_share == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    ("null", "advice"),
    [(ns.PCARand(sweeps=5), "Raise sweeps"), (ns.PCARand(weight=20), "Lower the weight")],
)
def test_a_chain_that_has_not_mixed_is_reported(null, advice):
    result = diagnose(null)
    assert result.mixed is False
    assert "NOT mixed" in repr(result)
    assert advice in repr(result)


def test_the_chain_inside_a_basis_is_seen():
    assert diagnose(ns.InBasis(PCA(), ns.Margins(sweeps=2))).mixed is False


def test_the_settings_and_seed_give_the_result_again_on_any_number_of_jobs():
    result = ns.diagnose(X, ns.Margins(sweeps=10), columns=iter([0, 2, 3]), n_samples=9, n_jobs=1)
    assert len(result.distance) == 12
    np.testing.assert_array_equal(result.sample[:, 1], X[:, 1])
    result = pickle.loads(pickle.dumps(result))
    for n_jobs in (2, 5):
        again = ns.diagnose(X, **result.settings, rng=result.seed, n_jobs=n_jobs)
        pd.testing.assert_frame_equal(again.to_frame(), result.to_frame(), check_exact=True)


@given(
    X=matrices(),
    null=st.sampled_from([ns.PCARand(sweeps=3), ns.Margins(sweeps=3), ns.Permutation()]),
    seed=seeds,
)
def test_any_matrix_gives_a_valid_diagnosis_or_a_clear_error(X, null, seed):
    if X.shape[0] < 2:
        with pytest.raises(ValueError, match="at least 2 rows"):
            diagnose(null, X)
        return
    result = diagnose(null, X, rng=seed, n_samples=8, n_jobs=1)
    assert np.isfinite(result.to_frame()["null_mean"]).all()
    assert "nan" not in repr(result)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"null": "pcarand"}, TypeError, "null must be a null model"),
        ({"null": Copy(), "n_samples": 7}, ValueError, "n_samples"),
        ({"null": Copy(), "n_samples": 10**15}, ValueError, "GB"),
        ({"null": Copy(), "max_k": 0}, ValueError, "max_k"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        ns.diagnose(X, **options)


@pytest.mark.parametrize(
    ("values", "null"),
    [(X[:, :3], ns.PCARand(sweeps=5)), (X[:, :1], ns.Permutation()), (X[:4] * 0, ns.PCARand())],
    ids=["chain", "one column", "constant"],
)
def test_plots_show_the_data_beside_a_sample(values, null):
    frame = pd.DataFrame(values).rename(columns={0: r"$\oops$"})
    result = diagnose(null, frame)
    overview, beside = result.plot(), result.plot_sample()
    overview.canvas.draw()
    beside.canvas.draw()
    np.testing.assert_array_equal(overview.axes[0].lines[1].get_ydata(), result.spectrum)
    assert [len(axis.collections[0].get_offsets()) for axis in beside.axes[:2]] == [len(frame)] * 2
