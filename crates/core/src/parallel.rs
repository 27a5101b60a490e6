//! Shares work on many files among the processor's cores.

use std::thread;

/// Starting a thread costs more than it saves on fewer items than this.
const LEAST_SHARE: usize = 100;

/// Cuts the items into one run for each core, and works on those at once. The results are in the
/// order of the runs.
pub fn in_shares<'a, T: Sync, R: Send>(
    items: &'a [T],
    work: impl Fn(&'a [T]) -> R + Sync,
) -> Vec<R> {
    if items.len() <= LEAST_SHARE {
        return vec![work(items)];
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let work = &work;
    thread::scope(|scope| {
        let mut started = Vec::new();
        for share in items.chunks(items.len().div_ceil(cores).max(LEAST_SHARE)) {
            let thread = thread::Builder::new().spawn_scoped(scope, move || work(share));
            started.push((share, thread));
        }
        let mut results = Vec::new();
        for (share, thread) in started {
            // Where the system allows no more threads, the work is done here.
            let done = thread.ok().and_then(|thread| thread.join().ok());
            results.push(done.unwrap_or_else(|| work(share)));
        }
        results
    })
}

/// The results are in the order of the items.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let shares = in_shares(items, |share| share.iter().map(&work).collect::<Vec<_>>());
    shares.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_order_is_kept() {
        let numbers: Vec<_> = (0..1_001).collect();
        assert_eq!(super::map(&numbers, |number| *number), numbers);
    }
}
