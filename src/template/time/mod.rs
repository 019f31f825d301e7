//! Go's `time` package: moments, their layouts, and durations.

mod duration;
mod layout;
mod parse;

use derive_more::Display;
pub use duration::{SECOND, duration_text, parse_duration};
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
pub use parse::parse;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const RFC_3339: &str = "2006-01-02T15:04:05.999999999Z07:00";
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// The start of the year 1.
const ZERO_SECOND: i64 = -62_135_596_800;

pub fn month_name(month: i64) -> &'static str {
    MONTHS.get((month - 1) as usize).unwrap_or(&"")
}

pub fn weekday_name(weekday: i64) -> &'static str {
    WEEKDAYS.get(weekday as usize).unwrap_or(&"")
}

#[derive(Clone, Display, PartialEq)]
#[display("{}", self.format("2006-01-02 15:04:05.999999999 -0700 MST"))]
pub struct Time {
    /// Since 1970. A `Timestamp` stops short of 9999-12-31, which people write for "never".
    pub moment: SignedDuration,
    pub zone: Zone,
}

#[derive(Clone, PartialEq)]
pub enum Zone {
    Rules(TimeZone),
    /// An offset, and the name that it was written with, if any.
    Fixed(Offset, String),
}

impl Zone {
    pub const UTC: Self = Self::Rules(TimeZone::UTC);

    pub fn local() -> Self {
        Self::Rules(TimeZone::try_system().unwrap_or(TimeZone::UTC))
    }

    /// As in Sprig, an unknown name means UTC.
    pub fn named(name: &str) -> Self {
        if name == "Local" {
            return Self::local();
        }
        TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name)).map_or(Self::UTC, Self::Rules)
    }

    /// The offset and its abbreviation.
    pub fn at(&self, moment: SignedDuration) -> (Offset, String) {
        match self {
            Self::Rules(rules) => {
                let info =
                    rules.to_offset_info(Timestamp::UNIX_EPOCH.saturating_add(moment).unwrap_or_default());
                (info.offset(), info.abbreviation().into())
            }
            Self::Fixed(offset, name) => (*offset, name.clone()),
        }
    }

    /// The time that the clocks here show as `clock`. Around a change of the clocks, it is Go's choice.
    pub fn resolve(&self, clock: DateTime) -> Time {
        let as_utc = clock.duration_since(EPOCH);
        let shifted = |guess| as_utc - self.at(guess).0.duration_since(Offset::UTC);
        Time { moment: shifted(shifted(as_utc)), zone: self.clone() }
    }
}

impl Time {
    /// `None` outside the years -9999 to 9999.
    pub fn new(moment: SignedDuration, zone: Zone) -> Option<Self> {
        EPOCH.checked_add(moment).is_ok().then_some(Self { moment, zone })
    }

    /// What Go gives where it has no time to give.
    pub fn zero() -> Self {
        Self { moment: SignedDuration::from_secs(ZERO_SECOND), zone: Zone::UTC }
    }

    pub fn from_yaml(text: &str) -> Option<Self> {
        parse(RFC_3339, text, &Zone::UTC)
    }

    pub fn in_zone(&self, zone: Zone) -> Self {
        Self { moment: self.moment, zone }
    }

    pub fn clock(&self) -> DateTime {
        EPOCH.saturating_add(self.moment + self.zone.at(self.moment).0.duration_since(Offset::UTC))
    }

    pub fn plus(&self, nanoseconds: i64) -> Option<Self> {
        Self::new(self.moment + SignedDuration::from_nanos(nanoseconds), self.zone.clone())
    }

    /// In nanoseconds, or as near as Go's durations reach.
    pub fn since(&self, earlier: &Self) -> i64 {
        (self.moment.as_nanos() - earlier.moment.as_nanos()).clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    pub fn rfc3339(&self) -> String {
        self.format(RFC_3339)
    }
}
