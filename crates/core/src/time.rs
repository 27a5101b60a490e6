//! Points in time. There are two clocks, and each has its own type, since the file system's lags
//! the system's by some milliseconds, or follows a server's.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub const HOUR: Duration = Duration::from_hours(1);
pub const DAY: Duration = Duration::from_hours(24);
/// File systems stamp in ticks of up to this length. A file can change twice within one, and keep
/// its stamp.
pub const TICK: Duration = Duration::from_millis(20);

/// A time by the system's clock. It is stored as milliseconds since 1970, and shown in RFC 3339, to
/// the second.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(u64);

impl Timestamp {
    pub fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    pub fn from_seconds(seconds: u64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    pub fn millis(self) -> u64 {
        self.0
    }

    /// Drops the milliseconds, so that it can be compared with one of git's times, which have none.
    pub fn to_the_second(self) -> Self {
        Self::from_seconds(self.0 / 1000)
    }

    /// The last millisecond of its second.
    pub fn end_of_second(self) -> Self {
        Self(self.to_the_second().0.saturating_add(999))
    }

    pub fn earlier_by(self, length: Duration) -> Self {
        Self(self.0.saturating_sub(whole(length.as_millis())))
    }

    /// How long after `earlier` this is. That is zero if it is not later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    /// Such as `2026-03-01`, in UTC.
    pub fn day(self) -> String {
        self.to_string().chars().take(10).collect()
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let time = jiff::Timestamp::from_second((self.0 / 1000) as i64);
        time.unwrap_or_default().fmt(formatter)
    }
}

/// A time by the clock with which the file system stamps files, in nanoseconds since 1970.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Moment(u64);

impl Moment {
    pub const EARLIEST: Self = Self(0);
    pub const LATEST: Self = Self(u64::MAX);
    const NANOS_PER_MILLI: u64 = 1_000_000;

    pub fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// Takes the two clocks to agree, which they do only roughly.
    pub fn near(time: Timestamp) -> Self {
        Self(time.0.saturating_mul(Self::NANOS_PER_MILLI))
    }

    /// The reverse of [`Self::near`].
    pub fn timestamp(self) -> Timestamp {
        Timestamp(self.0 / Self::NANOS_PER_MILLI)
    }

    pub fn earlier_by(self, length: Duration) -> Self {
        Self(self.0.saturating_sub(whole(length.as_nanos())))
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

fn whole(count: u128) -> u64 {
    u64::try_from(count).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_is_stored_in_milliseconds_and_shown_to_the_second() {
        let time = Timestamp::from_millis(1_772_366_400_250);
        assert_eq!(serde_json::to_string(&time).unwrap(), "1772366400250");
        assert_eq!(time.to_string(), "2026-03-01T12:00:00Z");
        assert_eq!(time.day(), "2026-03-01");
        assert_eq!(time.to_the_second(), Timestamp::from_seconds(1_772_366_400));
        assert_eq!(Moment::near(time).timestamp(), time);
    }

    #[test]
    fn no_time_is_before_1970() {
        let early = Timestamp::from_seconds(5);
        assert_eq!(early.earlier_by(DAY), Timestamp::default());
        assert_eq!(early.since(Timestamp::from_seconds(9)), Duration::ZERO);
        assert_eq!(
            Moment::near(early).earlier_by(Duration::MAX),
            Moment::EARLIEST
        );
    }
}
