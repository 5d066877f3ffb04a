//! The leading eigenpairs of a diagonal matrix plus wwᵀ.
//!
//! The eigenvalues are the roots of the secular equation Σ wₖ² / (μ − dₖ) = 1, one between each
//! two poles dₖ and one above them all. The vector for a root μ is wₖ / (μ − dₖ).

const MAX_STEPS: usize = 100;
/// A weight below this share of |w| is dropped, and its pole is an eigenvalue as it stands.
/// Dropping it errs by that share; keeping it could cost the vectors ε over that share.
const NEGLIGIBLE: f64 = 1e-9;

/// The eigenpairs last solved for, and the room to solve in.
#[derive(Default)]
pub struct RankOne {
    pub values: Vec<f64>,
    /// One unit vector after another.
    pub vectors: Vec<f64>,
    kept: Vec<usize>,
    dropped: Vec<usize>,
    poles: Vec<f64>,
    squares: Vec<f64>,
    offsets: Vec<f64>,
    entries: Vec<f64>,
}

impl RankOne {
    /// Finds the `count` largest pairs. `poles` descend.
    pub fn solve(&mut self, poles: &[f64], weights: &[f64], count: usize) {
        self.deflate(poles, weights);
        self.values.clear();
        self.vectors.clear();
        self.vectors.resize(count * poles.len(), 0.0);
        let (mut n_roots, mut n_dropped, mut pending) = (0, 0, None);
        for start in (0..self.vectors.len()).step_by(poles.len()) {
            if pending.is_none() && n_roots < self.kept.len() {
                pending = Some(self.root(n_roots));
                n_roots += 1;
            }
            let vector = &mut self.vectors[start..];
            let next_dropped = self.dropped.get(n_dropped).map(|&k| poles[k]);
            let beats_dropped =
                |(origin, root): &mut (f64, f64)| Some(*origin + *root) > next_dropped;
            if let Some((origin, root)) = pending.take_if(beats_dropped) {
                self.values.push(origin + root);
                refill(
                    &mut self.entries,
                    self.offsets.iter().map(|d| 1.0 / (root - d)),
                );
                let kept = self.entries.iter_mut().zip(&self.kept);
                kept.for_each(|(entry, &k)| *entry *= weights[k]);
                let shrink = dot(&self.entries, &self.entries).sqrt().recip();
                for (entry, &k) in self.entries.iter().zip(&self.kept) {
                    vector[k] = entry * shrink;
                }
            } else {
                self.values.extend(next_dropped);
                vector[self.dropped[n_dropped]] = 1.0;
                n_dropped += 1;
            }
        }
    }

    /// Sets negligible weights aside, and moves tied poles just far enough apart to hold a root.
    fn deflate(&mut self, poles: &[f64], weights: &[f64]) {
        let least = (NEGLIGIBLE * NEGLIGIBLE * dot(weights, weights)).max(1e-60);
        self.kept.clear();
        self.dropped.clear();
        self.poles.clear();
        self.squares.clear();
        let mut ceiling = f64::INFINITY;
        for (k, (&pole, &weight)) in poles.iter().zip(weights).enumerate() {
            if weight * weight <= least {
                self.dropped.push(k);
                continue;
            }
            let pole = pole.min(ceiling);
            ceiling = pole - least.max(4.0 * f64::EPSILON * pole.abs());
            self.kept.push(k);
            self.poles.push(pole);
            self.squares.push(weight * weight);
        }
    }

