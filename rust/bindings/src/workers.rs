//! Runs a kernel with the GIL released, polling for Ctrl-C and reporting progress.

use nullstraw_core::parallel::{self, Cancelled, Context, Failure};
use nullstraw_core::simd::{self, Level};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

/// The threads of one call. A copy starts its own.
#[pyclass(frozen, module = "nullstraw._core")]
#[derive(Default)]
struct Pools(parallel::Pools);

#[pymethods]
impl Pools {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, Bound<'py, PyTuple>) {
        (py.get_type::<Self>(), PyTuple::empty(py))
    }
}

/// Python's `Workers`.
#[derive(FromPyObject)]
pub struct Workers {
    n_threads: usize,
    advance: Py<PyAny>,
    pools: Py<Pools>,
    simd: Option<String>,
}

impl Workers {
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        kernel: impl FnOnce(&Context) -> Result<T, Cancelled> + Send,
    ) -> PyResult<T> {
        let level = self.level()?;
        let watch = |count| {
            Python::attach(|py| {
                py.check_signals()?;
                self.advance.call1(py, (count,)).map(drop)
            })
        };
        py.detach(|| self.pools.get().0.run(self.n_threads, level, kernel, watch))
            .map_err(|failure| match failure {
                Failure::Stopped(error) => error,
                Failure::Broken(message) => PyRuntimeError::new_err(message),
            })
    }

    fn level(&self) -> PyResult<Level> {
        let Some(wanted) = &self.simd else {
            return Ok(Level::new());
        };
        let found = simd::levels().into_iter().find(|(name, _)| name == wanted);
        found.map(|(_, level)| level).ok_or_else(|| {
            let known = simd_levels().join(", ");
            PyValueError::new_err(format!(
                "NULLSTRAW_SIMD is {wanted:?}; this CPU has {known}"
            ))
        })
    }
}

/// The vector instruction sets that this CPU can run, widest first.
#[pyfunction]
fn simd_levels() -> Vec<&'static str> {
    simd::levels().into_iter().map(|(name, _)| name).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Pools>()?;
    module.add_function(wrap_pyfunction!(simd_levels, module)?)
}
