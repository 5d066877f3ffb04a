//! Synthetic rows, F statistics and whole runs of refits.

use nullstraw_core::jackstraw::statistic::Frame;
use nullstraw_core::jackstraw::synthetic::{Plan, Resample, Source};
use nullstraw_core::jackstraw::{Jackstraw, Refit};
use nullstraw_core::kmeans::lloyd::WarmLloyd;
use nullstraw_core::kmeans::minibatch::WarmMiniBatch;
use nullstraw_core::medoids::{Pool, WarmMedoids};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::clustering::{Algorithm, Vector, as_rows};
use crate::workers::Workers;

/// With fewer rows, one pilot's luck would show in every refit, and refits are cheap anyway.
const PILOT_ROWS: usize = 2000;

/// Python's `Frame`.
#[derive(FromPyObject)]
struct PyFrame<'py> {
    nuisance: PyReadonlyArray2<'py, f64>,
    degrees_of_freedom: f64,
}

impl PyFrame<'_> {
    fn frame(&self) -> Frame {
        Frame {
            nuisance: self.nuisance.as_array().iter().copied().collect(),
            degrees_of_freedom: self.degrees_of_freedom,
        }
    }
}

/// Python's `Moves`.
#[derive(FromPyObject)]
struct PyMoves<'py> {
    steps: PyReadonlyArray2<'py, f64>,
    borders: PyReadonlyArray1<'py, u32>,
    amounts: PyReadonlyArray1<'py, f64>,
}

/// Python's `Plan`.
#[derive(FromPyObject)]
struct PyPlan<'py> {
    values: PyReadonlyArray2<'py, f64>,
    n_synthetic: usize,
    seed: u64,
    keeps_clusters: bool,
    keeps_rows: bool,
    frame: Option<PyFrame<'py>>,
    centred: bool,
    moves: Option<PyMoves<'py>>,
}

impl PyPlan<'_> {
    fn plan(&self) -> PyResult<Plan<'_>> {
        let source = match &self.moves {
            None => Source::OwnValues {
                centred: self.centred,
            },
            Some(moves) => Source::Moves {
                steps: as_rows(&moves.steps)?,
                borders: moves.borders.as_slice()?,
                amounts: moves.amounts.as_slice()?,
            },
        };
        let (n_synthetic, seed) = (self.n_synthetic, self.seed);
        Ok(Plan {
            rows: as_rows(&self.values)?,
            source,
            n_synthetic,
            seed,
        })
    }
}

/// Python's `Clusterer`.
#[derive(FromPyObject)]
struct PyClusterer {
    kernel: Algorithm,
}

/// Python's `KernelRefits`.
#[derive(FromPyObject)]
struct PyRefit<'py> {
    clusterer: PyClusterer,
    centres: PyReadonlyArray2<'py, f64>,
    medoids: Vec<usize>,
    distances: Option<PyReadonlyArray1<'py, f32>>,
}

/// The rows that resample `index` replaces, and the flattened rows that replace them.
#[pyfunction]
fn synthetic_rows<'py>(
    py: Python<'py>,
    plan: PyPlan,
    index: u64,
    workers: Workers,
) -> PyResult<(Vector<'py, usize>, Vector<'py, f64>)> {
    let (plan, mut resample) = (plan.plan()?, Resample::default());
    workers.run(py, |context| {
        plan.draw(index, &mut resample);
        context.check()
    })?;
    Ok((
        resample.picked.into_pyarray(py),
        resample.values.into_pyarray(py),
    ))
}

/// The signed F of each row against its centre.
#[pyfunction]
fn f_statistics<'py>(
    values: PyReadonlyArray2<'py, f64>,
    labels: PyReadonlyArray1<u32>,
    centres: PyReadonlyArray2<f64>,
    frame: PyFrame,
    workers: Workers,
) -> PyResult<Vector<'py, f64>> {
    let (rows, labels, centres) = (as_rows(&values)?, labels.as_slice()?, as_rows(&centres)?);
    let (frame, mut out) = (frame.frame(), vec![0.0; rows.count()]);
    workers.run(values.py(), |context| {
        frame.write_statistics(rows, labels, centres, &mut out, context)
    })?;
    Ok(out.into_pyarray(values.py()))
}

