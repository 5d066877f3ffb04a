//! The `nullstraw._core` module: arrays in, arrays out. Python checks the input first.

use pyo3::prelude::*;

mod clustering;
mod correlation;
mod groups;
mod jackstraw;
mod leiden;
mod margins;
mod mixture;
mod pca;
mod rank_sums;
mod shuffle;
mod workers;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    correlation::register(module)?;
    shuffle::register(module)?;
    leiden::register(module)?;
    margins::register(module)?;
    mixture::register(module)?;
    clustering::register(module)?;
    groups::register(module)?;
    jackstraw::register(module)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    pca::register(module)?;
    rank_sums::register(module)?;
    workers::register(module)?;
    Ok(())
}
