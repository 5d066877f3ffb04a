"""The principal components of the data, in the form that lets one column be swapped cheaply."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import _core
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .._linalg.columns import Columns
from .._linalg.eigen import NEGLIGIBLE, Gram, orthonormal, rank_among, require_rank
from .._linalg.products import left_singular, product
from .model import Model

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
        require_rank(values, n_components)
        levels, counts = gram.remainder(vectors) if rank == len(values) else (values[:0],) * 2
        span = columns.combine(vectors[:rank], workers) if columns.is_tall else vectors[:rank]
        span = orthonormal(span, workers)
        if len(columns.basis) > 1:
            span = np.vstack([span, orthonormal(columns.basis[1:], workers, against=span)])
        # Going back to the data regains the digits of weak components that the Gram matrix lost.
        products = columns.project(span, workers)
        rotation, lengths = left_singular(products, workers)
        scores = columns.arranged(product(rotation.T, span, workers), workers)
        n_empty = max(1e-9, columns.n_rows - 1 - len(scores) - counts.sum())
        return cls(
            eigenvalues=np.pad(lengths**2, (0, len(scores) - len(lengths))),
            scores=scores,
            products=product(rotation.T, products, workers),
            covariates=columns.basis[1:] @ scores.T,
            levels=np.append(levels, 0),
            counts=np.append(counts, n_empty),
        )

    def held_out(
        self, sources: Ints, copies: Columns | None, totals: Floats, model: Model, workers: Workers
    ) -> tuple[Floats, Floats]:
        """Take each source out, alone, and find the components of the other columns.

        Of those, it keeps the ones nearest to the model's components once the source is put back,
        or its copy if `copies` are given. `totals` are the sources' sums of squares. Returns the
        inner products of the kept scores with that column (sources × components), and with the
        covariates (sources × components × covariates).
        """
        # Beyond the leading components, a real column lies along each direction in proportion to
        # its eigenvalue, and a permuted one along all alike. The two are all but orthogonal there.
        of_real, of_permuted = (self.counts * self.levels)[:-1], self.counts
        removed = _coordinates(self.products[:, sources], totals, of_real)
        added = removed = np.pad(removed, ((0, 0), (0, of_permuted.size)))
        if copies is not None:
            added = _coordinates(copies.project(self.scores, workers), totals, of_permuted)
            added = np.insert(added, [len(self.scores)] * of_real.size, 0, axis=1)
        eigenvalues = np.concatenate([self.eigenvalues, self.levels[:-1], self.levels])
        probes = np.pad(self.covariates, ((0, 0), (0, eigenvalues.size - len(self.scores))))

        order = np.argsort(-eigenvalues, kind="stable")
        is_tested = np.isin(np.arange(model.n_components), model.adjusted, invert=True)
        floor = max(self.levels.max(), NEGLIGIBLE * self.eigenvalues[0])
        out = np.empty((sources.size, model.n_components, 1 + len(probes)))
        removed, added, probes = (lines[:, order] for lines in (removed, added, probes))
        matching = is_tested.tolist(), floor
        _core.swap_columns(eigenvalues[order], removed, added, probes, matching, out, workers)
        return out[:, :, 0], out[:, :, 1:]


def _coordinates(leading: Floats, totals: Floats, shares: Floats) -> Floats:
    """Each column's `leading` coordinates, then the rest of its sum of squares, shared out."""
    rest = np.maximum(0, totals - (leading**2).sum(axis=0))
    return np.hstack([leading.T, np.sqrt(np.outer(rest, shares / (shares.sum() + 1e-300)))])
