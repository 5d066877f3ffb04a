//! Permuted columns, and what they do to principal components.

use nullstraw_core::pca::flips::{Flipped, Real};
use nullstraw_core::pca::sparse::{self, Compressed};
use nullstraw_core::pca::{permute, swap};
use numpy::{
    PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray1, PyReadwriteArray2,
    PyReadwriteArray3, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::workers::Workers;

/// The `indptr`, `indices` and `data` of a CSR matrix.
#[derive(FromPyObject)]
struct CompressedArrays<'py>(
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, i32>,
    PyReadonlyArray1<'py, f64>,
);

impl CompressedArrays<'_> {
    fn view(&self) -> PyResult<Compressed<'_>> {
        Ok(Compressed {
            starts: self.0.as_slice()?,
            positions: self.1.as_slice()?,
            values: self.2.as_slice()?,
        })
    }
}

#[pyfunction]
fn shuffle_lines(mut lines: PyReadwriteArray2<f64>, seed: u64, workers: Workers) -> PyResult<()> {
    let (py, length) = (lines.py(), lines.shape()[1]);
    let values = lines.as_slice_mut()?;
    workers.run(py, |context| {
        permute::shuffle_lines(values, length, seed, context)
    })
}

#[pyfunction]
fn scatter_lines(
    starts: PyReadonlyArray1<i64>,
    mut positions: PyReadwriteArray1<i32>,
    length: i32,
    seed: u64,
    workers: Workers,
) -> PyResult<()> {
    let (py, starts, positions) = (starts.py(), starts.as_slice()?, positions.as_slice_mut()?);
    workers.run(py, |context| {
        permute::scatter_lines(starts, positions, length, seed, context)
    })
}

#[pyfunction]
fn transpose_sparse(
    matrix: CompressedArrays,
    mut starts: PyReadwriteArray1<i64>,
    mut positions: PyReadwriteArray1<i32>,
    mut values: PyReadwriteArray1<f64>,
    workers: Workers,
) -> PyResult<()> {
    let (py, matrix) = (starts.py(), matrix.view()?);
    let out = (
        starts.as_slice_mut()?,
        positions.as_slice_mut()?,
        values.as_slice_mut()?,
    );
    workers.run(py, |context| sparse::transpose(matrix, out, context))
}

#[pyfunction]
fn add_lower_gram(
    matrix: CompressedArrays,
    transpose: CompressedArrays,
    mut out: PyReadwriteArray2<f64>,
    workers: Workers,
) -> PyResult<()> {
    let (py, matrix, transpose) = (out.py(), matrix.view()?, transpose.view()?);
    let out = out.as_slice_mut()?;
    workers.run(py, |context| {
        sparse::add_lower_gram(matrix, transpose, out, context)
    })
}

#[pyfunction]
fn swap_columns(
    eigenvalues: PyReadonlyArray1<f64>,
    removed: PyReadonlyArray2<f64>,
    added: PyReadonlyArray2<f64>,
    probes: PyReadonlyArray2<f64>,
    matching: (Vec<bool>, f64),
    mut out: PyReadwriteArray3<f64>,
    workers: Workers,
) -> PyResult<()> {
    let swaps = swap::Swaps {
        eigenvalues: eigenvalues.as_slice()?,
        removed: removed.as_array(),
        added: added.as_array(),
        probes: probes.as_array(),
        tested: &matching.0,
        floor: matching.1,
    };
    let (py, out) = (out.py(), out.as_array_mut());
    workers.run(py, |context| swap::swap_columns(&swaps, out, context))
}

#[pyfunction]
fn fit_entries(
    matrix: CompressedArrays,
    of_lines: PyReadonlyArray2<f64>,
    of_positions: PyReadonlyArray2<f64>,
    mut out: PyReadwriteArray1<f64>,
    workers: Workers,
) -> PyResult<()> {
    let (py, matrix, rank) = (out.py(), matrix.view()?, of_lines.shape()[1]);
    let factors = (of_lines.as_slice()?, of_positions.as_slice()?, rank);
    let out = out.as_slice_mut()?;
    workers.run(py, |context| {
        sparse::fit_entries(matrix, factors, out, context)
    })
}

#[derive(FromPyObject)]
enum Values<'py> {
    Single(PyReadonlyArray1<'py, f32>),
    Double(PyReadonlyArray1<'py, f64>),
}

/// The starts of the lines, and the positions of their entries unless the lines are whole.
type Layout<'py> = (
    PyReadonlyArray1<'py, i64>,
    Option<PyReadonlyArray1<'py, i32>>,
);

/// Each line of `signs` is a group of eight lanes, and has its own plane of `vectors` and `out`.
#[pyfunction]
fn flipped_product(
    layout: Layout,
    values: Values,
    signs: PyReadonlyArray2<u8>,
    combines: bool,
    vectors: PyReadonlyArray3<f64>,
    mut out: PyReadwriteArray3<f64>,
    workers: Workers,
) -> PyResult<()> {
    let (starts, positions) = layout;
    let groups = Groups {
        count: signs.shape()[0],
        starts: starts.as_slice()?,
        positions: positions.as_ref().map(|all| all.as_slice()).transpose()?,
        signs: signs.as_slice()?,
        vectors: vectors.as_slice()?,
        combines,
    };
    let (py, out) = (out.py(), out.as_slice_mut()?);
    match values {
        Values::Single(values) => groups.multiply(values.as_slice()?, out, py, &workers),
        Values::Double(values) => groups.multiply(values.as_slice()?, out, py, &workers),
    }
}

struct Groups<'a> {
    count: usize,
    starts: &'a [i64],
    positions: Option<&'a [i32]>,
    signs: &'a [u8],
    vectors: &'a [f64],
    combines: bool,
}

impl Groups<'_> {
    fn multiply<T: Real>(
        &self,
        values: &[T],
        out: &mut [f64],
        py: Python<'_>,
        workers: &Workers,
    ) -> PyResult<()> {
        let vectors = self.vectors.chunks(self.vectors.len() / self.count);
        let outs = out.chunks_mut(out.len() / self.count);
        let mut groups = self.signs.chunks(values.len()).zip(vectors).zip(outs);
        workers.run(py, |context| {
            groups.try_for_each(|((signs, vector), out)| {
                let matrix = Flipped::new(self.starts, self.positions, values, signs);
                let (vector, out) = (vector.as_chunks().0, out.as_chunks_mut().0);
                if self.combines {
                    matrix.combine(vector, out, context)
                } else {
                    matrix.project(vector, out, context)
                }
            })
        })
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(shuffle_lines, module)?)?;
    module.add_function(wrap_pyfunction!(scatter_lines, module)?)?;
    module.add_function(wrap_pyfunction!(transpose_sparse, module)?)?;
    module.add_function(wrap_pyfunction!(add_lower_gram, module)?)?;
    module.add_function(wrap_pyfunction!(fit_entries, module)?)?;
    module.add_function(wrap_pyfunction!(flipped_product, module)?)?;
    module.add_function(wrap_pyfunction!(swap_columns, module)?)
}
