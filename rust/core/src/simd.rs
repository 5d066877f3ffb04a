//! The vector instructions that kernels use, chosen at run time.

pub use fearless_simd::Level;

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
