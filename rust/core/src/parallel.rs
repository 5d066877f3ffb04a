//! Runs a kernel on a private thread pool, while the calling thread watches it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use std::{mem, process};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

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

/// The pools of one public call, kept between its kernels: 64 threads take a millisecond to start.
/// They end with the call, since global ones would stay in the way of a fork.
pub struct Pools {
    /// A forked process has none of the threads, and must leave their pools alone.
    process: u32,
    idle: Mutex<Vec<ThreadPool>>,
}

impl Default for Pools {
    fn default() -> Self {
        Self {
            process: process::id(),
            idle: Mutex::default(),
        }
    }
}

impl Drop for Pools {
    fn drop(&mut self) {
        if self.process != process::id() {
            mem::forget(mem::take(&mut self.idle));
        }
    }
}

impl Pools {
    /// Runs `kernel` on `n_threads` threads of its own. `watch` gets the resamples finished since
    /// its last call, and stops the kernel by returning an error.
    pub fn run<T: Send, E>(
        &self,
        n_threads: usize,
        level: Level,
        kernel: impl FnOnce(&Context) -> Result<T, Cancelled> + Send,
        watch: impl FnMut(u64) -> Result<(), E>,
    ) -> Result<T, Failure<E>> {
        let pool = self.take(n_threads.max(1)).map_err(|error| {
            Failure::Broken(format!("cannot start {n_threads} threads: {error}"))
        })?;
        let outcome = run_on(&pool, level, kernel, watch);
        if let Some(mut idle) = self.idle() {
            idle.push(pool);
        }
        outcome
    }

    fn idle(&self) -> Option<MutexGuard<'_, Vec<ThreadPool>>> {
        (self.process == process::id()).then(|| self.idle.lock().ok())?
    }

    fn take(&self, n_threads: usize) -> Result<ThreadPool, ThreadPoolBuildError> {
        let kept = self.idle().and_then(|mut idle| {
            // Pools of many sizes would add up to far more threads than were asked for.
            if n_threads > 1 {
                idle.retain(|pool| [1, n_threads].contains(&pool.current_num_threads()));
            }
            let fits = idle
                .iter()
                .position(|pool| pool.current_num_threads() == n_threads)?;
            Some(idle.swap_remove(fits))
        });
        kept.map_or_else(
            || ThreadPoolBuilder::new().num_threads(n_threads).build(),
            Ok,
        )
    }
}

fn run_on<T: Send, E>(
    pool: &ThreadPool,
    level: Level,
    kernel: impl FnOnce(&Context) -> Result<T, Cancelled> + Send,
    mut watch: impl FnMut(u64) -> Result<(), E>,
) -> Result<T, Failure<E>> {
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
        let outcome = Pools::default().run(3, Level::new(), kernel, |count| {
            seen += count;
            Ok::<(), ()>(())
        });
        assert_eq!((outcome, seen), (Ok(3), 7));
    }

    #[test]
    fn later_kernels_get_the_same_threads() {
        let pools = Pools::default();
        let threads = |count| {
            let kernel = |_: &Context| Ok(rayon::broadcast(|_| std::thread::current().id()));
            pools
                .run(count, Level::new(), kernel, |_| Ok::<(), ()>(()))
                .unwrap()
        };
        let (three, one) = (threads(3), threads(1));
        assert_eq!((three.len(), one.len()), (3, 1));
        assert_eq!((threads(3), threads(1)), (three, one));
    }

    #[test]
    fn the_watcher_can_stop_an_endless_kernel() {
        let endless = |context: &Context| -> Result<(), Cancelled> {
            loop {
                context.check()?;
            }
        };
        let outcome = Pools::default().run(1, Level::new(), endless, |_| Err("stop"));
        assert_eq!(outcome, Err(Failure::Stopped("stop")));
    }

    #[test]
    fn a_panic_becomes_an_error() {
        let outcome: Result<(), _> =
            Pools::default().run(1, Level::new(), |_| panic!(), |_| Ok::<(), ()>(()));
        assert!(matches!(outcome, Err(Failure::Broken(_))));
    }
}
