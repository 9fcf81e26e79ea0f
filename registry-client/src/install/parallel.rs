//! Works on a few skills at once.

/// This many skills are in memory together.
pub(super) const AT_ONCE: usize = 8;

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
