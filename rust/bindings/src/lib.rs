//! The `nullstraw._core` module: arrays in, arrays out. Python checks the input first.

use pyo3::prelude::*;

mod workers;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    workers::register(module)?;
    Ok(())
}