/// What all batches of refits share: the flattened centres to start from, and PAM's distances.
#[pyfunction]
fn prepare_refits<'py>(
    py: Python<'py>,
    plan: PyPlan,
    refit: PyRefit,
    workers: Workers,
) -> PyResult<(Vector<'py, f64>, Option<Vector<'py, f32>>)> {
    let (plan, centres) = (plan.plan()?, as_rows(&refit.centres)?.values.to_vec());
    let (algorithm, medoids) = (refit.clusterer.kernel, &refit.medoids);
    let (centres, distances) = workers.run(py, |context| match algorithm {
        Algorithm::Medoids => {
            let pool = Pool::new(plan.rows, medoids, plan.seed, None, context)?;
            Ok((centres, Some(pool.distances.into_owned())))
        }
        // All resamples pull the centres nearly the same way. Refits that start where a pilot
        // ended have few steps to take, and tight bounds.
        Algorithm::Lloyd if plan.rows.count() >= PILOT_ROWS => {
            let mut pilot = Resample::default();
            plan.draw(u64::MAX, &mut pilot);
            let lloyd = WarmLloyd::new(plan.rows, centres, context)?;
            let refitted = lloyd.refit(pilot.hybrid(), &mut Default::default(), context)?;
            Ok((refitted.centres, None))
        }
        Algorithm::Lloyd | Algorithm::MiniBatch => Ok((centres, None)),
    })?;
    Ok((
        centres.into_pyarray(py),
        distances.map(|all| all.into_pyarray(py)),
    ))
}

type Null<'py> = (
    Vector<'py, f64>,
    Vector<'py, u32>,
    Vector<'py, u32>,
    Vector<'py, f64>,
);

/// Statistics, clusters, replaced rows and centres of resamples `start..stop`, flattened.
#[pyfunction]
fn jackstraw_null<'py>(
    py: Python<'py>,
    plan: PyPlan,
    refit: PyRefit,
    start: u64,
    stop: u64,
    workers: Workers,
) -> PyResult<Null<'py>> {
    let (centres, algorithm, medoids) = (
        as_rows(&refit.centres)?,
        refit.clusterer.kernel,
        &refit.medoids,
    );
    let frame = plan.frame.as_ref().map(PyFrame::frame);
    let jackstraw = Jackstraw {
        plan: plan.plan()?,
        frame: frame.as_ref(),
        keeps_rows: plan.keeps_rows,
        kept_centres: if plan.keeps_clusters {
            centres.count()
        } else {
            0
        },
    };
    let distances = refit
        .distances
        .as_ref()
        .map(|known| known.as_slice())
        .transpose()?;
    let (rows, indices) = (jackstraw.plan.rows, start..stop);
    let null = workers.run(py, |context| match algorithm {
        Algorithm::Medoids => {
            let pool = Pool::new(rows, medoids, jackstraw.plan.seed, distances, context)?;
            jackstraw.run(&WarmMedoids::new(&pool, medoids, context), indices, context)
        }
        Algorithm::MiniBatch => jackstraw.run(&WarmMiniBatch { rows, centres }, indices, context),
        Algorithm::Lloyd => {
            let refit = WarmLloyd::new(rows, centres.values.to_vec(), context)?;
            jackstraw.run(&refit, indices, context)
        }
    })?;
    Ok((
        null.statistics.into_pyarray(py),
        null.labels.into_pyarray(py),
        null.rows.into_pyarray(py),
        null.centres.into_pyarray(py),
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(synthetic_rows, module)?)?;
    module.add_function(wrap_pyfunction!(f_statistics, module)?)?;
    module.add_function(wrap_pyfunction!(prepare_refits, module)?)?;
    module.add_function(wrap_pyfunction!(jackstraw_null, module)?)
}
