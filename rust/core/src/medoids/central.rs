//! The medoids of clusters that were found elsewhere.

use rayon::prelude::*;

use super::pool::Targets;
use crate::coarse::Space;
use crate::groups::members_of;
use crate::parallel::{Cancelled, Context};
use crate::rng::stream;
use crate::rows::{Rows, cluster_means, squared_distance};
use crate::subsets::subset;

const CANDIDATES: usize = 1000;
const OTHERS: usize = 4000;

/// For each of `k` clusters, none empty: the member with the least distance to the others. In a
/// large cluster it is sought among the rows nearest to the mean, against a sample of the others.
pub fn central_rows(
    rows: Rows,
    labels: &[u32],
    k: usize,
    seed: u64,
    context: &Context,
) -> Result<Vec<usize>, Cancelled> {
    let means = cluster_means(|row| rows.row(row), labels, k, context.level);
    let central = |(members, mean): (Vec<u32>, &[f64])| {
        let mut candidates: Vec<usize> = members.iter().map(|&row| row as usize).collect();
        let mut others = subset(
            members.len(),
            members.len().min(OTHERS),
            &mut stream(seed, 0),
        );
        others
            .iter_mut()
            .for_each(|place| *place = candidates[*place]);
        // The bits of a squared distance rise with it.
        candidates.sort_by_cached_key(|&row| squared_distance(rows.row(row), mean).to_bits());
        candidates.truncate(CANDIDATES);
        candidates.sort_unstable();
        let (from, to) = (rows.gather(&candidates), rows.gather(&others));
        let (from, to) = (Rows::new(&from, rows.width), Rows::new(&to, rows.width));
        let mut costs = vec![0.0; candidates.len()];
        let targets = Targets::new(from, Space::around(to).scale);
        for line in targets.distances(to, context)?.chunks(costs.len()) {
            costs
                .iter_mut()
                .zip(line)
                .for_each(|(cost, &distance)| *cost += f64::from(distance));
        }
        let best = costs
            .iter()
            .zip(candidates)
            .min_by(|a, b| a.0.total_cmp(b.0));
        Ok(best.expect("no cluster is empty").1)
    };
    (members_of(labels, k)
        .into_par_iter()
        .zip(means.par_chunks(rows.width)))
    .map(central)
    .collect()
}
