//! The `nullstraw._core` module: arrays in, arrays out. Python checks the input first.

use pyo3::prelude::*;

mod correlation;
mod margins;
mod shuffle;
mod clustering;
mod jackstraw;
mod workers;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    correlation::register(module)?;
    shuffle::register(module)?;
    margins::register(module)?;
    clustering::register(module)?;
    jackstraw::register(module)?;
    workers::register(module)?;
    Ok(())
}
