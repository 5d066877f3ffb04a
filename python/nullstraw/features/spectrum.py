"""The principal components of the data, in the form that lets one column be swapped cheaply."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import _core
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .._linalg.columns import Columns
from .._linalg.eigen import Gram, orthonormal, rank_among
from .._linalg.products import left_singular, product

# A swap mixes the tested components with the next few. The rest act on it only in bulk.
SPARE_COMPONENTS = 40


@dataclass(frozen=True)
class Spectrum:
    """The leading components one by one, and the others as a few levels of variance.

    `scores` are orthonormal rows that also span the covariates, and `products` their inner
    products with the columns. `counts` directions have each of the eigenvalues in `levels`.
    """

    eigenvalues: Floats
    scores: Floats
    products: Floats
    covariates: Floats
    levels: Floats
    counts: Floats

    @classmethod
    def of(cls, columns: Columns, n_components: int, workers: Workers) -> Self:
        def allowed(values: Floats) -> Floats:
            # The tested components must be exact, and the spare ones only well apart from them.
            lengths: Floats = 1e-12 * values + 0.05 * (values[n_components - 1] - values).clip(0)
            return lengths

        gram = Gram.of(columns, workers)
        values, vectors = gram.leading(min(n_components + SPARE_COMPONENTS, gram.size), allowed)
        rank = rank_among(values)
        if rank < n_components:
            raise ValueError(
                f"n_components is {n_components}, but the rank of X is {rank}; ask for fewer, or "
                "standardize the columns if their scales differ a millionfold"
            )
        levels, counts = gram.remainder(vectors) if rank == len(values) else (values[:0],) * 2
        span = columns.combine(vectors[:rank], workers) if columns.is_tall else vectors[:rank]
        span = orthonormal(span, workers)
        if len(columns.basis) > 1:
            span = np.vstack([span, orthonormal(columns.basis[1:], workers, against=span)])
        # Going back to the data regains the digits of weak components that the Gram matrix lost.
        products = columns.project(span, workers)
        rotation, lengths = left_singular(products, workers)
        scores = columns.arranged(product(rotation.T, span, workers))
        n_empty = max(1e-9, columns.n_rows - 1 - len(scores) - counts.sum())
        return cls(
            eigenvalues=np.pad(lengths**2, (0, len(scores) - len(lengths))),
            scores=scores,
            products=product(rotation.T, products, workers),
            covariates=columns.basis[1:] @ scores.T,
            levels=np.append(levels, 0),
            counts=np.append(counts, n_empty),
        )

    def after_swaps(
        self, sources: Ints, synthetic: Columns, n_components: int, workers: Workers
    ) -> tuple[Floats, Floats]:
        """Put each synthetic column, alone, in the place of its source, and update the components.

        Returns the inner products of the new scores with that column (swaps × components), and
        with the covariates (swaps × components × covariates).
        """
        totals = synthetic.sums_of_squares
        # Beyond the leading components, a real column lies along each direction in proportion to
        # its eigenvalue, and a permuted one along all alike. The two are all but orthogonal there.
        of_real, of_permuted = (self.counts * self.levels)[:-1], self.counts
        removed = _coordinates(self.products[:, sources], totals, of_real)
        added = _coordinates(synthetic.project(self.scores, workers), totals, of_permuted)
        removed = np.pad(removed, ((0, 0), (0, of_permuted.size)))
        added = np.insert(added, [len(self.scores)] * of_real.size, 0, axis=1)
        eigenvalues = np.concatenate([self.eigenvalues, self.levels[:-1], self.levels])
        probes = np.pad(self.covariates, ((0, 0), (0, eigenvalues.size - len(self.scores))))

        order = np.argsort(-eigenvalues, kind="stable")
        out = np.empty((sources.size, n_components, 1 + len(probes)))
        _core.swap_columns(
            eigenvalues[order], removed[:, order], added[:, order], probes[:, order], out, workers
        )
        return out[:, :, 0], out[:, :, 1:]


def _coordinates(leading: Floats, totals: Floats, shares: Floats) -> Floats:
    """Each column's `leading` coordinates, then the rest of its sum of squares, shared out."""
    rest = np.maximum(0, totals - (leading**2).sum(axis=0))
    return np.hstack([leading.T, np.sqrt(np.outer(rest, shares / (shares.sum() + 1e-300)))])
