//! Reads a time by one of Go's layouts.

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;

use super::layout::{Piece, offset_form, pieces};
use super::{MONTHS, Time, WEEKDAYS, Zone};

/// A text that names no zone is in `zone`.
pub fn parse(layout: &str, text: &str, zone: &Zone) -> Option<Time> {
    let mut reader = Reader { rest: text, ..Reader::default() };
    let mut pieces = pieces(layout).peekable();
    while let Some(piece) = pieces.next() {
        match piece {
            Piece::Literal(' ') if reader.rest.is_empty() || reader.rest.starts_with(' ') => {
                while pieces.next_if(|next| matches!(next, Piece::Literal(' '))).is_some() {}
                reader.rest = reader.rest.trim_start_matches(' ');
            }
            Piece::Literal(c) => reader.rest = reader.rest.strip_prefix(c)?,
            Piece::Fraction(form) if form.ends_with('9') => reader.any_fraction(),
            Piece::Fraction(form) => {
                reader.rest = reader.rest.strip_prefix(['.', ','])?;
                reader.nanosecond = nanoseconds(reader.digits(form.len() - 1, form.len() - 1)?);
            }
            Piece::Element(element) => {
                reader.element(element)?;
                if matches!(element, "5" | "05") && !matches!(pieces.peek(), Some(Piece::Fraction(_))) {
                    reader.any_fraction();
                }
            }
        }
    }
    reader.rest.is_empty().then(|| reader.time(zone))?
}

#[derive(Default)]
struct Reader<'text> {
    rest: &'text str,
    year: i16,
    month: Option<i8>,
    day: Option<i8>,
    day_of_year: Option<i16>,
    hour: i8,
    minute: i8,
    second: i8,
    nanosecond: i32,
    is_afternoon: Option<bool>,
    offset: Option<i32>,
    zone_name: &'text str,
}

