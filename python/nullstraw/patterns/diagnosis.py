"""What `diagnose` finds, and how it reads."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._engine.figures import literal, new_figure
from .._engine.result import Result
from .._engine.types import Floats, Ints
from . import diagnosis_plots as panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: A chain has mixed if its hub explains no more than this share of the samples' variance.
MOST_HUB_SHARE = 0.05
#: It is stuck if a smaller share of cells than this leaves its bin. Hubs then agree for no credit.
LEAST_MOVED = 0.05
_KEPT, _ROUGHLY_KEPT = 0.02, 0.1


@dataclass(frozen=True)
class Mixing:
    """How a Markov chain behaved. Its hub is the state from which all samples of a run start.

    Attributes
    ----------
    acceptance_rate : float
        The share of steps that it accepts.
    moved : float
        The share of cells that lie in another bin at the hub than in the data.
    hub_share : float
        The share of the samples' variance that their hub explains. It is near 0 when runs from
        separate hubs agree, and near 0.5 for a walk that has barely begun.
    hub_share_error : float
        The standard error of that share.
    """

    acceptance_rate: float
    moved: float
    hub_share: float
    hub_share_error: float

    @property
    def mixed(self) -> bool:
        agree = self.hub_share - 2 * self.hub_share_error <= MOST_HUB_SHARE
        return agree and self.moved >= LEAST_MOVED

    def summary(self) -> str:
        accepts = f"The chain accepts {self.acceptance_rate:.0%} of its steps"
        if self.moved < LEAST_MOVED:
            return (
                f"{accepts}, but has NOT mixed: only {self.moved:.0%} of cells left their bin. "
                "Lower the weight, or raise sweeps."
            )
        share = f"the hub explains {max(self.hub_share, 0):.0%} of the samples' variance"
        if self.mixed:
            return f"{accepts}, and has mixed: runs from separate hubs agree ({share})."
        return (
            f"{accepts}, but has NOT mixed: {share}, so results depend on the seed. Raise sweeps."
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Diagnosis(Result):
    """What `diagnose` found. Arrays about samples have a row or a value for each sample.

    Attributes
    ----------
    spectrum : ndarray
        The data's singular values, with the columns centred.
    null_spectrum : ndarray
        The same for the samples.
    k : ndarray
        The numbers of clusters that were tried.
    kmeans_error : ndarray
        The k-means error for each of them, on the rows of `data`.
    null_kmeans_error : ndarray
        The same for the samples.
    row_error : ndarray
        How far a row's values would have to move to have the data's histogram, on average, as a
        share of the data's range.
    column_error : ndarray
        The same for a column's values.
    distance : ndarray
        The distance from the data, over the data's own distance from its column means. A copy is
        at 0, and unrelated rows with the same spread are at 1.41.
    mixing : Mixing or None
        How the chain behaved, or None if the null model has none. Its `hub_share` is the share of
        the samples' variance that their common starting point explains, and `moved` the share of
        cells that left their bin.
    data : ndarray
        Up to 5,000 rows of the data.
    sample : ndarray
        The same rows of the first sample.
    columns : pandas.Index
        The names of their columns.
    settings : dict
        The options of the call. With `rng=seed`, they repeat it.
    seed : int
        The seed that was used.
    """

    spectrum: Floats
    null_spectrum: Floats
    k: Ints
    kmeans_error: Floats
    null_kmeans_error: Floats
    row_error: Floats
    column_error: Floats
    distance: Floats
    mixing: Mixing | None
    data: Floats
    sample: Floats
    columns: "pd.Index[str]"

    @property
    def mixed(self) -> bool | None:
        """Whether runs from separate hubs agree. None without a chain."""
        return None if self.mixing is None else self.mixing.mixed

    @property
    def acceptance_rate(self) -> float | None:
        """The share of steps that the chain accepts. None without a chain."""
        return None if self.mixing is None else self.mixing.acceptance_rate

    def summary(self) -> str:
        distance = self.distance.mean()
        moved = "barely move" if distance < 0.3 else "move partly" if distance < 1 else "move far"
        return "\n".join(
            [
                f"{len(self.distance)} samples from {self.settings['null']!r:.120}.",
                _compare("The spectrum", self.spectrum, self.null_spectrum),
                _compare("The k-means error", self.kmeans_error, self.null_kmeans_error),
                f"Histograms are off by {self.row_error.mean():.1%} of the data's range in rows, "
                f"and by {self.column_error.mean():.1%} in columns.",
                f"Samples {moved} from the data: their distance is {distance:.3g}, "
                "where a copy has 0 and unrelated rows have 1.41.",
                "There is no chain that needs to mix."
                if self.mixing is None
                else self.mixing.summary(),
            ]
        )

    def to_frame(self) -> pd.DataFrame:
        """The measures as a table.

        Returns
        -------
        pandas.DataFrame
            One row for each measure: its value in the data, and its mean and spread in the samples.
        """
        measures = [
            *zip(
                (f"singular value {n + 1}" for n in range(len(self.spectrum))),
                self.spectrum,
                self.null_spectrum.T,
                strict=True,
            ),
            *zip(
                (f"k-means error, K={k}" for k in self.k),
                self.kmeans_error,
                self.null_kmeans_error.T,
                strict=True,
            ),
            ("row histogram error", 0.0, self.row_error),
            ("column histogram error", 0.0, self.column_error),
            ("distance", 0.0, self.distance),
        ]
        rows = {name: (data, null.mean(), _spread(null)) for name, data, null in measures}
        if self.mixing is not None:
            rows["acceptance rate"] = (np.nan, self.mixing.acceptance_rate, np.nan)
            rows["hub's share of variance"] = (np.nan, self.mixing.hub_share, np.nan)
        frame = pd.DataFrame.from_dict(rows, "index", columns=["data", "null_mean", "null_sd"])
        return frame.rename_axis("measure")

    def plot(self) -> "Figure":
        """Plot the spectrum, the k-means error, and the data beside a sample.

        Returns
        -------
        matplotlib.figure.Figure
            The figure. Drawing it needs the `plot` extra.
        """
        figure, ((spectrum, kmeans, errors), (data, sample, chain)) = new_figure(2, 3)
        components = np.arange(1, len(self.spectrum) + 1)
        panels.draw_curve(spectrum, components, self.spectrum, self.null_spectrum)
        spectrum.set(title="Spectrum", xlabel="component", ylabel="singular value")
        spectrum.legend(frameon=False)
        panels.draw_curve(kmeans, self.k, self.kmeans_error, self.null_kmeans_error)
        kmeans.set(title="K-means error", xlabel="clusters", ylabel="sum of squares")
        panels.draw_histogram_errors(errors, self.row_error, self.column_error)
        panels.draw_points(data, sample, self.data, self.sample)
        facts = {"distance from the data": f"{self.distance.mean():.3g}"}
        if self.mixing is not None:
            facts["steps accepted"] = f"{self.mixing.acceptance_rate:.0%}"
            facts["cells that left their bin"] = f"{self.mixing.moved:.0%}"
            facts["variance due to the hub"] = f"{max(self.mixing.hub_share, 0):.0%}"
        panels.draw_mixing(chain, self.mixed, facts)
        return self._titled(figure)

    def plot_sample(self) -> "Figure":
        """Plot the data beside a sample, as points and as matrices.

        Returns
        -------
        matplotlib.figure.Figure
            The figure. Drawing it needs the `plot` extra.
        """
        figure, ((left, right), matrices) = new_figure(2, 2, figsize=(9, 7.5))
        position = panels.draw_points(left, right, self.data, self.sample)
        panels.draw_matrices(matrices, self.data, self.sample, position, self.columns)
        return self._titled(figure)

    def _titled(self, figure: "Figure") -> "Figure":
        figure.suptitle(literal(f"{self.settings['null']!r:.90}"))
        return figure


def _spread(values: Floats) -> float:
    """The standard deviation of values whose squares may overflow."""
    scale = np.abs(values).max() or 1.0
    return float(scale * (values / scale).std(ddof=1))


def _compare(subject: str, data: Floats, null: Floats) -> str:
    if not data.any():
        return f"{subject} of the data is zero."
    change = np.abs(null.mean(axis=0) - data).sum() / data.sum()
    verdict = "kept" if change < _KEPT else "roughly kept" if change < _ROUGHLY_KEPT else "not kept"
    size = f"{change:.1%}" if change < 10 else f"{change:.3g} times its size"
    return f"{subject} is {verdict}: it changes by {size}."
