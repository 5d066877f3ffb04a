//! A mixture in which columns are independent given the cluster, and may have any distribution.
//!
//! Each column keeps its own distribution, and a cluster tilts it by the exponential of a few smooth
//! functions of the value. That is a logistic regression of the cluster on each column, combined as
//! in naive Bayes. Unlike a Gaussian mixture, it spends no clusters on skew, heavy tails or counts.

pub mod borders;
mod copula;
mod factor;
mod fit;
pub mod given;
pub mod hidden;
mod terms;

use crate::rows::Rows;

/// The data, and perhaps a class from outside for each row, which counts as one more column.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub values: Rows<'a>,
    pub outcome: Option<&'a [u32]>,
}

impl Data<'_> {
    fn outcome_of(&self, rows: &[usize]) -> Option<Vec<u32>> {
        (self.outcome).map(|outcome| rows.iter().map(|&row| outcome[row]).collect())
    }
}

/// Each row's group, its rival, and the rival's chance.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub own: &'a [u32],
    pub rival: &'a [u32],
    pub doubt: &'a [f64],
}

impl Sides<'_> {
    fn n_groups(&self) -> usize {
        let last = self.own.iter().chain(self.rival).max();
        last.map_or(0, |&last| last as usize + 1)
    }
}

#[inline(always)]
fn add_scaled(sums: &mut [f64], scale: f64, values: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += scale * value;
    }
}

#[inline(always)]
fn product(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}
