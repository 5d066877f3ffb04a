//! Random row numbers.

use rand::Rng;

use crate::rng::Stream;

/// A uniform number below `n`, from 32 random bits. The bias is at most n / 2³².
#[inline(always)]
pub fn below(bits: u32, n: usize) -> usize {
    ((u64::from(bits) * n as u64) >> 32) as usize
}

/// `count` different numbers below `n`, in ascending order.
pub fn subset(n: usize, count: usize, stream: &mut Stream) -> Vec<usize> {
    // Floyd's algorithm, on a bit set.
    let mut taken = vec![0u64; n.div_ceil(64)];
    for top in n - count..n {
        let drawn = ((u128::from(stream.next_u64()) * (top as u128 + 1)) >> 64) as usize;
        let is_new = taken[drawn / 64] >> (drawn % 64) & 1 == 0;
        let index = if is_new { drawn } else { top };
        taken[index / 64] |= 1 << (index % 64);
    }
    let mut chosen = Vec::with_capacity(count);
    for (block, mut bits) in taken.into_iter().enumerate() {
        while bits != 0 {
            chosen.push(block * 64 + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_is_equally_likely() {
        let mut counts = [0; 70];
        for index in 0..10_000 {
            let chosen = subset(70, 21, &mut crate::rng::stream(1, index));
            assert!(chosen.len() == 21 && chosen.is_sorted_by(|a, b| a < b));
            chosen.iter().for_each(|&i| counts[i] += 1);
        }
        // 3,000 expected, with a standard deviation of 46.
        assert!(counts.iter().all(|count| (2800..3200).contains(count)));
    }
}
