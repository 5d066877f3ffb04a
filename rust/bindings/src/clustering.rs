//! First fits, nearest centres and cluster means.

use nullstraw_core::kmeans::{self, lloyd, minibatch};
use nullstraw_core::medoids;
use nullstraw_core::rows::{self, Rows};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::workers::Workers;

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;
type Fitted<'py> = (Vector<'py, u32>, Vector<'py, f64>, f64, Vec<usize>);

/// The algorithms that have a kernel.
#[pyclass(frozen, from_py_object, module = "nullstraw._core")]
#[derive(Clone, Copy)]
pub enum Algorithm {
    Lloyd,
    MiniBatch,
    Medoids,
}

pub fn as_rows<'a>(matrix: &'a PyReadonlyArray2<f64>) -> PyResult<Rows<'a>> {
    // `as_slice` also accepts Fortran order, which would be read transposed.
    if !matrix.is_c_contiguous() || matrix.shape()[1] == 0 {
        return Err(PyValueError::new_err(
            "expected a C-ordered matrix with columns",
        ));
    }
    Ok(Rows::new(matrix.as_slice()?, matrix.shape()[1]))
}

/// Labels, flattened centres, cost and (for PAM) medoids.
#[pyfunction]
fn fit_clusters<'py>(
    py: Python<'py>,
    values: PyReadonlyArray2<f64>,
    algorithm: Algorithm,
    k: usize,
    n_starts: usize,
    seed: u64,
    workers: Workers,
) -> PyResult<Fitted<'py>> {
    let rows = as_rows(&values)?;
    let (medoids, fit) = workers.run(py, |context| match algorithm {
        Algorithm::Medoids => medoids::fit(rows, k, n_starts, seed, context),
        Algorithm::MiniBatch => Ok((
            Vec::new(),
            minibatch::fit(rows, k, n_starts, seed, context)?,
        )),
        Algorithm::Lloyd => Ok((Vec::new(), lloyd::fit(rows, k, n_starts, seed, context)?)),
    })?;
    Ok((
        fit.labels.into_pyarray(py),
        fit.centres.into_pyarray(py),
        fit.cost,
        medoids,
    ))
}

/// The medoid of each of `k` clusters. Rows with a label of `k` or more are left out.
#[pyfunction]
fn central_rows(
    values: PyReadonlyArray2<f64>,
    labels: PyReadonlyArray1<u32>,
    k: usize,
    seed: u64,
    workers: Workers,
) -> PyResult<Vec<usize>> {
    let (rows, labels) = (as_rows(&values)?, labels.as_slice()?);
    workers.run(values.py(), |context| {
        medoids::central_rows(rows, labels, k, seed, context)
    })
}

/// For each row, the nearest centre.
#[pyfunction]
fn nearest_centres<'py>(
    py: Python<'py>,
    values: PyReadonlyArray2<f64>,
    centres: PyReadonlyArray2<f64>,
    workers: Workers,
) -> PyResult<Vector<'py, u32>> {
    let (rows, centres) = (as_rows(&values)?, as_rows(&centres)?);
    let labels = workers.run(py, |context| kmeans::assign(rows, centres, None, context))?;
    Ok(labels.into_pyarray(py))
}

/// For each row, the nearest centre other than its own.
#[pyfunction]
fn rival_centres<'py>(
    py: Python<'py>,
    values: PyReadonlyArray2<f64>,
    labels: PyReadonlyArray1<u32>,
    centres: PyReadonlyArray2<f64>,
    workers: Workers,
) -> PyResult<Vector<'py, u32>> {
    let (rows, labels, centres) = (as_rows(&values)?, labels.as_slice()?, as_rows(&centres)?);
    let rivals = workers.run(py, |context| {
        kmeans::assign(rows, centres, Some(labels), context)
    })?;
    Ok(rivals.into_pyarray(py))
}

/// The squared distance from each row to the centre that its label names.
#[pyfunction]
fn squared_distances<'py>(
    py: Python<'py>,
    values: PyReadonlyArray2<f64>,
    labels: PyReadonlyArray1<u32>,
    centres: PyReadonlyArray2<f64>,
    workers: Workers,
) -> PyResult<Vector<'py, f64>> {
    let (rows, labels, centres) = (as_rows(&values)?, labels.as_slice()?, as_rows(&centres)?);
    let squares = workers.run(py, |context| {
        Ok(rows::to_centres(rows, labels, centres, context.level))
    })?;
    Ok(squares.into_pyarray(py))
}

/// The flattened means of `k` clusters. Rows with a label of `k` or more are left out.
/// `replaced` has ascending row numbers, and the rows that stand in for them.
#[pyfunction]
fn cluster_means<'py>(
    py: Python<'py>,
    values: PyReadonlyArray2<f64>,
    labels: PyReadonlyArray1<u32>,
    k: usize,
    replaced: Option<(PyReadonlyArray1<i64>, PyReadonlyArray2<f64>)>,
    workers: Workers,
) -> PyResult<Vector<'py, f64>> {
    let (rows, labels) = (as_rows(&values)?, labels.as_slice()?);
    let (picked, synthetic) = match &replaced {
        Some((picked, synthetic)) => (picked.as_slice()?, as_rows(synthetic)?),
        None => (&[][..], rows),
    };
    let row = |index: usize| match picked.binary_search(&(index as i64)) {
        Ok(slot) => synthetic.row(slot),
        Err(_) => rows.row(index),
    };
    let means = workers.run(py, |context| {
        Ok(rows::cluster_means(row, labels, k, context.level))
    })?;
    Ok(means.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Algorithm>()?;
    module.add_function(wrap_pyfunction!(fit_clusters, module)?)?;
    module.add_function(wrap_pyfunction!(central_rows, module)?)?;
    module.add_function(wrap_pyfunction!(nearest_centres, module)?)?;
    module.add_function(wrap_pyfunction!(rival_centres, module)?)?;
    module.add_function(wrap_pyfunction!(squared_distances, module)?)?;
    module.add_function(wrap_pyfunction!(cluster_means, module)?)
}
