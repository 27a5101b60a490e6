//! Shares work on many notes among the processor's cores. A search reads every note afresh, so that no index can be stale.

use std::thread;

/// Starting a thread costs more than it saves on fewer items than this.
const LEAST_SHARE: usize = 100;

/// The results are in the order of the items.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let on_all = |share: &[T]| share.iter().map(&work).collect::<Vec<_>>();
    if items.len() <= LEAST_SHARE {
        return on_all(items);
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let shares = items.chunks(items.len().div_ceil(cores).max(LEAST_SHARE));
    thread::scope(|scope| {
        let start = |share| {
            (
                share,
                thread::Builder::new().spawn_scoped(scope, move || on_all(share)),
            )
        };
        let started: Vec<_> = shares.map(start).collect();
        let mut results = Vec::new();
        for (share, thread) in started {
            // Where the system allows no more threads, the work is done here.
            let done = thread.ok().and_then(|thread| thread.join().ok());
            results.extend(done.unwrap_or_else(|| on_all(share)));
        }
        results
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_order_is_kept() {
        let numbers: Vec<_> = (0..1_001).collect();
        assert_eq!(super::map(&numbers, |number| *number), numbers);
    }
}
