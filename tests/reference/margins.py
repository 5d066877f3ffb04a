"""The Margins chain's error and stationary law, by plain counting."""

import itertools

import numpy as np


def histogram_error(state, target, bins, axes=(0, 1)):
    """`state` and `target` hold bin numbers. `state` may be a stack of matrices."""
    return sum(
        np.abs((state <= edge).sum(axis=axis - 2) - (target <= edge).sum(axis=axis)).sum(axis=-1)
        for edge in range(bins - 1)
        for axis in axes
    )


def stationary_law(target, bins, weight):
    """Every matrix of bin numbers, in counting order, with its probability."""
    states = np.array(list(itertools.product(range(bins), repeat=target.size)))
    states = states.reshape(-1, *target.shape)
    mass = np.exp(-weight * histogram_error(states, target, bins))
    return states, mass / mass.sum()
