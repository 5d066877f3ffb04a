import numpy as np
import pandas as pd
import pytest
import pywt
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, PCA, FastICA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nullstraw as ns

RNG = np.random.default_rng(0)
LABELS = np.arange(90) % 3
X = (RNG.exponential(size=(90, 3)) + 3 * np.eye(3)[LABELS]) @ RNG.random((3, 12)) ** 3
X += 0.2 * RNG.random(X.shape)


class Unchanged(ns.NullModel):
    def draw(self, X, rng):
        return X


def nmf():
    return NMF(3, tol=1e-2, max_iter=2000)


def shuffled(basis, components=None, data=X, axis=0, **options):
    null = ns.InBasis(basis, ns.Permutation(axis), components, **options)
    sample = null.sample(data, 1, rng=0)[0]
    assert not np.allclose(sample, data)
    return sample


@pytest.mark.parametrize(
    "basis",
    [
        PCA(2),
        KernelPCA(3, kernel="rbf"),
        FastICA(3),
        nmf(),
        LinearDiscriminantAnalysis(),
        make_pipeline(StandardScaler(), PCA(2)).set_output(transform="pandas"),
        make_pipeline(StandardScaler(), LinearDiscriminantAnalysis()),
        "fourier",
        ns.Fourier(polar=True),
        "wavelet",
    ],
    ids=lambda basis: str(basis)[:20],
)
def test_a_null_that_changes_nothing_returns_the_data(basis):
    sample = ns.InBasis(basis, Unchanged(), labels=LABELS).sample(X, 1, rng=0)[0]
    np.testing.assert_allclose(sample, X, atol=1e-12)
    np.testing.assert_array_equal(*(shuffled(basis, labels=LABELS) for _ in range(2)))


@pytest.mark.parametrize(
    "basis", [PCA(3), FastICA(3, random_state=0), LinearDiscriminantAnalysis()]
)
def test_linear_bases_move_only_the_chosen_coefficients(basis):
    basis.fit(X, LABELS)
    sample = shuffled(basis, [1])
    before, after = basis.transform(X), basis.transform(sample)
    np.testing.assert_allclose(np.delete(after, 1, 1), np.delete(before, 1, 1), atol=1e-9)
    np.testing.assert_allclose(np.sort(after[:, 1]), np.sort(before[:, 1]), atol=1e-9)
    assert np.linalg.matrix_rank(sample - X, tol=1e-8) == 1


def test_shuffled_discriminants_no_longer_tell_the_classes_apart():
    sample = shuffled(LinearDiscriminantAnalysis(), labels=LABELS)
    model = LinearDiscriminantAnalysis().fit(X, LABELS)
    assert model.score(X, LABELS) > 0.85
    assert model.score(sample, LABELS) < 0.5


def test_kernel_pca_keeps_the_clusters_when_shuffling_inside_them():
    data = RNG.normal(size=(90, 3)) + 10 * np.eye(3)[LABELS]
    null = ns.InBasis(KernelPCA(4, kernel="rbf", gamma=0.02, alpha=0.01), ns.WithinClusters(LABELS))
    sample = null.sample(data, 1, rng=0)[0]
    assert (sample.argmax(axis=1) == LABELS).all()
    assert abs(sample - data).mean() > 0.2


def test_nmf_samples_are_clipped_at_zero_and_otherwise_move_along_the_parts():
    data = X * (RNG.random(X.shape) > 0.02)
    sample = shuffled(nmf(), data=data)
    assert sample.min() == 0
    unclipped = (sample > 0).all(axis=1)
    assert np.linalg.matrix_rank((sample - data)[unclipped], tol=1e-8) == 3


@pytest.mark.parametrize("length", [1, 2, 3, 11, 12])
@pytest.mark.parametrize("basis", [ns.Fourier(), ns.Fourier(polar=True)], ids=repr)
def test_fourier_coefficients_invert(basis, length):
    parts = basis.decompose(X[:, :length])
    np.testing.assert_allclose(parts.reconstruct(parts.coefficients), X[:, :length], atol=1e-12)


