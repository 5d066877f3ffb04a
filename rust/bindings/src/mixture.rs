//! Mixtures in which columns are independent given the cluster.

use nullstraw_core::mixture::{Data, Sides, borders, given, hidden};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::clustering::{Vector, as_rows};
use crate::workers::Workers;

fn as_data<'a>(
    values: &'a PyReadonlyArray2<f64>,
    outcome: Option<&'a PyReadonlyArray1<u32>>,
) -> PyResult<Data<'a>> {
    Ok(Data {
        values: as_rows(values)?,
        outcome: outcome.map(|outcome| outcome.as_slice()).transpose()?,
    })
}

/// Refits the borders of groups, and divides the groups into their hidden classes. Gives a row, a
/// class and a chance for each class that a row may be in.
#[pyfunction]
fn classes_of_groups<'py>(
    values: PyReadonlyArray2<'py, f64>,
    own: PyReadonlyArray1<u32>,
    rival: PyReadonlyArray1<u32>,
    doubt: PyReadonlyArray1<f64>,
    outcome: Option<PyReadonlyArray1<u32>>,
    workers: Workers,
) -> PyResult<(Vector<'py, i64>, Vector<'py, i64>, Vector<'py, f64>)> {
    let (py, data) = (values.py(), as_data(&values, outcome.as_ref())?);
    let sides = Sides {
        own: own.as_slice()?,
        rival: rival.as_slice()?,
        doubt: doubt.as_slice()?,
    };
    let found = workers.run(py, |context| {
        let doubt = &borders::refit(data, sides, context)?;
        hidden::classes(data, Sides { doubt, ..sides }, context)
    })?;
    let (rows, classes, chances): (Vec<_>, Vec<_>, Vec<_>) = (found.iter().zip(0..))
        .flat_map(|(members, class)| {
            members
                .iter()
                .map(move |&(row, chance)| (row as i64, class, chance))
        })
        .collect();
    Ok((
        rows.into_pyarray(py),
        classes.into_pyarray(py),
        chances.into_pyarray(py),
    ))
}

/// The rows' chances in at most `k` clusters, cluster after cluster.
#[pyfunction]
fn fit_classes<'py>(
    values: PyReadonlyArray2<'py, f64>,
    k: usize,
    groups: PyReadonlyArray2<f64>,
    outcome: Option<PyReadonlyArray1<u32>>,
    seed: u64,
    workers: Workers,
) -> PyResult<Vector<'py, f64>> {
    let (py, data) = (values.py(), as_data(&values, outcome.as_ref())?);
    let groups = as_rows(&groups)?.iter().map(<[f64]>::to_vec).collect();
    let chances = workers.run(py, |context| given::fit(data, k, groups, seed, context))?;
    Ok(chances.concat().into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(classes_of_groups, module)?)?;
    module.add_function(wrap_pyfunction!(fit_classes, module)?)
}
