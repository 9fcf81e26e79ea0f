//! Works on a few skills at once.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// This many small skills are in memory together.
pub(super) const AT_ONCE: usize = 8;
const LARGEST_SMALL: u64 = 1 << 20;

/// Large skills take turns, so that memory follows the largest and not their number. Keep the guard meanwhile.
pub(super) fn turn_if_large(bytes: u64) -> Option<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::new(());
    (bytes > LARGEST_SMALL).then(|| TURN.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Gives each of a few items a thread, and the results in order.
pub(super) fn side_by_side<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it))).collect()
    })
}
