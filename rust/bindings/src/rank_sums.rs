//! Rank sums of dense and sparse matrices, in the types in which users hold them.

use nullstraw_core::rank_sums::{self, Compressed, Design, FIELDS, Index, Kind, Matrix, Number};
use numpy::{
    Element, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray3, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::workers::Workers;

/// Python's `Design`.
#[derive(FromPyObject)]
struct DesignArrays<'py> {
    kind_of_row: PyReadonlyArray1<'py, u32>,
    kinds: Vec<[usize; 3]>,
    rivals: Option<Vec<usize>>,
}

#[derive(FromPyObject)]
enum Positions<'py> {
    Narrow(PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>),
}

#[derive(FromPyObject)]
enum Layout<'py, T: Element> {
    Dense(PyReadonlyArray2<'py, T>),
    /// The `data`, `indices` and `indptr` of a sparse matrix, and whether it is CSR.
    Sparse(
        PyReadonlyArray1<'py, T>,
        Positions<'py>,
        PyReadonlyArray1<'py, i64>,
        bool,
    ),
}

#[derive(FromPyObject)]
enum AnyMatrix<'py> {
    F64(Layout<'py, f64>),
    F32(Layout<'py, f32>),
    I64(Layout<'py, i64>),
    I32(Layout<'py, i32>),
}

impl<T: Element + Number> Layout<'_, T> {
    fn view(&self) -> PyResult<Box<dyn Matrix + '_>> {
        fn compressed<'a, T: Number, I: Index>(
            values: &'a [T],
            positions: &'a [I],
            starts: &'a [i64],
            by_rows: bool,
        ) -> Box<dyn Matrix + 'a> {
            Box::new(Compressed {
                starts,
                positions,
                values,
                by_rows,
            })
        }
        Ok(match self {
            Self::Dense(values) => Box::new(values.as_array()),
            Self::Sparse(values, positions, starts, by_rows) => {
                let (values, starts) = (values.as_slice()?, starts.as_slice()?);
                match positions {
                    Positions::Narrow(at) => compressed(values, at.as_slice()?, starts, *by_rows),
                    Positions::Wide(at) => compressed(values, at.as_slice()?, starts, *by_rows),
                }
            }
        })
    }
}

/// Fills `out`, which is columns × groups × fields.
#[pyfunction]
fn sum_ranks(
    matrix: AnyMatrix,
    design: DesignArrays,
    mut out: PyReadwriteArray3<f64>,
    workers: Workers,
) -> PyResult<()> {
    let matrix = match &matrix {
        AnyMatrix::F64(layout) => layout.view(),
        AnyMatrix::F32(layout) => layout.view(),
        AnyMatrix::I64(layout) => layout.view(),
        AnyMatrix::I32(layout) => layout.view(),
    }?;
    let kind = |&[stratum, described, tested]: &[usize; 3]| Kind {
        stratum,
        described,
        tested,
    };
    let kinds: Vec<_> = design.kinds.iter().map(kind).collect();
    let (kind_of_row, rivals) = (design.kind_of_row.as_slice()?, design.rivals.as_deref());
    let (py, n_groups) = (out.py(), out.shape()[1]);
    let (records, _) = out.as_slice_mut()?.as_chunks_mut::<FIELDS>();
    workers.run(py, |context| {
        let design = Design::new(kind_of_row, &kinds, n_groups, rivals);
        matrix.rank_sums(&design, records, context)
    })
}

#[pyfunction]
fn has_distinct_positions(
    starts: PyReadonlyArray1<i64>,
    positions: Positions,
    length: usize,
    workers: Workers,
) -> PyResult<bool> {
    use rank_sums::has_distinct_positions as check;
    let (py, starts) = (starts.py(), starts.as_slice()?);
    match &positions {
        Positions::Narrow(at) => {
            let at = at.as_slice()?;
            workers.run(py, |_| Ok(check(starts, at, length)))
        }
        Positions::Wide(at) => {
            let at = at.as_slice()?;
            workers.run(py, |_| Ok(check(starts, at, length)))
        }
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sum_ranks, module)?)?;
    module.add_function(wrap_pyfunction!(has_distinct_positions, module)?)
}
