"""False discovery rates: adjusted p-values, q-values, local FDR and inclusion probabilities.

Every function takes p-values of any shape. A NaN is no test: it comes back as NaN, and changes
nothing else.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from ._engine.inputs import as_groups, unnamed_table
from ._engine.options import check_choice, check_number
from ._engine.types import Floats

__all__ = ["Pi0", "bh", "lfdr", "pi0", "pip", "qvalue"]

_LAMBDAS = np.arange(1, 20) / 20
_MAX_LAMBDAS = 1000
_FEWEST_FOR_CURVE = 100
_SPLINE_FREEDOM = 3
# P-values that all lie below this are plainly effects: even with pi0 = 1, every q-value is tiny.
_ALL_TINY = 0.001
# At most about this share of complete sets of p-values is mistaken for a truncated one.
_TRUNCATION_LEVEL = 0.001
_CLIP = 1e-8
_GRID, _GRID_STEP = np.linspace(ndtri(_CLIP), -ndtri(_CLIP), 768, retstep=True)


class Pi0(float):
    """An estimated share of true nulls: a float that also names its estimator.

    Parameters
    ----------
    value : float
        The share.
    method : str
        The estimator, which is kept as the attribute `method`. It is "smoother", "bootstrap",
        "fixed" (a single λ), "conservative" (for few p-values) or "truncated" (for p-values that
        stop short of 1).

    Examples
    --------
    >>> import nullstraw as ns
    >>> share = ns.fdr.pi0([0.1, 0.2, 0.3, 0.4])
    >>> share + 0.25, share.method
    (0.75, 'conservative')
    """

    method: str

    def __new__(cls, value: float, method: str) -> Self:
        self = super().__new__(cls, value)
        self.method = method
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[float, str]]:
        return type(self), (float(self), self.method)


def bh(p: ArrayLike) -> Floats:
    """Adjust p-values by the Benjamini–Hochberg procedure.

    Parameters
    ----------
    p : array-like
        P-values, in any shape. A NaN is no test, and changes nothing else.

    Returns
    -------
    ndarray
        The adjusted p-values, in the shape of `p`. Keeping the tests whose value is at most 0.05
        holds the false discovery rate to 0.05.

    References
    ----------
    Y. Benjamini and Y. Hochberg, "Controlling the false discovery rate: a practical and powerful
    approach to multiple testing", Journal of the Royal Statistical Society B 57(1), 1995.

    Examples
    --------
    >>> import nullstraw as ns
    >>> ns.fdr.bh([0.01, 0.04, 0.03, 0.5]).round(3)
    array([0.04 , 0.053, 0.053, 0.5  ])
    """
    return Ranked(_as_pvalues(p)).qvalue(1.0)


def pi0(p: ArrayLike, *, lambdas: ArrayLike | None = None, method: str = "smoother") -> Pi0:
    """Estimate the share of the hypotheses that are null.

    Null p-values are uniform, and few others are large. So each threshold λ gives an estimate: the
    share of the p-values at or above it, divided by 1 − λ.

    P-values that stop short of 1, as after a filter, get an estimate of 1. A conservative count of
    p > 0.5 takes over when there are fewer than 100 p-values, when none reaches the largest λ, or
    when the estimate is not positive.

    Parameters
    ----------
    p : array-like
        P-values, in any shape. A NaN is no test, and changes nothing else.
    lambdas : float or array-like, optional
        The thresholds, from 0 to below 1. The default is 0.05, 0.10, …, 0.95.
    method : {"smoother", "bootstrap"}, default "smoother"
        "smoother" fits a spline through the estimates, and reads it at the largest λ. "bootstrap"
        takes the estimate with the least expected error.

    Returns
    -------
    Pi0
        A float above 0 and at most 1, whose `method` names the estimator that was used.

    References
    ----------
    J. D. Storey and R. Tibshirani, "Statistical significance for genomewide studies",
    PNAS 100(16), 2003.

    J. D. Storey, J. E. Taylor and D. Siegmund, "Strong control, conservative point estimation and
    simultaneous conservative consistency of false discovery rates: a unified approach", Journal of
    the Royal Statistical Society B 66(1), 2004.

    Examples
    --------
    >>> import numpy as np, nullstraw as ns
    >>> estimate = ns.fdr.pi0([0.001] * 300 + list(np.linspace(0, 1, 700)))
    >>> round(estimate, 2), estimate.method
    (0.7, 'smoother')
    """
    check_choice("method", method, ("smoother", "bootstrap"))
    values = _as_pvalues(p)
    thresholds = _LAMBDAS if lambdas is None else _as_lambdas(lambdas, method)
    return _guarded_pi0(np.sort(values[~np.isnan(values)]), thresholds, method)


def qvalue(p: ArrayLike, *, pi0: float | None = None) -> Floats:
    """The least false discovery rate at which each test is a discovery.

    Parameters
    ----------
    p : array-like
        P-values, in any shape. A NaN is no test, and changes nothing else.
    pi0 : float, optional
        The share of true nulls, above 0 and at most 1. By default it is estimated.

    Returns
    -------
    ndarray
        The q-values, in the shape of `p`. They are `pi0` times `bh(p)`.

    References
    ----------
    J. D. Storey and R. Tibshirani, "Statistical significance for genomewide studies",
    PNAS 100(16), 2003.

    Examples
    --------
    >>> import nullstraw as ns
    >>> ns.fdr.qvalue([0.01, 0.04, 0.03, 0.5], pi0=0.5).round(3)
    array([0.02 , 0.027, 0.027, 0.25 ])
    """
    given = _as_pi0(pi0)
    return Ranked(_as_pvalues(p)).qvalue(given)


def lfdr(p: ArrayLike, *, pi0: float | None = None) -> Floats:
    """The local false discovery rate: the probability that each hypothesis is null.

    Parameters
    ----------
    p : array-like
        P-values, in any shape. A NaN is no test, and changes nothing else.
    pi0 : float, optional
        The share of true nulls, above 0 and at most 1. By default it is estimated.

    Returns
    -------
    ndarray
        The probabilities, in the shape of `p`. They never fall as p rises, and are never below the
        q-values.

    References
    ----------
    B. Efron, R. Tibshirani, J. D. Storey and V. Tusher, "Empirical Bayes analysis of a microarray
    experiment", Journal of the American Statistical Association 96(456), 2001.

    Examples
    --------
    >>> import numpy as np, nullstraw as ns
    >>> ns.fdr.lfdr([1e-6] * 300 + list(np.linspace(0.001, 1, 700)))[[0, -1]].round(2)
    array([0., 1.])
    """
    return Ranked(_as_pvalues(p)).lfdr(_as_pi0(pi0))


def pip(
    p: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    pi0: "float | Mapping[Any, float] | pd.Series[float] | None" = None,
) -> Floats:
    """Posterior inclusion probabilities: one minus the local false discovery rate.

    Parameters
    ----------
    p : array-like
        P-values, in any shape. A NaN is no test, and changes nothing else.
    groups : array-like, optional
        A label of any type for each p-value, which must then be a vector. Each group is treated
        alone. A label that is missing or −1 gives NaN.
    pi0 : float or mapping, optional
        The share of true nulls, or a mapping from each group to its share. By default it is
        estimated.

    Returns
    -------
    ndarray
        The probability that each hypothesis is not null, in the shape of `p`.

    References
    ----------
    N. C. Chung, "Statistical significance of cluster membership for unsupervised evaluation of
    cell identities", Bioinformatics 36(10), 2020.

    Examples
    --------
    >>> import nullstraw as ns
    >>> ns.fdr.pip([1e-6, 1e-5, 0.9, 0.6], groups=["a", "a", "b", "b"]).round(2)
    array([1., 1., 0., 0.])
    """
    values = _as_pvalues(p)
    if groups is None:
        return 1 - Ranked(values).lfdr(_as_pi0(pi0))
    if values.ndim != 1 or np.shape(groups) != values.shape:
        raise ValueError(
            "groups must be a vector with one label for each p-value: "
            f"its shape is {np.shape(groups)}, and p's is {values.shape}"
        )
    tests = unnamed_table(values[:, None])
    if isinstance(p, pd.Series):
        tests = replace(tests, rows=p.index, named=(True, False))
    found = as_groups(groups, tests, name="groups")
    result = np.full(values.shape, np.nan)
    for name, members in zip(found.names, found.members, strict=True):
        result[members] = 1 - Ranked(values[members]).lfdr(_pi0_of_group(pi0, name))
    return result


def complete_pi0(values: Floats) -> Pi0:
    """The smoother's pi0 for p-values that are known to be unfiltered, as a test's own are.

    They may stop short of 1 for a good reason: all can lie at the floor that resampling sets.
    """
    return _estimate_pi0(values[~np.isnan(values)], _LAMBDAS, "smoother")


def cautious_pi0(values: Floats) -> Pi0:
    """`complete_pi0`, but no less than the p-values above one half suggest.

    The smoother leans on the few largest p-values. Where it falls short, q-values are too small.
    """
    return max(complete_pi0(values), _conservative_pi0(values))


def _as_pvalues(p: ArrayLike) -> Floats:
    if np.iscomplexobj(p):
        raise TypeError("p must hold real numbers, got complex ones")
    try:
        if isinstance(p, pd.Series | pd.DataFrame):
            p = p.to_numpy(dtype=np.float64, na_value=np.nan)
        elif isinstance(p, np.ma.MaskedArray):
            p = np.ma.filled(p.astype(np.float64), np.nan)
        values = np.asarray(p, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"p must be an array of numbers: {error}") from error
    if (outside := (values < 0) | (values > 1)).any():
        position = int(np.argmax(outside))
        raise ValueError(
            f"p must be from 0 to 1 or NaN, got {values.flat[position]} at position {position}"
        )
    return values


def _as_lambdas(lambdas: ArrayLike, method: str) -> Floats:
    thresholds = np.unique(np.asarray(lambdas, dtype=np.float64).round(6))
    if not 1 <= thresholds.size <= _MAX_LAMBDAS:
        raise ValueError(f"lambdas must have 1 to {_MAX_LAMBDAS} values, got {thresholds.size}")
    if not (thresholds[0] >= 0 and thresholds[-1] < 1):
        raise ValueError(f"lambdas must be at least 0 and below 1, got {thresholds}")
    if method == "smoother" and 1 < thresholds.size <= _SPLINE_FREEDOM:
        raise ValueError(f"the smoother needs one value in lambdas, or 4 or more; got {thresholds}")
    return thresholds


def _as_pi0(value: object) -> float | None:
    if value is None:
        return None
    share = check_number("pi0", value, low=0, high=1)
    if share == 0:
        raise ValueError("pi0 must be above 0: with no null hypotheses there is nothing to test")
    return share


def _pi0_of_group(given: object, group: Any) -> float | None:
    if not isinstance(given, Mapping | pd.Series):
        return _as_pi0(given)
    if group not in given:
        raise ValueError(f"pi0 has no value for group {group!r}")
    return _as_pi0(given[group])


class Ranked:
    """Checked p-values in ascending order, for several measures that then share one sort."""

    def __init__(self, values: Floats) -> None:
        flat, self._shape = values.reshape(-1), values.shape
        n_tests = flat.size - np.count_nonzero(np.isnan(flat))
        self._order = np.argsort(flat)[:n_tests]  # NaN comes last
        self._ascending = flat[self._order]

    def qvalue(self, given_pi0: float | None) -> Floats:
        return self._in_place(self._pi0(given_pi0) * self._step_up)

    def lfdr(self, given_pi0: float | None) -> Floats:
        if self._order.size == 0:
            return self._in_place(self._ascending)
        share, probits = self._pi0(given_pi0), ndtri(np.clip(self._ascending, _CLIP, 1 - _CLIP))
        local = share * np.exp(-0.5 * probits**2) / _density(probits)
        local = np.maximum(np.minimum(local, 1), share * self._step_up)
        return self._in_place(np.maximum.accumulate(local))

    @cached_property
    def _step_up(self) -> Floats:
        from scipy.stats import false_discovery_control

        return np.atleast_1d(false_discovery_control(self._ascending))

    def _pi0(self, given: float | None) -> float:
        return _guarded_pi0(self._ascending, _LAMBDAS, "smoother") if given is None else given

    def _in_place(self, ascending: Floats) -> Floats:
        result = np.full(self._shape, np.nan)
        result.reshape(-1)[self._order] = ascending
        return result


def _guarded_pi0(ranked: Floats, lambdas: Floats, method: str) -> Pi0:
    return Pi0(1.0, "truncated") if _stops_short(ranked) else _estimate_pi0(ranked, lambdas, method)


def _estimate_pi0(values: Floats, lambdas: Floats, method: str) -> Pi0:
    m, large = values.size, np.sort(values[values >= lambdas[0]])
    if m >= _FEWEST_FOR_CURVE and large.max(initial=-1) >= lambdas[-1]:
        share = (large.size - np.searchsorted(large, lambdas)) / m
        curve = share / (1 - lambdas)
        if lambdas.size == 1:
            estimate, method = curve[0], "fixed"
        elif method == "smoother":
            estimate = (_spline_weights(tuple(lambdas.tolist())) * curve).sum()
        else:
            # The bootstrap's mean squared error has a closed form: binomial variance plus bias².
            variance = share * (1 - share) / (m * (1 - lambdas) ** 2)
            estimate = curve[np.argmin(variance + (curve - np.quantile(curve, 0.1)) ** 2)]
        if estimate > 0:
            return Pi0(min(1.0, estimate), method)
    return _conservative_pi0(values)


def _stops_short(ranked: Floats) -> bool:
    """Whether the p-values end too abruptly below 1 for the estimators, which count large ones.

    Those above half the largest are taken for nulls. Were they uniform from there up to 1, all of
    the others would lie below the largest with the chance that is computed here.
    """
    if ranked.size == 0 or ranked[-1] <= _ALL_TINY:
        return False
    half = ranked[-1] / 2
    n_others = ranked.size - 1 - np.searchsorted(ranked, half, side="right")
    return bool(n_others * np.log(half / (1 - half)) < np.log(_TRUNCATION_LEVEL))


def _conservative_pi0(values: Floats) -> Pi0:
    n_large = int(np.count_nonzero(values > 0.5))
    return Pi0(min(1.0, (1 + n_large) / (0.5 * max(1, values.size))), "conservative")


@lru_cache(maxsize=16)
def _spline_weights(knots: tuple[float, ...]) -> Floats:
    """The weights that give a cubic smoothing spline's value at the last of its knots.

    The fit is (I + penalty · K)⁻¹y, where yᵀKy is the integral of the squared second derivative
    of the spline through y. The penalty sets that matrix's trace, the degrees of freedom.
    """
    gaps = np.diff(knots)
    bends = np.diff(np.diff(np.eye(len(knots)), axis=0) / gaps[:, None], axis=0)
    beside = np.diag(gaps[1:-1] / 6, 1)
    overlap = np.diag((gaps[:-1] + gaps[1:]) / 3) + beside + beside.T
    # K's square root keeps the precision that K would lose for close knots.
    _, singular, shapes = np.linalg.svd(np.linalg.solve(np.linalg.cholesky(overlap), bends))
    roughness = np.append(singular**2, [0, 0])
    low, high = -60.0, 20.0
    for _ in range(50):
        middle = (low + high) / 2
        kept = 1 / (1 + np.exp(middle) * roughness)
        low, high = (middle, high) if kept.sum() > _SPLINE_FREEDOM else (low, middle)
    weights: Floats = (shapes[:, -1] * kept) @ shapes
    return weights


def _density(probits: Floats) -> Floats:
    """√(2π) times a binned Gaussian kernel density of ascending `probits`, at those points."""
    m = probits.size
    quartile_range = probits[(3 * m) // 4] - probits[(m - 1) // 4]
    # Nulls have a spread of 1. Ties at a Monte Carlo floor would shrink the bandwidth far below
    # what suits them, and make a spike of every null.
    spread = max(1.0, min(float(probits.std()), quartile_range / 1.34))
    bandwidth = 1.5 * 0.9 * spread * m**-0.2

    position = (probits - _GRID[0]) / _GRID_STEP
    left = np.clip(position.astype(np.intp), 0, _GRID.size - 2)
    fraction = position - left
    mass = np.bincount(left, 1 - fraction, _GRID.size) + np.bincount(left + 1, fraction, _GRID.size)
    reach = min(_GRID.size, int(5 * bandwidth / _GRID_STEP) + 1)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) * (_GRID_STEP / bandwidth)) ** 2)
    smooth = np.convolve(mass, kernel)[reach:-reach] / (m * bandwidth)
    density: Floats = smooth[left] * (1 - fraction) + smooth[left + 1] * fraction
    return density
