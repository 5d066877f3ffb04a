//! Valleys between groups, and rows against their borders.

use nullstraw_core::groups::borders;
use nullstraw_core::groups::synthetic::Move;
use nullstraw_core::groups::{self, Core, neighbours, spread, valley};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::clustering::{Vector, as_rows};
use crate::workers::Workers;

/// The rows of a group, in ascending order.
type Members<'py> = PyReadonlyArray1<'py, u32>;

/// The flattened centres of clusters, none of them empty.
#[pyfunction]
fn robust_centres<'py>(
    values: PyReadonlyArray2<'py, f64>,
    members: Vec<Members>,
    workers: Workers,
) -> PyResult<Vector<'py, f64>> {
    let rows = as_rows(&values)?;
    let members: Vec<_> = (members.iter().map(Members::as_slice)).collect::<Result<_, _>>()?;
    let centres: Vec<f64> = workers.run(values.py(), |context| {
        let centre = |members| Core::new(rows, members, 1.0, context.level).centre;
        Ok(members.into_par_iter().flat_map_iter(centre).collect())
    })?;
    Ok(centres.into_pyarray(values.py()))
}

/// Which centres are next to which. It is quick to ask again once a few of them have moved.
#[pyclass(module = "nullstraw._core")]
struct Adjacency(neighbours::Graph);

#[pymethods]
impl Adjacency {
    #[new]
    fn new() -> Self {
        Self(Default::default())
    }

    /// The flattened pairs with no third centre between them. A centre of NaN is gone.
    fn pairs<'py>(
        &mut self,
        centres: PyReadonlyArray2<'py, f64>,
        workers: Workers,
    ) -> PyResult<Vector<'py, usize>> {
        let (rows, py) = (as_rows(&centres)?, centres.py());
        let pairs = workers.run(py, |context| Ok(self.0.pairs(rows, context.level)))?;
        Ok(pairs.into_flattened().into_pyarray(py))
    }
}

/// The flattened depths and profiles of the valleys between `pairs` of the `centres`.
#[pyfunction]
fn valleys<'py>(
    values: PyReadonlyArray2<'py, f64>,
    members: Vec<(Members, Members)>,
    centres: PyReadonlyArray2<f64>,
    pairs: Vec<[usize; 2]>,
    workers: Workers,
) -> PyResult<(Vector<'py, f64>, Vector<'py, i64>)> {
    let (rows, centres, py) = (as_rows(&values)?, as_rows(&centres)?, values.py());
    let sides = members
        .iter()
        .map(|(a, b)| Ok([a.as_slice()?, b.as_slice()?]));
    let sides: Vec<_> = sides.collect::<PyResult<_>>()?;
    let found: Vec<valley::Valley> = workers.run(py, |context| {
        let measure = |(sides, pair)| {
            context.check()?;
            Ok(valley::measure(rows, sides, centres, pair, context.level))
        };
        sides.into_par_iter().zip(pairs).map(measure).collect()
    })?;
    let depths = found.iter().flat_map(|valley| valley.depths);
    let profiles = found.iter().flat_map(|valley| valley.profile.concat());
    Ok((
        depths.collect::<Vec<_>>().into_pyarray(py),
        profiles.collect::<Vec<_>>().into_pyarray(py),
    ))
}

/// A z-score for each row's distance from the group in `labels`, whose rows `fitted` gives.
#[pyfunction]
fn remoteness<'py>(
    values: PyReadonlyArray2<'py, f64>,
    fitted: PyReadonlyArray1<u32>,
    labels: PyReadonlyArray1<u32>,
    k: usize,
    workers: Workers,
) -> PyResult<Vector<'py, f64>> {
    let (rows, labels) = (as_rows(&values)?, labels.as_slice()?);
    let fitted = fitted.as_slice()?;
    let scores = workers.run(values.py(), |context| {
        spread::remoteness(rows, fitted, labels, k, context)
    })?;
    Ok(scores.into_pyarray(values.py()))
}

