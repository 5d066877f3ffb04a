"""The experiment behind Tables I and II."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import nullstraw as ns


def tuned_svm(X: np.ndarray, y: np.ndarray) -> SVC:
    """A Gaussian-kernel SVM, tuned once by five-fold cross-validation on 1,500 rows."""
    rows = np.random.default_rng(0).choice(len(X), 1500, replace=False)
    grid = {"C": [1, 10], "gamma": np.array([0.5, 1, 2, 4]) / X.var(axis=0).sum()}
    best = GridSearchCV(SVC(), grid, cv=5, refit=False).fit(X[rows], y[rows]).best_params_
    print(f"SVM: C = {best['C']}, gamma = {best['gamma']:.3g}")
    return SVC(**best)


def accuracies(X, y, classifiers: dict, nulls: dict, n_resamples: int = 10) -> pd.DataFrame:
    """Percent correct on the data and, on average, on each null model's samples."""
    table = pd.DataFrame(index=["data", *nulls], columns=list(classifiers), dtype=float)
    for column, classifier in classifiers.items():
        for row, null in nulls.items():
            result = ns.classification_test(X, y, classifier, null, n_resamples=n_resamples, rng=0)
            table.loc["data", column] = 100 * result.statistic
            table.loc[row, column] = 100 * result.null_distribution.mean()
    return table
