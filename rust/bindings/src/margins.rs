//! The Margins chain and the ranks of its states.

use nullstraw_core::margins::{self, Leg};
use nullstraw_core::ranks;
use nullstraw_core::simd::Level;
use numpy::{PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray3};
use pyo3::prelude::*;

use crate::workers::Workers;

/// Python's `Leg`.
#[derive(FromPyObject)]
struct PyLeg {
    bins: u16,
    weight: f64,
    sweeps: u64,
    order_seed: u64,
    seed: u64,
    backward: bool,
    blur_seed: Option<u64>,
}

/// Fills `ends` with the chains from index `first` on. Returns their accepted steps and errors.
#[pyfunction]
fn walk_margins(
    py: Python<'_>,
    leg: PyLeg,
    start: PyReadonlyArray2<u16>,
    target: PyReadonlyArray2<u16>,
    first: u64,
    mut ends: PyReadwriteArray3<u16>,
    workers: Workers,
) -> PyResult<(u64, Vec<u64>)> {
    let leg = Leg {
        bins: leg.bins,
        weight: leg.weight,
        sweeps: leg.sweeps,
        order_seed: leg.order_seed,
        seed: leg.seed,
        backward: leg.backward,
        blur_seed: leg.blur_seed,
    };
    let (start, target, ends) = (start.as_array(), target.as_array(), ends.as_array_mut());
    let outcome = workers.run(py, |context| {
        margins::walk(&leg, start, target, first, ends, context)
    })?;
    Ok((outcome.accepted, outcome.errors))
}

#[pyfunction]
fn assign_by_rank(
    py: Python<'_>,
    levels: PyReadonlyArray3<u16>,
    ascending: PyReadonlyArray2<f64>,
    mut out: PyReadwriteArray3<f64>,
    workers: Workers,
) -> PyResult<()> {
    let (levels, ascending, out) = (levels.as_array(), ascending.as_array(), out.as_slice_mut()?);
    workers.run(py, |context| {
        ranks::assign_by_rank(levels, ascending, out, context)
    })
}

#[pyfunction]
fn assign_within_rows(
    py: Python<'_>,
    mut levels: PyReadwriteArray3<u16>,
    ascending: PyReadonlyArray2<u16>,
    workers: Workers,
) -> PyResult<()> {
    let (levels, ascending) = (levels.as_slice_mut()?, ascending.as_array());
    workers.run(py, |context| {
        ranks::assign_within_rows(levels, ascending, context)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("CHAIN_LANES", margins::most_chains(Level::new()))?;
    module.add("LEVELS_PER_BIN", margins::LEVELS_PER_BIN)?;
    module.add("MAX_BINS", margins::MAX_BINS)?;
    module.add_function(wrap_pyfunction!(walk_margins, module)?)?;
    module.add_function(wrap_pyfunction!(assign_within_rows, module)?)?;
    module.add_function(wrap_pyfunction!(assign_by_rank, module)?)
}