    /// The pole nearest to root `index`, and the root less that pole. `offsets` gets the poles less
    /// that pole: measured from there, the root's distance to each of them keeps all its digits.
    fn root(&mut self, index: usize) -> (f64, f64) {
        let mut origin = self.poles[index];
        refill(&mut self.offsets, self.poles.iter().map(|d| d - origin));
        let gap = if index == 0 {
            2.0 * self.squares.iter().sum::<f64>()
        } else {
            self.offsets[index - 1]
        };
        let (mut low, mut high, mut root) = (0.0, gap, gap / 2.0);
        for step in 0..MAX_STEPS {
            let above = sums(&self.squares[..index], &self.offsets[..index], root);
            let below = sums(&self.squares[index..], &self.offsets[index..], root);
            let excess = above.value + below.value - 1.0;
            if excess.abs() <= 8.0 * f64::EPSILON * (1.0 + below.value - above.value) {
                break;
            }
            if step == 0 && index > 0 && excess > 0.0 {
                origin = self.poles[index - 1];
                refill(&mut self.offsets, self.poles.iter().map(|d| d - origin));
                (high, root) = (0.0, -root);
            }
            *(if excess > 0.0 { &mut low } else { &mut high }) = root;

            // Each side is replaced by a constant and its nearest pole, with the same value and slope.
            let to_lower = root - self.offsets[index];
            let to_upper = to_lower - gap;
            let lower = below.slope * to_lower * to_lower;
            let upper = above.slope * to_upper * to_upper;
            let rest = below.slope * to_lower + above.slope * to_upper - excess;
            let guess = if root > 0.0 {
                two_pole_root(rest, lower, upper, gap)
            } else {
                -two_pole_root(-rest, upper, lower, gap)
            };
            if (guess - root).abs() <= 1e-10 * root.abs() {
                return (origin, guess); // convergence is quadratic, so this is exact
            }
            let inside = low < guess && guess < high;
            root = if inside { guess } else { (low + high) / 2.0 };
        }
        (origin, root)
    }
}

/// The t in (0, gap) with near / t + far / (t − gap) = constant.
fn two_pole_root(constant: f64, near: f64, far: f64, gap: f64) -> f64 {
    let middle = constant * gap + near + far;
    let radical = ((constant * gap - near + far).powi(2) + 4.0 * near * far).sqrt();
    if middle > 0.0 {
        2.0 * near * gap / (middle + radical)
    } else {
        (middle - radical) / (2.0 * constant)
    }
}

/// Σ w² / (t − d), and minus its derivative.
struct Sums {
    value: f64,
    slope: f64,
}

// Sums run in four fixed lanes, which the compiler can vectorize without changing a bit.
const LANES: usize = 4;

#[inline]
fn sums(squares: &[f64], offsets: &[f64], t: f64) -> Sums {
    let (mut values, mut slopes) = ([0.0; LANES], [0.0; LANES]);
    for_lanes(squares, offsets, |lane, square, offset| {
        let inverse = 1.0 / (t - offset);
        values[lane] += square * inverse;
        slopes[lane] += square * inverse * inverse;
    });
    Sums {
        value: values.iter().sum(),
        slope: slopes.iter().sum(),
    }
}

#[inline]
pub(super) fn dot(left: &[f64], right: &[f64]) -> f64 {
    let mut totals = [0.0; LANES];
    for_lanes(left, right, |lane, a, b| totals[lane] += a * b);
    totals.iter().sum()
}

#[inline(always)]
fn for_lanes(left: &[f64], right: &[f64], mut visit: impl FnMut(usize, f64, f64)) {
    let (left, left_end) = left.as_chunks::<LANES>();
    let (right, right_end) = right.as_chunks::<LANES>();
    for (a, b) in left.iter().zip(right) {
        (0..LANES).for_each(|lane| visit(lane, a[lane], b[lane]));
    }
    for (&a, &b) in left_end.iter().zip(right_end) {
        visit(0, a, b);
    }
}

pub(super) fn refill(buffer: &mut Vec<f64>, values: impl Iterator<Item = f64>) {
    buffer.clear();
    buffer.extend(values);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::stream;
    use rand::RngExt;

    #[test]
    fn vectors_are_orthonormal_eigenvectors_despite_ties_and_zeros() {
        let mut rng = stream(1, 0);
        let mut solver = RankOne::default();
        for size in (1..30).cycle().take(3000) {
            let mut draw = || match rng.random_range(0..5) {
                0 => 0.0,
                1 => 1.0,
                2 => 10f64.powf(rng.random_range(-12.0..0.0)),
                _ => rng.random_range(-1.0..1.0),
            };
            let mut poles: Vec<f64> = (0..size).map(|_| draw()).collect();
            let weights: Vec<f64> = (0..size).map(|_| draw()).collect();
            poles.sort_by(|a, b| b.total_cmp(a));
            solver.solve(&poles, &weights, size);
            for (i, vector) in solver.vectors.chunks(size).enumerate() {
                let along = dot(vector, &weights);
                for k in 0..size {
                    let error = (poles[k] - solver.values[i]) * vector[k] + weights[k] * along;
                    assert!(error.abs() < 1e-7, "{error} for {poles:?} {weights:?}");
                }
                for other in solver.vectors.chunks(size).take(i) {
                    assert!(dot(vector, other).abs() < 1e-6, "{poles:?} {weights:?}");
                }
            }
        }
    }
}
