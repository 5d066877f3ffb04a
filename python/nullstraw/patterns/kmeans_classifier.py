"""The k-means classifier of Vuokko and Kaski, ICDM 2010."""

from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._engine.inputs import as_table
from .._engine.options import check_count
from .._engine.types import MatrixLike
from .._engine.workers import Workers
from ..clustering.distinct import check_cluster_count
from ..clustering.kmeans import fit_kmeans


class KMeansClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters by k-means, and predicts the commonest class of the nearest cluster.

    Its accuracy shows how much of a classification is plain cluster structure.

    Parameters
    ----------
    k : int, optional
        The number of clusters. By default, one for each class.
    n_init : int, default 3
        The number of k-means runs, of which the best is kept.
    random_state : int or numpy.random.RandomState, optional
        The seed, as in scikit-learn.

    Attributes
    ----------
    classes_ : ndarray
        The classes that `fit` saw.
    cluster_centers_ : ndarray
        The centres, as clusters × columns.
    cluster_classes_ : ndarray
        The commonest class of each cluster.

    References
    ----------
    N. Vuokko and P. Kaski, "Testing the Significance of Patterns in Data with Cluster Structure",
    ICDM 2010, doi:10.1109/ICDM.2010.61.

    Examples
    --------
    >>> import nullstraw as ns
    >>> X, y = [[0.0], [0.2], [5.0], [5.1]], ["low", "low", "high", "high"]
    >>> ns.KMeansClassifier().fit(X, y).predict([[4.0]]).tolist()
    ['high']
    """

    def __init__(self, k: int | None = None, *, n_init: int = 3, random_state: Any = None) -> None:
        self.k = k
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: Any) -> Self:
        """Cluster the rows, and find each cluster's commonest class.

        Parameters
        ----------
        X : array-like or data frame
            The training data, as rows × columns.
        y : array-like
            The class of each row.

        Returns
        -------
        KMeansClassifier
            This classifier, fitted.
        """
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        values = as_table(X, min_rows=1).values
        self.classes_, codes = np.unique(y, return_inverse=True)
        k = len(self.classes_)
        if self.k is not None:
            check_cluster_count("k", k := check_count("k", self.k), values)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        n_init = check_count("n_init", self.n_init)
        labels, centres, _ = fit_kmeans(values, k, seed, Workers(), n_init=n_init)
        votes = np.zeros((k, len(self.classes_)), dtype=np.int64)
        np.add.at(votes, (labels, codes), 1)
        occupied = votes.any(axis=1)
        self.cluster_centers_ = centres[occupied]
        self.cluster_classes_ = self.classes_[votes[occupied].argmax(axis=1)]
        return self

    def predict(self, X: MatrixLike) -> Any:
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like or data frame
            Rows with the columns of the training data.

        Returns
        -------
        ndarray
            The commonest class of each row's nearest cluster.
        """
        check_is_fitted(self)
        distances = cdist(validate_data(self, X, reset=False), self.cluster_centers_, "sqeuclidean")
        return self.cluster_classes_[distances.argmin(axis=1)]
