//! Runs a kernel on a private thread pool, while the calling thread watches it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use crate::simd::Level;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The watcher asked the kernel to stop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cancelled;

/// What a running kernel shares with its watcher.
pub struct Context {
    pub level: Level,
    cancelled: AtomicBool,
    done: AtomicU64,
}

impl Context {
    pub fn new(level: Level) -> Self {
        Self {
            level,
            cancelled: AtomicBool::new(false),
            done: AtomicU64::new(0),
        }
    }

    /// Kernels call this at least every tenth of a second, and pass the error up.
    pub fn check(&self) -> Result<(), Cancelled> {
        if self.cancelled.load(Relaxed) {
            Err(Cancelled)
        } else {
            Ok(())
        }
    }

    /// Reports `count` more resamples as finished.
    pub fn advance(&self, count: u64) {
        self.done.fetch_add(count, Relaxed);
    }
}

#[derive(Debug, PartialEq)]
pub enum Failure<E> {
    /// The watcher returned this error.
    Stopped(E),
    /// The threads could not start, or the kernel panicked.
    Broken(String),
}

/// Runs `kernel` on `n_threads` threads. `watch` gets the resamples finished since its last call,
/// and stops the kernel by returning an error.
///
/// The pool lasts for one call: a global one would hang in a forked process.
pub fn run<T: Send, E>(
    n_threads: usize,
    level: Level,
    kernel: impl FnOnce(&Context) -> Result<T, Cancelled> + Send,
    mut watch: impl FnMut(u64) -> Result<(), E>,
) -> Result<T, Failure<E>> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(n_threads.max(1))
        .build()
        .map_err(|error| Failure::Broken(format!("cannot start {n_threads} threads: {error}")))?;
    let context = &Context::new(level);
    let (sender, receiver) = channel();
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| {
            // The receiver outlives the scope, so sending cannot fail.
            let _ = sender.send(catch_unwind(AssertUnwindSafe(|| kernel(context))));
        });
        loop {
            let outcome = receiver.recv_timeout(POLL_INTERVAL);
            if let Err(error) = watch(context.done.swap(0, Relaxed)) {
                context.cancelled.store(true, Relaxed);
                return Err(Failure::Stopped(error));
            }
            match outcome {
                Err(RecvTimeoutError::Timeout) => {}
                Ok(Ok(Ok(value))) => return Ok(value),
                _ => return Err(Failure::Broken("a kernel failed; this is a bug".into())),
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_watcher_sees_all_progress() {
        let mut seen = 0;
        let kernel = |context: &Context| {
            context.advance(7);
            Ok(rayon::current_num_threads())
        };
        let outcome = run(3, Level::new(), kernel, |count| {
            seen += count;
            Ok::<(), ()>(())
        });
        assert_eq!((outcome, seen), (Ok(3), 7));
    }

    #[test]
    fn the_watcher_can_stop_an_endless_kernel() {
        let endless = |context: &Context| -> Result<(), Cancelled> {
            loop {
                context.check()?;
            }
        };
        let outcome = run(1, Level::new(), endless, |_| Err("stop"));
        assert_eq!(outcome, Err(Failure::Stopped("stop")));
    }

    #[test]
    fn a_panic_becomes_an_error() {
        let outcome: Result<(), _> = run(1, Level::new(), |_| panic!(), |_| Ok::<(), ()>(()));
        assert!(matches!(outcome, Err(Failure::Broken(_))));
    }
}
