//! The `nullstraw._core` module: arrays in, arrays out. Python checks the input first.

use pyo3::prelude::*;

mod correlation;
mod margins;
mod shuffle;
mod workers;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    correlation::register(module)?;
    shuffle::register(module)?;
    margins::register(module)?;
    workers::register(module)?;
    Ok(())
}
