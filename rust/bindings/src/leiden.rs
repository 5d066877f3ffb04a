//! Neighbour lists, their graph and its communities.

use nullstraw_core::leiden::graph::Graph;
use nullstraw_core::leiden::{communities, neighbours};
use numpy::{
    IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::clustering::{Vector, as_rows};
use crate::workers::Workers;

/// Fills the empty lists, and brings the new rows into the others.
#[pyfunction]
fn complete_neighbours(
    values: PyReadonlyArray2<f64>,
    is_new: PyReadonlyArray1<bool>,
    mut squared_distances: PyReadwriteArray2<f64>,
    mut rows: PyReadwriteArray2<u32>,
    workers: Workers,
) -> PyResult<()> {
    let (table, is_new) = (as_rows(&values)?, is_new.as_slice()?);
    let lists = neighbours::Lists {
        count: rows.shape()[1],
        squared_distances: squared_distances.as_slice_mut()?,
        rows: rows.as_slice_mut()?,
    };
    workers.run(values.py(), |context| {
        neighbours::complete(table, is_new, lists, context)
    })
}

/// The graph of these neighbour lists, as the `data`, `indices` and `indptr` of a CSR matrix.
#[pyfunction]
fn neighbour_graph<'py>(
    distances: PyReadonlyArray2<'py, f64>,
    rows: PyReadonlyArray2<u32>,
    workers: Workers,
) -> PyResult<(Vector<'py, f32>, Vector<'py, u32>, Vector<'py, usize>)> {
    let (py, distances, rows) = (distances.py(), as_rows(&distances)?, rows.as_slice()?);
    let graph = workers.run(py, |context| Graph::new(distances, rows, context))?;
    let (weights, ends): (Vec<_>, Vec<_>) = graph.edges.iter().map(|e| (e.weight, e.to)).unzip();
    Ok((
        weights.into_pyarray(py),
        ends.into_pyarray(py),
        graph.starts.into_pyarray(py),
    ))
}

/// Each row's community in `neighbour_graph`.
#[pyfunction]
fn leiden_communities<'py>(
    distances: PyReadonlyArray2<'py, f64>,
    rows: PyReadonlyArray2<u32>,
    resolution: f64,
    n_iterations: usize,
    seed: u64,
    workers: Workers,
) -> PyResult<Vector<'py, u32>> {
    let (py, distances, rows) = (distances.py(), as_rows(&distances)?, rows.as_slice()?);
    let labels = workers.run(py, |context| {
        let graph = Graph::new(distances, rows, context)?;
        communities::find(&graph, resolution, n_iterations, seed, context)
    })?;
    Ok(labels.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(complete_neighbours, module)?)?;
    module.add_function(wrap_pyfunction!(neighbour_graph, module)?)?;
    module.add_function(wrap_pyfunction!(leiden_communities, module)?)
}