impl<'text> Reader<'text> {
    fn take(&mut self, length: usize) -> Option<&'text str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length)?;
        Some(taken)
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<&'text str> {
        let length = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        self.take(length).filter(|_| length >= least)
    }

    fn number<T: std::str::FromStr>(&mut self, least: usize, most: usize) -> Option<T> {
        self.digits(least, most)?.parse().ok()
    }

    /// The position of the name that comes next, in any case, whole or by its first three letters.
    fn name(&mut self, names: &[&str], is_short: bool) -> Option<i8> {
        let length = |name: &str| if is_short { 3 } else { name.len() };
        let is_next = |name: &&str| {
            self.rest
                .get(..length(name))
                .is_some_and(|start| start.eq_ignore_ascii_case(&name[..length(name)]))
        };
        let position = names.iter().position(is_next)?;
        self.take(length(names[position])).map(|_| position as i8)
    }

    fn any_fraction(&mut self) {
        if let [b'.' | b',', b'0'..=b'9', ..] = self.rest.as_bytes() {
            self.take(1);
            self.nanosecond = self.digits(1, usize::MAX).map_or(0, nanoseconds);
        }
    }

    fn element(&mut self, element: &str) -> Option<()> {
        let least = if element.starts_with('0') { element.len() } else { 1 };
        for _ in element.matches('_') {
            self.rest = self.rest.strip_prefix(' ').unwrap_or(self.rest);
        }
        match element {
            "2006" => self.year = self.number(4, 4)?,
            "06" => {
                self.year = self.number(2, 2).map(|year: i16| year + if year >= 69 { 1900 } else { 2000 })?
            }
            "January" | "Jan" => self.month = Some(self.name(&MONTHS, element == "Jan")? + 1),
            "Monday" | "Mon" => _ = self.name(&WEEKDAYS, element == "Mon")?,
            "1" | "01" => self.month = Some(self.number(least, 2)?),
            "2" | "02" | "_2" => self.day = Some(self.number(least, 2)?),
            "002" | "__2" => self.day_of_year = Some(self.number(least, 3)?),
            "15" => self.hour = self.number(1, 2)?,
            "3" | "03" => self.hour = self.number(least, 2).filter(|hour| *hour <= 12)?,
            "4" | "04" => self.minute = self.number(least, 2)?,
            "5" | "05" => self.second = self.number(least, 2)?,
            "PM" | "pm" => {
                let (found, morning) = (self.take(2)?, if element == "PM" { "AM" } else { "am" });
                self.is_afternoon =
                    Some(found == element).filter(|is_afternoon| *is_afternoon || found == morning);
                self.is_afternoon?;
            }
            "MST" => self.zone_name = self.take(zone_name_length(self.rest)?)?,
            _ if element.starts_with('Z') && self.rest.starts_with('Z') => {
                self.zone_name = self.take(1).and(Some("UTC"))?
            }
            _ => self.offset = Some(self.numeric_offset(element)?),
        }
        Some(())
    }

    fn numeric_offset(&mut self, form: &str) -> Option<i32> {
        let sign = self.take(1).filter(|sign| matches!(*sign, "+" | "-"))?;
        let (count, separator) = offset_form(form);
        let mut seconds = 3600 * self.number(2, 2).filter(|hours: &i32| *hours <= 24)?;
        for unit in [60, 1].into_iter().take(count - 1) {
            self.rest = self.rest.strip_prefix(separator)?;
            seconds += unit * self.number(2, 2).filter(|part: &i32| *part <= 60)?;
        }
        Some(if sign == "-" { -seconds } else { seconds })
    }

    fn clock(&self) -> Option<DateTime> {
        let mut date = Date::new(self.year, self.month.unwrap_or(1), self.day.unwrap_or(1)).ok()?;
        if let Some(day_of_year) = self.day_of_year {
            date = date.with().day_of_year(day_of_year).build().ok()?;
        }
        if self.month.is_some_and(|month| month != date.month())
            || self.day.is_some_and(|day| day != date.day())
        {
            return None;
        }
        let hour = match (self.is_afternoon, self.hour) {
            (Some(true), hour @ ..12) => hour + 12,
            (Some(false), 12) => 0,
            (_, hour) => hour,
        };
        Some(date.to_datetime(jiff::civil::Time::new(hour, self.minute, self.second, self.nanosecond).ok()?))
    }

    fn time(&self, zone: &Zone) -> Option<Time> {
        let (clock, name) = (self.clock()?, self.zone_name);
        let fixed = |seconds| Some(Zone::Fixed(Offset::from_seconds(seconds).ok()?, name.into()));
        if name == "UTC" {
            return Some(Zone::UTC.resolve(clock));
        }
        if let Some(seconds) = self.offset {
            let time = fixed(seconds)?.resolve(clock);
            let (offset, own_name) = zone.at(time.moment);
            let is_in_zone = offset.seconds() == seconds && (name.is_empty() || name == own_name);
            return Some(if is_in_zone { time.in_zone(zone.clone()) } else { time });
        }
        let time = zone.resolve(clock);
        if name.is_empty() || zone.at(time.moment).1 == name {
            return Some(time);
        }
        // Go reads the clock as UTC for a name that it does not know, even `GMT+2`.
        let hours = name.strip_prefix("GMT").and_then(|hours| hours.parse().ok()).unwrap_or(0);
        Some(Zone::UTC.resolve(clock).in_zone(fixed(hours * 3600)?))
    }
}

fn nanoseconds(digits: &str) -> i32 {
    format!("{digits:0<9.9}").parse().unwrap_or(0)
}

fn zone_name_length(text: &str) -> Option<usize> {
    let hours_length = |text: &str| {
        let digits = text.strip_prefix(['+', '-'])?;
        let length = digits.bytes().take_while(u8::is_ascii_digit).count();
        digits[..length].parse().ok().filter(|hours: &u8| *hours <= 23).map(|_| length + 1)
    };
    let capitals = text.bytes().take(6).take_while(u8::is_ascii_uppercase).count();
    match capitals {
        _ if ["ChST", "MeST"].iter().any(|name| text.starts_with(name)) => Some(4),
        _ if text.starts_with("UTC") => Some(3),
        _ if text.starts_with("GMT") => Some(3 + hours_length(&text[3..]).unwrap_or(0)),
        0 if text.len() >= 3 => hours_length(text),
        3 => Some(3),
        4 | 5 if text[..capitals].ends_with('T') || &text[..capitals] == "WITA" => Some(capitals),
        _ => None,
    }
}