type Verdicts<'py> = (
    Vector<'py, f64>,
    Vector<'py, f64>,
    Vector<'py, f64>,
    Vector<'py, u32>,
    Vector<'py, bool>,
);

/// The lines between groups. Each method takes the values that they were fitted to.
#[pyclass(frozen, module = "nullstraw._core")]
struct Lines(borders::Borders);

#[pymethods]
impl Lines {
    #[new]
    fn new(
        values: PyReadonlyArray2<f64>,
        labels: PyReadonlyArray1<u32>,
        k: usize,
        pairs: Vec<([usize; 2], bool)>,
        reach: f64,
        workers: Workers,
    ) -> PyResult<Self> {
        let (rows, labels) = (as_rows(&values)?, labels.as_slice()?);
        let fit = |context: &_| borders::Borders::fit(rows, labels, k, &pairs, reach, context);
        workers.run(values.py(), fit).map(Self)
    }

    fn steps<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        self.0.steps().into_pyarray(py)
    }

    /// Each row's distance, inclusion, confidence, rival, and whether it has crossed to the rival.
    fn judge<'py>(
        &self,
        values: PyReadonlyArray2<'py, f64>,
        extent: f64,
        workers: Workers,
    ) -> PyResult<Verdicts<'py>> {
        let (rows, py) = (as_rows(&values)?, values.py());
        let verdicts = workers.run(py, |context| self.0.judge(rows, extent, context))?;
        Ok((
            verdicts.distance.into_pyarray(py),
            verdicts.inclusion.into_pyarray(py),
            verdicts.confidence.into_pyarray(py),
            verdicts.rival.into_pyarray(py),
            verdicts.crossed.into_pyarray(py),
        ))
    }

    /// For each donor, a border and the steps that take the donor there.
    fn draw<'py>(
        &self,
        values: PyReadonlyArray2<'py, f64>,
        donors: PyReadonlyArray1<u32>,
        seed: u64,
        workers: Workers,
    ) -> PyResult<(Vector<'py, u32>, Vector<'py, f64>)> {
        let (rows, donors, py) = (as_rows(&values)?, donors.as_slice()?, values.py());
        let moves = workers.run(py, |context| self.0.draw(rows, donors, seed, context))?;
        Ok((moves.0.into_pyarray(py), moves.1.into_pyarray(py)))
    }

    /// The group and distance of each synthetic row. `refitted` may be empty.
    fn place_synthetic<'py>(
        &self,
        values: PyReadonlyArray2<'py, f64>,
        donors: PyReadonlyArray1<u32>,
        moves: (PyReadonlyArray1<u32>, PyReadonlyArray1<f64>),
        refitted: PyReadonlyArray1<u32>,
        workers: Workers,
    ) -> PyResult<(Vector<'py, u32>, Vector<'py, f64>)> {
        let (rows, donors, py) = (as_rows(&values)?, donors.as_slice()?, values.py());
        let (lines, amounts, refitted) = (
            moves.0.as_slice()?,
            moves.1.as_slice()?,
            refitted.as_slice()?,
        );
        let synthetic = |i: usize| {
            let group = refitted.get(i).copied().unwrap_or(borders::NONE);
            (
                donors[i] as usize,
                Move {
                    border: lines[i],
                    amount: amounts[i],
                },
                group,
            )
        };
        let placed = workers.run(py, |context| {
            self.0
                .place_synthetic(rows, donors.len(), synthetic, context)
        })?;
        Ok((placed.0.into_pyarray(py), placed.1.into_pyarray(py)))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("FOLDS", groups::FOLDS)?;
    module.add("VALLEY_LOOKS", valley::LOOKS.len())?;
    module.add("REACH", groups::REACH)?;
    module.add("CLOUD_TAIL", valley::TAIL)?;
    module.add("PROFILE_BINS", valley::PROFILE_BINS)?;
    module.add_class::<Adjacency>()?;
    module.add_class::<Lines>()?;
    module.add_function(wrap_pyfunction!(robust_centres, module)?)?;
    module.add_function(wrap_pyfunction!(valleys, module)?)?;
    module.add_function(wrap_pyfunction!(remoteness, module)?)
}
