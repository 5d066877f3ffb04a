//! Solves with a small covariance matrix, in an order of sums that no vector width changes.

use crate::rows::dot;

/// The inverse of the lower Cholesky factor: it maps the covariance to the identity.
pub struct Whitener {
    /// Column-major, so that whitening is a sum of scaled columns.
    columns: Vec<f64>,
    width: usize,
}

impl Whitener {
    /// For `matrix` + `ridge` · I. Only the lower triangle is read, and `ridge` must be positive.
    #[inline(always)]
    pub fn new(mut matrix: Vec<f64>, width: usize, ridge: f64) -> Self {
        for i in 0..width {
            let (above, row) = matrix.split_at_mut(i * width);
            for j in 0..i {
                let other = &above[j * width..][..=j];
                row[j] = (row[j] - dot(&row[..j], &other[..j])) / other[j];
            }
            // No pivot is below the ridge, but for rounding.
            row[i] = ((row[i] - dot(&row[..i], &row[..i])).max(0.0) + ridge).sqrt();
        }
        let mut columns = vec![0.0; width * width];
        for (j, column) in columns.chunks_exact_mut(width).enumerate() {
            for i in j..width {
                let row = &matrix[i * width..];
                column[i] = (f64::from(i == j) - dot(&row[j..i], &column[j..i])) / row[i];
            }
        }
        Self { columns, width }
    }

    #[inline(always)]
    pub fn whiten(&self, vector: impl Iterator<Item = f64>, out: &mut [f64]) {
        out.fill(0.0);
        for (column, value) in self.columns.chunks_exact(self.width).zip(vector) {
            for (out, entry) in out.iter_mut().zip(column) {
                *out += value * entry;
            }
        }
    }

    /// The inverse of the covariance, times `vector`.
    #[inline(always)]
    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let mut white = vec![0.0; self.width];
        self.whiten(vector.iter().copied(), &mut white);
        let columns = self.columns.chunks_exact(self.width);
        columns.map(|column| dot(column, &white)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solving_undoes_multiplying() {
        let matrix = vec![3.0, 1.0, -1.0, 1.0, 2.0, 0.5, -1.0, 0.5, 4.0];
        let wanted = [1.0, -2.0, 0.25];
        let product: Vec<f64> = (matrix.chunks(3).zip(wanted))
            .map(|(row, own)| dot(row, &wanted) + 0.5 * own)
            .collect();
        let solved = Whitener::new(matrix, 3, 0.5).solve(&product);
        assert!((0..3).all(|i| (solved[i] - wanted[i]).abs() < 1e-12));
    }
}
