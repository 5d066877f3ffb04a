"""Rows in no cluster count in the density, since leaving out doubtful rows would dig a valley."""

import numpy as np

from .. import _core
from .._engine.grouping import Groups
from .._engine.types import Floats
from .._engine.workers import Workers

#: An outlier's log distance from its group is this many robust SDs above the median.
REMOTE = 4.0


def with_guests(
    values: Floats, clusters: Groups, strata: Groups | None, workers: Workers
) -> Groups:
    """Each row in no cluster joins the nearest one, unless it would be an outlier there.

    A cluster too small for a spread takes no guests, and a batch with no clustered row sends none.
    """
    codes, hosts = clusters.codes, np.flatnonzero(clusters.sizes >= _core.FOLDS)
    is_guest = codes < 0
    if strata is not None and is_guest.any():
        is_guest &= np.isin(strata.codes, strata.codes[~is_guest])
    if not (len(hosts) and is_guest.any()):
        return clusters
    members = clusters.members
    cores = [members[host].astype(np.uint32) for host in hosts]
    centres = _core.robust_centres(values, cores, workers).reshape(len(hosts), -1)
    nearest = np.where(is_guest, hosts[_core.nearest_centres(values, centres, workers)], -1)
    scores = _core.remoteness(
        values, codes.astype(np.uint32), nearest.astype(np.uint32), len(members), workers
    )
    return Groups(np.where(is_guest & (scores <= REMOTE), nearest, codes), clusters.names)
