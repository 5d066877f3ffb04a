//! Which rows are ranked together, and which of them each group's rank sum adds up.

use std::collections::BTreeMap;

/// The kind of a row that is left out.
pub const NO_KIND: u32 = u32::MAX;

/// Rows of one kind are interchangeable in every rank sum.
#[derive(Clone, Copy)]
pub struct Kind {
    pub stratum: usize,
    /// The group that these rows describe.
    pub described: usize,
    /// The group in which they are tested.
    pub tested: usize,
}

/// One group's kinds in a pool.
pub struct Side {
    pub group: usize,
    pub is_tested: bool,
    pub kinds: Vec<usize>,
}

/// Rows that are ranked together: a stratum, or two groups' rows in it.
pub struct Pool {
    pub kinds: Vec<usize>,
    pub sides: Vec<Side>,
}

pub struct Design<'a> {
    pub(super) kind_of_row: &'a [u32],
    pub(super) kinds: &'a [Kind],
    pub(super) n_groups: usize,
    pub(super) sizes: Vec<u32>,
    pub(super) pools: Vec<Pool>,
    pub(super) pools_of_kind: Vec<Vec<usize>>,
}

impl<'a> Design<'a> {
    /// Each group is compared with its rival, or with all other groups if there are no `rivals`.
    pub fn new(
        kind_of_row: &'a [u32],
        kinds: &'a [Kind],
        n_groups: usize,
        rivals: Option<&[usize]>,
    ) -> Self {
        let mut sizes = vec![0; kinds.len()];
        for &kind in kind_of_row.iter().filter(|&&kind| kind != NO_KIND) {
            sizes[kind as usize] += 1;
        }
        let pools = pools(kinds, rivals);
        let mut pools_of_kind = vec![Vec::new(); kinds.len()];
        for (index, pool) in pools.iter().enumerate() {
            for &kind in &pool.kinds {
                pools_of_kind[kind].push(index);
            }
        }
        Self {
            kind_of_row,
            kinds,
            n_groups,
            sizes,
            pools,
            pools_of_kind,
        }
    }
}

fn pools(kinds: &[Kind], rivals: Option<&[usize]>) -> Vec<Pool> {
    let mut strata = BTreeMap::<usize, Vec<usize>>::new();
    for (index, kind) in kinds.iter().enumerate() {
        strata.entry(kind.stratum).or_default().push(index);
    }
    // Comparisons among the same rows share one ranking.
    let mut pools = BTreeMap::<Vec<usize>, Vec<Side>>::new();
    for stratum in strata.values() {
        for is_tested in [false, true] {
            let mut groups = BTreeMap::<usize, Vec<usize>>::new();
            for &index in stratum {
                let Kind {
                    described, tested, ..
                } = kinds[index];
                let group = if is_tested { tested } else { described };
                groups.entry(group).or_default().push(index);
            }
            for (&group, own) in &groups {
                let mut pool = match rivals.map(|rivals| groups.get(&rivals[group])) {
                    None => stratum.clone(),
                    Some(Some(rival)) => [own.as_slice(), rival].concat(),
                    Some(None) => continue,
                };
                pool.sort_unstable();
                pool.dedup();
                pools.entry(pool).or_default().push(Side {
                    group,
                    is_tested,
                    kinds: own.clone(),
                });
            }
        }
    }
    let pools = pools.into_iter();
    pools.map(|(kinds, sides)| Pool { kinds, sides }).collect()
}
