//! The vector instructions that kernels use, chosen at run time.

pub use fearless_simd::Level;

/// Starts to bring the beginning of a scattered row into the cache. The CPU foresees the rest.
#[inline(always)]
pub fn prefetch<T>(row: &[T]) {
    let per_line = 64 / size_of::<T>();
    for line in 0..(row.len() / per_line + 1).min(9) {
        branches::prefetch_read_data::<T, 0>(row.as_ptr().wrapping_add(line * per_line));
    }
}

/// `level` without AVX-512, for work that would leave half of such a vector idle.
pub fn at_most_256_bits(level: Level) -> Level {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let level = level.as_avx2().map_or(level, Level::Avx2);
    level
}

/// Every level that this CPU can run, widest first.
pub fn levels() -> Vec<(&'static str, Level)> {
    let widest = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let found = [
        ("avx512", widest.as_avx512().map(Level::Avx512)),
        ("avx2", widest.as_avx2().map(Level::Avx2)),
        ("sse4.2", widest.as_sse4_2().map(Level::Sse4_2)),
        ("baseline", Some(Level::baseline())),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let found = [("baseline", Some(widest))];
    found
        .into_iter()
        .filter_map(|(name, level)| Some((name, level?)))
        .collect()
}
