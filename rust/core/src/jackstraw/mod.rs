//! The jackstraw for cluster membership (Chung, Bioinformatics 2020): replace some rows by
//! synthetic ones, cluster again, and record how well those fit their new centres.

pub mod statistic;
pub mod synthetic;

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use crate::parallel::{Cancelled, Context};
use crate::rows::Rows;
use statistic::Frame;
use synthetic::{Plan, Resample};

/// Past this many bytes of buffers, threads share a few refits instead of taking one each.
const BUFFER_BYTES: usize = 1 << 27;

/// The data with the `picked` rows (ascending) replaced by the `synthetic` ones.
#[derive(Clone, Copy)]
pub struct Hybrid<'a> {
    pub picked: &'a [usize],
    pub synthetic: Rows<'a>,
    /// For refits that are random themselves.
    pub seed: u64,
}

pub struct Refitted {
    /// The cluster of each synthetic row.
    pub labels: Vec<u32>,
    pub centres: Vec<f64>,
    /// Synthetic rows that are their own centre, each with the mean of its cluster's other rows.
    pub own_centres: Vec<(usize, Option<Vec<f64>>)>,
}

pub trait Refit: Sync {
    type Scratch: Default;

    fn refit(
        &self,
        hybrid: Hybrid,
        scratch: &mut Self::Scratch,
        context: &Context,
    ) -> Result<Refitted, Cancelled>;
}

/// For each resample in turn: its synthetic rows' statistics and clusters, the rows that
/// they replaced, and its centres.
pub struct NullValues {
    pub statistics: Vec<f64>,
    pub labels: Vec<u32>,
    pub rows: Vec<u32>,
    pub centres: Vec<f64>,
}

pub struct Jackstraw<'a> {
    pub plan: Plan<'a>,
    /// With none, no statistics are computed.
    pub frame: Option<&'a Frame>,
    pub keeps_rows: bool,
    /// How many centres to record for each resample: all of them, or none and no clusters either.
    pub kept_centres: usize,
}

impl Jackstraw<'_> {
    pub fn run<R: Refit>(
        &self,
        refit: &R,
        indices: Range<u64>,
        context: &Context,
    ) -> Result<NullValues, Cancelled> {
        let (s, width) = (self.plan.n_synthetic, self.plan.rows.width);
        let (count, kept) = (indices.clone().count(), self.kept_centres * width);
        let mut null = NullValues {
            statistics: vec![0.0; count * s],
            labels: vec![0; count * s],
            rows: vec![0; count * s],
            centres: vec![0.0; count * kept],
        };
        let mut kept_centres = null.centres.chunks_exact_mut(kept.max(1));
        let queue = (indices.zip(null.statistics.chunks_exact_mut(s)))
            .zip(
                null.labels
                    .chunks_exact_mut(s)
                    .zip(null.rows.chunks_exact_mut(s)),
            )
            .map(|slots| (slots, kept_centres.next()));
        let queue = Mutex::new(queue);
        let take = || queue.lock().ok()?.next();

        let bytes_each = 10 * s * width + 17 * self.plan.rows.count();
        let threads = rayon::current_num_threads();
        let at_once = (BUFFER_BYTES / bytes_each).clamp(threads.div_ceil(8), threads);
        (0..at_once)
            .into_par_iter()
            .with_max_len(1)
            .try_for_each(|_| {
                let (mut resample, mut scratch) = (Resample::default(), R::Scratch::default());
                while let Some((((index, statistics), (labels, rows)), centres)) = take() {
                    self.plan.draw(index, &mut resample);
                    let hybrid = resample.hybrid();
                    let refitted = refit.refit(hybrid, &mut scratch, context)?;
                    // Zeros that are never written take no memory.
                    if self.keeps_rows {
                        rows.iter_mut()
                            .zip(hybrid.picked)
                            .for_each(|(out, &row)| *out = row as u32);
                    }
                    if let Some(frame) = self.frame {
                        score(frame, hybrid.synthetic, &refitted, statistics, context)?;
                    }
                    if let Some(centres) = centres {
                        labels.copy_from_slice(&refitted.labels);
                        centres.copy_from_slice(&refitted.centres);
                    }
                    context.advance(1);
                }
                Ok(())
            })?;
        Ok(null)
    }
}

fn score(
    frame: &Frame,
    rows: Rows,
    refitted: &Refitted,
    out: &mut [f64],
    context: &Context,
) -> Result<(), Cancelled> {
    let centres = Rows::new(&refitted.centres, rows.width);
    frame.write_statistics(rows, &refitted.labels, centres, out, context)?;
    for (slot, others) in &refitted.own_centres {
        out[*slot] = 0.0;
        if let Some(mean) = others {
            let (row, mean) = (
                Rows::new(rows.row(*slot), rows.width),
                Rows::new(mean, rows.width),
            );
            frame.write_statistics(row, &[0], mean, &mut out[*slot..=*slot], context)?;
        }
    }
    Ok(())
}
