//! Synthetic rows, F statistics and whole runs of refits.

use nullstraw_core::jackstraw::Jackstraw;
use nullstraw_core::jackstraw::statistic::{Comparison, Frame};
use nullstraw_core::jackstraw::synthetic::{Plan, Resample, Source};
use nullstraw_core::kmeans::lloyd::WarmLloyd;
use nullstraw_core::kmeans::minibatch::WarmMiniBatch;
use nullstraw_core::medoids::WarmMedoids;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::clustering::{Algorithm, Vector, as_rows};
use crate::workers::Workers;

/// With fewer rows, one pilot's luck would show in every refit, and refits are cheap anyway.
const PILOT_ROWS: usize = 2000;

/// Python's `Frame`.
#[derive(FromPyObject)]
struct PyFrame<'py> {
    origin: PyReadonlyArray1<'py, f64>,
    weights: PyReadonlyArray1<'py, f64>,
    nuisance: PyReadonlyArray2<'py, f64>,
    degrees_of_freedom: f64,
    prior_freedom: f64,
}

fn to_frames(frames: &[PyFrame]) -> Vec<Frame> {
    let convert = |frame: &PyFrame| Frame {
        origin: frame.origin.as_array().to_vec(),
        weights: frame.weights.as_array().to_vec(),
        nuisance: frame.nuisance.as_array().iter().copied().collect(),
        degrees_of_freedom: frame.degrees_of_freedom,
        prior_freedom: frame.prior_freedom,
    };
    frames.iter().map(convert).collect()
}

/// Python's `Donors`.
#[derive(FromPyObject)]
struct PyDonors<'py> {
    columns: PyReadonlyArray2<'py, f64>,
    bounds: PyReadonlyArray1<'py, u32>,
    pools: PyReadonlyArray1<'py, u32>,
    whole: Vec<bool>,
}

/// Python's `Plan`.
#[derive(FromPyObject)]
struct PyPlan<'py> {
    values: PyReadonlyArray2<'py, f64>,
    strata: PyReadonlyArray1<'py, u32>,
    frames: Vec<PyFrame<'py>>,
    donors: Option<PyDonors<'py>>,
    n_synthetic: usize,
    seed: u64,
}

impl PyPlan<'_> {
    fn plan(&self) -> PyResult<Plan<'_>> {
        let source = match &self.donors {
            None => Source::OwnValues,
            Some(donors) => Source::Donors {
                columns: as_rows(&donors.columns)?,
                bounds: donors.bounds.as_slice()?,
                pools: donors.pools.as_slice()?,
                whole: &donors.whole,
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

/// The signed F of each row against its centre, in the frame of its stratum.
#[pyfunction]
fn f_statistics<'py>(
    values: PyReadonlyArray2<'py, f64>,
    labels: PyReadonlyArray1<u32>,
    centres: PyReadonlyArray2<f64>,
    strata: PyReadonlyArray1<u32>,
    frames: Vec<PyFrame>,
    own_weights: Vec<f64>,
    workers: Workers,
) -> PyResult<Vector<'py, f64>> {
    let comparison = Comparison {
        rows: as_rows(&values)?,
        labels: labels.as_slice()?,
        centres: as_rows(&centres)?,
        strata: strata.as_slice()?,
        frames: &to_frames(&frames),
        own_weights: &own_weights,
    };
    let mut out = vec![0.0; comparison.rows.count()];
    workers.run(values.py(), |context| {
        comparison.write_statistics(&mut out, context)
    })?;
    Ok(out.into_pyarray(values.py()))
}

type Null<'py> = (
    Vector<'py, f64>,
    Vector<'py, u32>,
    Vector<'py, u32>,
    Vector<'py, f64>,
);

/// Statistics, clusters, strata and (if kept) centres of resamples `start..stop`, flattened.
#[pyfunction]
fn jackstraw_null<'py>(
    py: Python<'py>,
    plan: PyPlan,
    refit: PyRefit,
    start: u64,
    stop: u64,
    keep_centres: bool,
    workers: Workers,
) -> PyResult<Null<'py>> {
    let (centres, algorithm, medoids) = (
        as_rows(&refit.centres)?,
        refit.clusterer.kernel,
        &refit.medoids,
    );
    let jackstraw = Jackstraw {
        plan: plan.plan()?,
        strata: plan.strata.as_slice()?,
        frames: &to_frames(&plan.frames),
        kept_centres: if keep_centres { centres.count() } else { 0 },
    };
    let (rows, indices) = (jackstraw.plan.rows, start..stop);
    let null = workers.run(py, |context| match algorithm {
        Algorithm::Medoids => {
            let refit = WarmMedoids::new(rows, medoids, jackstraw.plan.seed, context)?;
            jackstraw.run(&refit, indices, context)
        }
        Algorithm::MiniBatch => jackstraw.run(&WarmMiniBatch { rows, centres }, indices, context),
        Algorithm::Lloyd => {
            let pilot = (rows.count() >= PILOT_ROWS).then(|| {
                let mut pilot = Resample::default();
                jackstraw.plan.draw(u64::MAX, &mut pilot);
                pilot
            });
            let hybrid = pilot.as_ref().map(Resample::hybrid);
            let refit = WarmLloyd::new(rows, centres.values.to_vec(), hybrid, context)?;
            drop(pilot);
            jackstraw.run(&refit, indices, context)
        }
    })?;
    Ok((
        null.statistics.into_pyarray(py),
        null.labels.into_pyarray(py),
        null.strata.into_pyarray(py),
        null.centres.into_pyarray(py),
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(synthetic_rows, module)?)?;
    module.add_function(wrap_pyfunction!(f_statistics, module)?)?;
    module.add_function(wrap_pyfunction!(jackstraw_null, module)?)
}
