//! One random stream for each (seed, index), so that threads, lanes, batches and machines are
//! interchangeable.

use rand::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

pub type Stream = Xoshiro256PlusPlus;

pub fn stream(seed: u64, index: u64) -> Stream {
    // Mixing the seed first keeps (seed, index + 1) and (seed + 1, index) apart.
    let mixed = SplitMix64::seed_from_u64(seed).next_u64();
    Stream::seed_from_u64(SplitMix64::seed_from_u64(mixed ^ index).next_u64())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn neighbouring_seeds_and_indices_give_different_streams() {
        let firsts: HashSet<u64> = (0..50)
            .flat_map(|seed| (0..50).map(move |index| stream(seed, index).next_u64()))
            .collect();
        assert_eq!(firsts.len(), 2500);
    }
}
