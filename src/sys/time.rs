//! The system's clock.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use checkrein_core::time::Timestamp;

pub fn now() -> Timestamp {
    timestamp_of(SystemTime::now())
}

/// How long ago this was. That is zero for a time in the future.
pub fn age(time: Timestamp) -> Duration {
    now().since(time)
}

pub fn timestamp_of(time: SystemTime) -> Timestamp {
    let since_1970 = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    Timestamp::from_millis(since_1970.as_millis() as u64)
}