def test_fourier_keeps_the_other_frequencies_and_each_rows_energy():
    sample = shuffled("fourier", range(7, 12), axis=1)
    np.testing.assert_allclose(np.fft.rfft(sample)[:, :4], np.fft.rfft(X)[:, :4], atol=1e-10)
    np.testing.assert_allclose((sample**2).sum(axis=1), (X**2).sum(axis=1))


def test_shuffled_phases_keep_each_rows_power_spectrum():
    sample = shuffled(ns.Fourier(polar=True), "phase")
    np.testing.assert_allclose(abs(np.fft.rfft(sample)), abs(np.fft.rfft(X)), atol=1e-10)


def test_wavelets_keep_the_other_scales_and_the_chosen_scales_values():
    sample = shuffled(ns.Wavelet("db2", level=2), "detail 1", axis=1)
    before, after = (pywt.wavedec(data, "db2", "periodization", 2) for data in (X, sample))
    np.testing.assert_allclose(np.hstack(after[:2]), np.hstack(before[:2]), atol=1e-10)
    np.testing.assert_allclose(np.sort(after[2]), np.sort(before[2]), atol=1e-10)


def test_diagnose_sees_the_chain_inside():
    null = ns.InBasis(PCA(3), ns.Margins(sweeps=5))
    assert 0 < ns.diagnose(X, null, columns=range(6), max_k=1, rng=0).acceptance_rate < 1


WALK = np.random.default_rng(0).normal(size=64).cumsum()


@pytest.mark.parametrize("series", [WALK, pd.Series(WALK), WALK[None]])
def test_one_time_series_keeps_its_shape_and_its_power_spectrum(series):
    null = ns.InBasis(ns.Fourier(polar=True), ns.Permutation(axis=1), components="phase")
    samples = null.sample(series, 3, rng=0)
    assert samples.shape == (3, *series.shape)
    assert np.abs(samples - WALK).max(axis=-1).min() > 1
    np.testing.assert_allclose(abs(np.fft.rfft(samples)) / abs(np.fft.rfft(WALK)), 1)
    np.testing.assert_array_equal(list(null.stream(series, 3, rng=0)), samples)
    result = ns.randomization_test(series, lambda x: x, null, n_resamples=3, rng=0)
    np.testing.assert_array_equal(result.null_distribution, samples)


def test_a_basis_fitted_on_a_frame_checks_the_column_names():
    frame = pd.DataFrame(X).add_prefix("x")
    basis = PCA(2).fit(frame)
    np.testing.assert_array_equal(shuffled(basis, data=frame), shuffled(basis))
    with pytest.raises(ValueError, match="feature names"):
        shuffled(basis, data=frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: shuffled(KMeans(2)), "inverse_transform"),
        (lambda: shuffled(PCA), "inverse_transform"),
        (lambda: shuffled("pca"), "basis must be"),
        (lambda: shuffled(LinearDiscriminantAnalysis()), "labels="),
        (lambda: shuffled(LinearDiscriminantAnalysis(), labels=[0, 1]), r"\(2,\)"),
        (lambda: shuffled(PCA(2), [2]), "components has position 2"),
        (lambda: shuffled(ns.Wavelet(level=3)), "allow 2 levels"),
        (lambda: shuffled("fourier", data=WALK), r"single row.*Permutation\(axis=1\)"),
        (lambda: shuffled("fourier", data=WALK[:, None]), "single time series as a vector"),
        (lambda: ns.Wavelet("morl"), "discrete wavelet"),
        (lambda: ns.InBasis(PCA(), "permutation"), "null must be"),
        (lambda: shuffled(KernelPCA(2), data=np.zeros((10**6, 1))), "GB of memory"),
    ],
)
def test_bad_arguments_are_refused(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
