//! Prepares a column so that its dot product with another is their correlation.

/// Room for sorting, kept from one column to the next.
#[derive(Default)]
pub struct Ranker {
    keys: Vec<(i64, u32)>,
}

impl Ranker {
    /// Replaces values by their ranks. Tied values share their mean rank.
    fn rank(&mut self, values: &mut [f64]) {
        // Integers in the order of the floats sort faster. Adding zero turns −0 into 0.
        let key = |value: f64| {
            let bits = (value + 0.0).to_bits() as i64;
            bits ^ (((bits >> 63) as u64) >> 1) as i64
        };
        self.keys.clear();
        self.keys.extend(values.iter().map(|&v| key(v)).zip(0..));
        self.keys.sort_unstable_by_key(|&(key, _)| key);
        let mut below = 0;
        for tied in self.keys.chunk_by(|a, b| a.0 == b.0) {
            for &(_, row) in tied {
                values[row as usize] = (2 * below + tied.len()) as f64;
            }
            below += tied.len();
        }
    }
}

fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for chunk in chunks {
        for (sum, &value) in sums.iter_mut().zip(chunk) {
            *sum += term(value);
        }
    }
    sums.iter().sum::<f64>() + rest.iter().map(|&value| term(value)).sum::<f64>()
}

/// Gives the values, or their ranks, mean 0 and length 1. A constant column becomes zeros.
pub fn standardize(values: &mut [f64], ranker: Option<&mut Ranker>) {
    if let Some(ranker) = ranker {
        ranker.rank(values);
    }
    // Measuring from the first value loses no digits to a large offset.
    let origin = values[0];
    let mean_of = |total: f64| total / values.len() as f64;
    let spread = mean_of(sum(values, |value| (value - origin).abs()));
    if spread < f64::MIN_POSITIVE {
        return values.fill(0.0);
    }
    let (mean, unit) = (mean_of(sum(values, |value| value - origin)), spread.recip());
    let centred = |value: f64| (value - origin - mean) * unit;
    let scale = sum(values, |value| centred(value).powi(2)).sqrt().recip();
    for value in values {
        *value = centred(*value) * scale;
    }
}
