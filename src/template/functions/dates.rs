//! Sprig's dates, and the methods of Go's times and durations.

use std::cmp::Ordering;
use std::rc::Rc;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::numbers::int64;
use super::signature::{Accept, Written};
use super::{Table, fail};
use crate::diagnostic::{Diagnostic, Result};
use crate::template::machine::Machine;
use crate::template::object::{Int, Object};
use crate::template::time::{self, SECOND, Time, Zone, duration_text, parse_duration};

type Receiver = Rc<Time>;

struct Duration(i64);

impl Accept for Duration {
    const WANTED: &'static str = "a duration, or a number of nanoseconds written in place";

    fn accept(value: &Object, written: Written) -> Option<Self> {
        match value {
            Object::Int(nanoseconds, Int::Duration) => Some(Self(*nanoseconds)),
            _ => i64::accept(value, written).filter(|_| written == Written::AsConstant).map(Self),
        }
    }
}

pub fn add(table: &mut Table) {
    table.add("now", now);
    table.add("date", |machine: &Machine, layout: String, when: Object| {
        date(machine, &layout, &when, "Local")
    });
    table.add("dateInZone date_in_zone", |machine: &Machine, layout: String, when: Object, zone: String| {
        date(machine, &layout, &when, &zone)
    });
    table.add("htmlDate", |machine: &Machine, when: Object| date(machine, "2006-01-02", &when, "Local"));
    table.add("htmlDateInZone", |machine: &Machine, when: Object, zone: String| {
        date(machine, "2006-01-02", &when, &zone)
    });
    table.add("unixEpoch", |time: Receiver| since_1970(&time, SECOND).to_string());

    table.add("toDate", |layout: String, text: String| {
        time::parse(&layout, &text, &Zone::local()).unwrap_or_else(Time::zero)
    });
    table.add("mustToDate", |layout: String, text: String| {
        time::parse(&layout, &text, &Zone::local())
            .ok_or_else(|| Diagnostic::new(format!("`{text}` is not a date with the layout `{layout}`")))
    });
    table.add("dateModify date_modify", |change: String, time: Receiver| {
        time.plus(parse_duration(&change).unwrap_or(0)).ok_or_else(out_of_range)
    });
    table.add("mustDateModify must_date_modify", |change: String, time: Receiver| {
        match parse_duration(&change) {
            Some(change) => time.plus(change).ok_or_else(out_of_range),
            None => fail(format!("`{change}` is not a duration such as `-1h30m`")),
        }
    });

    table.add("ago", |machine: &Machine, when: Object| {
        let when = moment(machine, &when)?;
        Ok(duration_text(rounded(now(machine).since(&when), SECOND)))
    });
    table.add("duration", |seconds: Object| {
        let seconds = match seconds {
            Object::Text(text) => text.to_str().parse().unwrap_or(0),
            Object::Int(seconds, Int::Int64) => seconds,
            _ => 0,
        };
        duration_text(seconds.wrapping_mul(SECOND))
    });
    table.add("durationRound", largest_unit);

    add_time_methods(table);
    add_duration_methods(table);
}

fn add_time_methods(table: &mut Table) {
    table.add("Time.Format", |time: Receiver, layout: String| time.format(&layout));
    table.add("Time.String Month.String Weekday.String Duration.String", |value: Object| {
        value.own_text().unwrap_or_default()
    });
    table.add("Time.UTC", |time: Receiver| time.in_zone(Zone::UTC));
    table.add("Time.Local", |time: Receiver| time.in_zone(Zone::local()));
    table.add("Time.IsZero", |time: Receiver| time.moment == Time::zero().moment);

    let mut part = |name, kind, read: fn(DateTime) -> i64| {
        table.add(name, move |time: Receiver| Object::Int(read(time.clock()), kind));
    };
    part("Time.Year", Int::Plain, |clock| clock.year().into());
    part("Time.Month", Int::Month, |clock| clock.month().into());
    part("Time.Day", Int::Plain, |clock| clock.day().into());
    part("Time.YearDay", Int::Plain, |clock| clock.day_of_year().into());
    part("Time.Weekday", Int::Weekday, |clock| clock.weekday().to_sunday_zero_offset().into());
    part("Time.Hour", Int::Plain, |clock| clock.hour().into());
    part("Time.Minute", Int::Plain, |clock| clock.minute().into());
    part("Time.Second", Int::Plain, |clock| clock.second().into());
    part("Time.Nanosecond", Int::Plain, |clock| clock.subsec_nanosecond().into());
    for (name, unit) in [
        ("Time.Unix", SECOND),
        ("Time.UnixMilli", 1_000_000),
        ("Time.UnixMicro", 1_000),
        ("Time.UnixNano", 1),
    ] {
        table.add(name, move |time: Receiver| int64(since_1970(&time, unit)));
    }

    table.add("Time.Compare", |a: Receiver, b: Receiver| a.moment.cmp(&b.moment) as i64);
    for (name, wanted) in
        [("Time.Before", Ordering::Less), ("Time.Equal", Ordering::Equal), ("Time.After", Ordering::Greater)]
    {
        table.add(name, move |a: Receiver, b: Receiver| a.moment.cmp(&b.moment) == wanted);
    }
    table.add("Time.Sub", |a: Receiver, b: Receiver| Object::Int(a.since(&b), Int::Duration));
    table.add("Time.Add", |time: Receiver, Duration(change)| time.plus(change).ok_or_else(out_of_range));
    table.add("Time.AddDate", |time: Receiver, years: i64, months: i64, days: i64| {
        add_date(&time, years, months, days).ok_or_else(out_of_range)
    });
    for (name, can_go_up) in [("Time.Truncate", false), ("Time.Round", true)] {
        table.add(name, move |time: Receiver, Duration(unit)| {
            let since_zero = time.moment.as_nanos() - Time::zero().moment.as_nanos();
            let spare = since_zero.rem_euclid(unit.max(1).into()) as i64;
            let goes_up = can_go_up && unit > 0 && spare >= unit - spare;
            time.plus(if goes_up { unit - spare } else { -spare }).ok_or_else(out_of_range)
        });
    }
}

