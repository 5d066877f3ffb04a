//! Mini-batch k-means (Sculley, WWW 2010).

use std::convert::identity;

use rand::Rng;

use super::screen::Screen;
use super::{Fit, assign, best_of, seeding};
use crate::coarse::Space;
use crate::jackstraw::{Hybrid, Refit, Refitted};
use crate::parallel::{Cancelled, Context};
use crate::rng::{Stream, stream};
use crate::rows::{Rows, Totals};
use crate::subsets::{below, subset};

const BATCH_ROWS: usize = 1024;
const FIRST_STEPS: usize = 100;
/// A refit starts at the answer. scikit-learn's rule stops such a run after about this many steps.
const REFIT_STEPS: usize = 16;

/// Each centre becomes the running mean of the drawn rows that were nearest to it.
fn descend<'a>(
    n: usize,
    row: impl Fn(usize) -> &'a [f64],
    mut centres: Vec<f64>,
    n_steps: usize,
    stream: &mut Stream,
    context: &Context,
) -> Result<Vec<f64>, Cancelled> {
    let width = row(0).len();
    let space = Space::around(Rows::new(&centres, width));
    let mut totals = Totals::new(&space.origin, centres.len() / width);
    let mut batch = Vec::new();
    for _ in 0..n_steps {
        context.check()?;
        batch.clear();
        for _ in 0..BATCH_ROWS.min(n) {
            batch.extend_from_slice(row(below(stream.next_u32(), n)));
        }
        let rows = Rows::new(&batch, width);
        let screen = Screen::new(Rows::new(&centres, width), &space, context.level);
        let labels = screen.labels_of(rows, None, &space);
        totals.count_all(labels.len(), 1, context.level, |i| (labels[i], rows.row(i)));
        totals.write_means(&mut centres);
    }
    Ok(centres)
}

/// The best of `n_starts` runs from k-means++, which starts from a subsample.
pub fn fit(
    rows: Rows,
    k: usize,
    n_starts: usize,
    seed: u64,
    context: &Context,
) -> Result<Fit, Cancelled> {
    let n = rows.count();
    let n_trial = n.min((8 * BATCH_ROWS).max(10 * k));
    let trial = rows.gather(&subset(n, n_trial, &mut stream(seed, u64::MAX)));
    let trial = Rows::new(&trial, rows.width);
    let centres = best_of(n_starts, |start| {
        let mut stream = stream(seed, start);
        let seeds = trial.gather(&seeding::spread_out(trial, k, &mut stream, context)?);
        let centres = descend(n, |i| rows.row(i), seeds, FIRST_STEPS, &mut stream, context)?;
        let fit = Fit::around(trial, centres, identity, context)?;
        Ok((fit.cost, fit.centres))
    })?;
    Fit::around(rows, centres, identity, context)
}

pub struct WarmMiniBatch<'a> {
    pub rows: Rows<'a>,
    pub centres: Rows<'a>,
}

impl Refit for WarmMiniBatch<'_> {
    /// For each row, the synthetic row that replaces it.
    type Scratch = Vec<Option<u32>>;

    fn refit(
        &self,
        hybrid: Hybrid,
        replacements: &mut Self::Scratch,
        context: &Context,
    ) -> Result<Refitted, Cancelled> {
        let n = self.rows.count();
        replacements.resize(n, None);
        for (slot, &row) in hybrid.picked.iter().enumerate() {
            replacements[row] = Some(slot as u32);
        }
        let row = |index: usize| match replacements[index] {
            Some(slot) => hybrid.synthetic.row(slot as usize),
            None => self.rows.row(index),
        };
        let (start, mut stream) = (self.centres.values.to_vec(), stream(hybrid.seed, 0));
        let centres = descend(n, row, start, REFIT_STEPS, &mut stream, context)?;
        hybrid
            .picked
            .iter()
            .for_each(|&row| replacements[row] = None);
        let labels = assign(
            hybrid.synthetic,
            Rows::new(&centres, self.rows.width),
            None,
            context,
        )?;
        Ok(Refitted {
            labels,
            centres,
            own_centres: Vec::new(),
        })
    }
}
