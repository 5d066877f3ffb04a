//! Shuffled samples.

use ndarray::ArrayViewMut3;
use nullstraw_core::parallel::{Cancelled, Context};
use nullstraw_core::shuffle::{Grouping, Scheme, Shuffler};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray3};
use pyo3::prelude::*;

use crate::workers::Workers;

/// Python's `Shuffle`.
#[derive(FromPyObject)]
pub struct Shuffle<'py> {
    columns: PyReadonlyArray2<'py, f64>,
    axis: Option<u8>,
    first: PyReadonlyArray1<'py, u32>,
    others: PyReadonlyArray2<'py, u32>,
    thresholds: PyReadonlyArray2<'py, u32>,
    seed: u64,
}

impl Shuffle<'_> {
    /// Runs `kernel` on a shuffler of this matrix.
    pub fn run<T: Send>(
        &self,
        workers: &Workers,
        kernel: impl FnOnce(&mut Shuffler, &Context) -> Result<T, Cancelled> + Send,
    ) -> PyResult<T> {
        let scheme = match self.axis {
            Some(0) => Scheme::Groups(Grouping {
                first: self.first.as_slice()?,
                others: self.others.as_array(),
                thresholds: self.thresholds.as_array(),
            }),
            Some(_) => Scheme::Rows,
            None => Scheme::Cells,
        };
        let (columns, seed) = (self.columns.as_array(), self.seed);
        workers.run(self.columns.py(), |context| {
            kernel(&mut Shuffler::new(columns, scheme, seed), context)
        })
    }
}

/// Fills `out` with the samples from index `start` on.
#[pyfunction]
fn shuffle_into(
    shuffle: Shuffle,
    start: u64,
    mut out: PyReadwriteArray3<f64>,
    workers: Workers,
) -> PyResult<()> {
    let mut out: ArrayViewMut3<f64> = out.as_array_mut();
    shuffle.run(&workers, |shuffler, context| {
        let mut samples = (start..).zip(out.outer_iter_mut());
        samples.try_for_each(|(index, sample)| shuffler.write(index, sample, context))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(shuffle_into, module)?)
}