fn add_duration_methods(table: &mut Table) {
    for (name, unit) in
        [("Duration.Hours", 3600 * SECOND), ("Duration.Minutes", 60 * SECOND), ("Duration.Seconds", SECOND)]
    {
        table.add(name, move |Duration(size)| (size / unit) as f64 + (size % unit) as f64 / unit as f64);
    }
    for (name, unit) in
        [("Duration.Milliseconds", 1_000_000), ("Duration.Microseconds", 1_000), ("Duration.Nanoseconds", 1)]
    {
        table.add(name, move |Duration(size)| int64(size / unit));
    }
    let duration = |size| Object::Int(size, Int::Duration);
    table.add("Duration.Abs", move |Duration(size)| duration(size.saturating_abs()));
    table.add("Duration.Round", move |Duration(size), Duration(unit)| duration(rounded(size, unit.max(1))));
    table.add("Duration.Truncate", move |Duration(size), Duration(unit)| duration(size - size % unit.max(1)));
}

fn now(machine: &Machine) -> Time {
    machine.now()
}

fn out_of_range() -> Diagnostic {
    Diagnostic::new("the date is outside the years -9999 to 9999")
}

/// A time or a count of seconds. Sprig takes anything else for the present.
fn moment(machine: &Machine, when: &Object) -> Result<Time> {
    match when {
        Object::Time(time) => Ok(Time::clone(time)),
        Object::Int(second, Int::Plain | Int::Int64) => {
            Time::new(SignedDuration::from_secs(*second), Zone::UTC).ok_or_else(out_of_range)
        }
        _ => Ok(now(machine)),
    }
}

fn date(machine: &Machine, layout: &str, when: &Object, zone: &str) -> Result<String> {
    Ok(moment(machine, when)?.in_zone(Zone::named(zone)).format(layout))
}

fn since_1970(time: &Time, unit: i64) -> i64 {
    time.moment.as_nanos().div_euclid(unit.into()) as i64
}

/// Half away from zero.
fn rounded(size: i64, unit: i64) -> i64 {
    let spare = size % unit;
    if spare.abs() < unit - spare.abs() {
        size - spare
    } else {
        (size - spare).saturating_add(unit * size.signum())
    }
}

/// As in Go, a day that the month lacks runs over into the next.
fn add_date(time: &Time, years: i64, months: i64, days: i64) -> Option<Time> {
    let (clock, span) = (time.clock(), jiff::Span::new());
    let months = span.try_months(years.checked_mul(12)?.checked_add(months)?).ok()?;
    let days = span.try_days(days.checked_add(i64::from(clock.day()) - 1)?).ok()?;
    Some(time.zone.resolve(clock.first_of_month().checked_add(months).ok()?.checked_add(days).ok()?))
}

fn largest_unit(machine: &Machine, value: Object) -> String {
    let nanoseconds = match &value {
        Object::Text(text) => parse_duration(&text.to_str()).unwrap_or(0),
        Object::Int(nanoseconds, Int::Int64) => *nanoseconds,
        Object::Time(time) => now(machine).since(time),
        _ => 0,
    };
    let (size, day) = (nanoseconds.saturating_abs(), 86_400);
    let units = [(365 * day, "y"), (30 * day, "mo"), (day, "d"), (3600, "h"), (60, "m"), (1, "s")];
    let unit = units.into_iter().find(|(seconds, _)| size > seconds * SECOND);
    unit.map_or("0s".into(), |(seconds, name)| format!("{}{name}", size / (seconds * SECOND)))
}
