//! Tallies of correlations.

use ndarray::Array2;
use nullstraw_core::correlation::{self, Pairs, Ranker, Tally};
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::shuffle::Shuffle;
use crate::workers::Workers;

/// Python's `Pairs`.
#[derive(FromPyObject)]
struct PairArrays<'py> {
    columns: PyReadonlyArray2<'py, i64>,
    observed: PyReadonlyArray1<'py, f64>,
    tolerance: f64,
    by_rank: bool,
}

impl PairArrays<'_> {
    fn view(&self) -> PyResult<Pairs<'_>> {
        Ok(Pairs {
            columns: self.columns.as_array(),
            observed: self.observed.as_slice()?,
            tolerance: self.tolerance,
        })
    }
}

fn to_array(py: Python<'_>, tally: Tally) -> Bound<'_, PyArray2<i64>> {
    Array2::from(tally).into_pyarray(py)
}

/// One line for each column of `values`: its values or ranks, with mean 0 and length 1.
#[pyfunction]
fn standard_columns<'py>(
    values: PyReadonlyArray2<'py, f64>,
    by_rank: bool,
    workers: Workers,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let view = values.as_array().reversed_axes();
    let columns = workers.run(values.py(), |context| {
        let mut columns = Array2::zeros(view.raw_dim());
        let mut ranker = by_rank.then(Ranker::default);
        for (mut line, column) in columns.outer_iter_mut().zip(view.outer_iter()) {
            context.check()?;
            line.assign(&column);
            let line = line.as_slice_mut().expect("a new array is contiguous");
            correlation::standardize(line, ranker.as_mut());
        }
        Ok(columns)
    })?;
    Ok(columns.into_pyarray(values.py()))
}

#[pyfunction]
fn tally_shuffles<'py>(
    shuffle: Shuffle,
    start: u64,
    stop: u64,
    pairs: PairArrays<'py>,
    workers: Workers,
) -> PyResult<Bound<'py, PyArray2<i64>>> {
    let (view, by_rank) = (pairs.view()?, pairs.by_rank);
    let tally = shuffle.run(&workers, |shuffler, context| {
        correlation::tally_shuffles(shuffler, start..stop, &view, by_rank, context)
    })?;
    Ok(to_array(pairs.columns.py(), tally))
}

#[pyfunction]
fn tally_samples<'py>(
    samples: PyReadonlyArray3<'py, f64>,
    pairs: PairArrays,
    workers: Workers,
) -> PyResult<Bound<'py, PyArray2<i64>>> {
    let (stack, view, by_rank) = (samples.as_array(), pairs.view()?, pairs.by_rank);
    let tally = workers.run(samples.py(), |context| {
        correlation::tally_samples(stack, &view, by_rank, context)
    })?;
    Ok(to_array(samples.py(), tally))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("CORRELATION_SUM_SCALE", correlation::SUM_SCALE)?;
    module.add_function(wrap_pyfunction!(standard_columns, module)?)?;
    module.add_function(wrap_pyfunction!(tally_shuffles, module)?)?;
    module.add_function(wrap_pyfunction!(tally_samples, module)?)
}
