import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import nullstraw as ns
from testbed.scenarios import clouds


def batched(counts, shift, seed=0):
    """`counts[kind][batch]` rows. Kinds lie 9 SD apart, and batches about `shift`."""
    rng, counts = np.random.default_rng(seed), np.array(counts)
    X, kinds = clouds(rng, counts.sum(axis=1), 12, 9)
    batches = np.concatenate([np.repeat(np.arange(len(row)), row) for row in counts])
    shifts = rng.normal(size=(counts.shape[1], 12)) * shift / np.sqrt(24)
    return X + shifts[batches], kinds, np.array(list("abcd"))[batches]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shift", [3, 8, 30])
@pytest.mark.parametrize(
    "counts", [[[300, 300]], [[200] * 3] * 3, [[400, 60], [60, 400], [150, 150]]]
)
def test_a_batch_effect_is_no_split(counts, shift, seed):
    X, kinds, batches = batched(counts, shift, seed)
    result = ns.split_test(X, 2 * np.size(counts), strata=batches, rng=0)
    assert result.n_groups == len(counts)
    assert adjusted_rand_score(kinds, result.merged_labels()) > 0.95
    assert result.in_one_stratum() == {}


def test_without_strata_it_is_one():
    assert ns.split_test(batched([[300, 300]], 8)[0], 4, rng=0).n_groups == 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shift", [0, 8, 30])
def test_a_kind_in_one_batch_only_is_kept_apart_and_named(shift, seed):
    X, kinds, batches = batched([[200, 200], [200, 200], [1, 150]], shift, seed)
    result = ns.split_test(X, 10, strata=batches, rng=0)
    groups = result.merged_labels()
    assert adjusted_rand_score(kinds, groups) > 0.95
    assert result.in_one_stratum() == {groups[-1]: "b"}
    assert f"Seen only in batch b: group {groups[-1]}." in result.summary()


def test_a_few_strays_do_not_make_two_batches_share_a_kind():
    X, _, batches = batched([[500, 500]], 12)
    labels = batches.copy()
    labels[:10], labels[-10:] = "b", "a"
    assert ns.split_test(X, labels, strata=batches).n_groups == 1
