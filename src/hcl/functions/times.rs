//! Times in RFC 3339 form.

use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use lazy_regex::{Lazy, Regex, lazy_regex};

use super::Function;
use crate::diagnostic::Result;
use crate::hcl::convert::{fail, text};
use crate::value::Value;

static DURATION: Lazy<Regex> = lazy_regex!(r"([0-9]*\.?[0-9]*)(ns|us|µs|ms|s|m|h)");

/// The parts of `formatdate`'s layouts, in strftime's terms.
#[rustfmt::skip]
const PARTS: &[(&str, &str)] = &[
    ("YYYY", "%Y"), ("YY", "%y"), ("MMMM", "%B"), ("MMM", "%b"), ("MM", "%m"), ("M", "%-m"), ("DD", "%d"),
    ("D", "%-d"), ("EEEE", "%A"), ("EEE", "%a"), ("hh", "%H"), ("h", "%-H"), ("HH", "%I"), ("H", "%-I"),
    ("AA", "%p"), ("aa", "%P"), ("mm", "%M"), ("m", "%-M"), ("ss", "%S"), ("s", "%-S"), ("ZZZZZ", "%:z"),
    ("ZZZZ", "%z"), ("ZZZ", "%z"), ("Z", "%:z"),
];

pub const ALL: &[Function] = &[
    ("formatdate", 2, 2, |args| format(&text(&args[0])?, &time(&args[1])?)),
    ("timeadd", 2, 2, |args| {
        let later = time(&args[0])?.checked_add(duration(&text(&args[1])?)?);
        format("YYYY-MM-DD'T'hh:mm:ssZ", &later.or_else(|error| fail(error.to_string()))?)
    }),
];

fn time(value: &Value) -> Result<ZonedDateTime> {
    let written = text(value)?;
    let offset = Pieces::parse(&*written).ok().and_then(|pieces| pieces.to_numeric_offset());
    match (written.parse::<Timestamp>(), offset) {
        (Ok(instant), Some(offset)) => Ok(instant.to_zoned_datetime(TimeZone::fixed(offset))),
        _ => fail(format!("`{written}` is not a time such as 2024-01-31T12:00:00Z")),
    }
}

fn duration(written: &str) -> Result<SignedDuration> {
    let unsigned = written.strip_prefix(['-', '+']).unwrap_or(written);
    let units =
        [("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
    let seconds = DURATION
        .captures_iter(unsigned)
        .map(|part| Some(part[1].parse::<f64>().ok()? * units.iter().find(|(name, _)| *name == &part[2])?.1));
    let is_whole = unsigned == "0" || !unsigned.is_empty() && DURATION.replace_all(unsigned, "").is_empty();
    let sign = if written.starts_with('-') { -1.0 } else { 1.0 };
    let seconds = seconds.sum::<Option<f64>>().filter(|_| is_whole);
    let duration = seconds.and_then(|seconds| SignedDuration::try_from_secs_f64(sign * seconds).ok());
    duration.map_or_else(|| fail(format!("`{written}` is not a duration such as 1h30m")), Ok)
}

fn format(layout: &str, time: &ZonedDateTime) -> Result<Value> {
    let (mut output, mut rest, mut quoted) = (String::new(), layout, false);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\'' if rest.starts_with("''") => 2,
            _ if first.is_ascii_alphabetic() && !quoted => rest.len() - rest.trim_start_matches(first).len(),
            _ => first.len_utf8(),
        };
        let part;
        (part, rest) = rest.split_at(length);
        match part {
            "''" => output.push('\''),
            "'" => quoted = !quoted,
            _ if quoted || !first.is_ascii_alphabetic() => output += part,
            "Z" if time.offset().is_zero() => output += "Z",
            "ZZZ" if time.offset().is_zero() => output += "UTC",
            _ => match PARTS.iter().find(|(name, _)| *name == part) {
                Some((_, code)) => {
                    output +=
                        &jiff::fmt::strtime::format(code, time).or_else(|error| fail(error.to_string()))?
                }
                None => return fail(format!("`{part}` is not a part of a date")),
            },
        }
    }
    if quoted { fail("a quote is not closed") } else { Ok(output.into()) }
}
