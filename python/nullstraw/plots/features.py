"""The figure of a feature test."""

from typing import TYPE_CHECKING

from .figure import new_figure
from .panels import observed_against_null, pip_histogram, pvalue_histogram

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..jackstraw.features import FeatureResult


def plot_features(result: "FeatureResult") -> "Figure":
    figure, axes = new_figure(1, 3)
    pvalue_histogram(axes[0, 0], result.pvalue)
    pip_histogram(axes[0, 1], result.pip)
    observed_against_null(axes[0, 2], result.statistic, result.null_distribution)
    return figure
