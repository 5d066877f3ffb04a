"""Users' scikit-learn estimators."""

from typing import Any


def seeded_clone(estimator: Any, seed: int) -> Any:
    """An unfitted copy, in which every `random_state` that was left as None is `seed`."""
    from sklearn.base import clone

    copy = clone(estimator)
    unset = [
        name
        for name, value in copy.get_params().items()
        if value is None and name.split("__")[-1] == "random_state"
    ]
    return copy.set_params(**dict.fromkeys(unset, seed))


def steps_of(estimator: Any) -> list[Any]:
    """The steps of a pipeline, or else the estimator alone."""
    return [step for _, step in estimator.steps] if hasattr(estimator, "steps") else [estimator]


def is_fitted(estimator: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True
