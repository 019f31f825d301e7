//! Go's layouts, which show how the moment `Mon Jan 2 15:04:05 MST 2006` would be written.

use super::{Time, month_name, weekday_name};

/// Longer ones come before those that they start with.
const ELEMENTS: [&str; 33] = [
    "January",
    "Jan",
    "Monday",
    "Mon",
    "MST",
    "002",
    "01",
    "02",
    "03",
    "04",
    "05",
    "06",
    "15",
    "1",
    "2006",
    "2",
    "__2",
    "_2",
    "3",
    "4",
    "5",
    "PM",
    "pm",
    "-070000",
    "-07:00:00",
    "-0700",
    "-07:00",
    "-07",
    "Z070000",
    "Z07:00:00",
    "Z0700",
    "Z07:00",
    "Z07",
];

pub enum Piece<'layout> {
    Literal(char),
    /// One of `ELEMENTS`.
    Element(&'layout str),
    /// `.000` or `.999`, or the same with a comma.
    Fraction(&'layout str),
}

pub fn pieces(mut layout: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let first = layout.chars().next()?;
        let is_here = |element: &&&str| match (**element, layout.strip_prefix(**element)) {
            ("Jan" | "Mon", Some(rest)) => !rest.starts_with(|c: char| c.is_ascii_lowercase()),
            ("_2", Some(rest)) => !rest.starts_with("006"),
            (_, rest) => rest.is_some(),
        };
        let (piece, length) = match (ELEMENTS.iter().find(is_here), fraction(layout)) {
            (Some(element), _) => (Piece::Element(element), element.len()),
            (_, Some(fraction)) => (Piece::Fraction(fraction), fraction.len()),
            _ => (Piece::Literal(first), first.len_utf8()),
        };
        layout = &layout[length..];
        Some(piece)
    })
}

fn fraction(layout: &str) -> Option<&str> {
    let digits = layout.strip_prefix(['.', ','])?;
    let rest = digits.trim_start_matches(digits.chars().next().filter(|c| "09".contains(*c))?);
    (!rest.starts_with(|c: char| c.is_ascii_digit())).then(|| &layout[..layout.len() - rest.len()])
}

impl Time {
    pub fn format(&self, layout: &str) -> String {
        let (clock, (offset, zone_name)) = (self.clock(), self.zone.at(self.moment));
        let month = month_name(clock.month().into());
        let weekday = weekday_name(clock.weekday().to_sunday_zero_offset().into());
        let half_day_hour = (clock.hour() + 11) % 12 + 1;
        let element = |element: &str| {
            let width = element.len();
            match element {
                "January" => month.into(),
                "Jan" => month[..3].into(),
                "Monday" => weekday.into(),
                "Mon" => weekday[..3].into(),
                "2006" => format!("{}{:04}", if clock.year() < 0 { "-" } else { "" }, clock.year().abs()),
                "06" => format!("{:02}", clock.year().max(0) % 100),
                "1" | "01" => format!("{:0width$}", clock.month()),
                "2" | "02" => format!("{:0width$}", clock.day()),
                "_2" => format!("{:2}", clock.day()),
                "002" => format!("{:03}", clock.day_of_year()),
                "__2" => format!("{:3}", clock.day_of_year()),
                "15" => format!("{:02}", clock.hour()),
                "3" | "03" => format!("{half_day_hour:0width$}"),
                "4" | "04" => format!("{:0width$}", clock.minute()),
                "5" | "05" => format!("{:0width$}", clock.second()),
                "PM" => if clock.hour() < 12 { "AM" } else { "PM" }.into(),
                "pm" => if clock.hour() < 12 { "am" } else { "pm" }.into(),
                "MST" if zone_name.is_empty() => offset_text("-0700", offset.seconds()),
                "MST" => zone_name.clone(),
                _ => offset_text(element, offset.seconds()),
            }
        };
        let text = |piece| match piece {
            Piece::Literal(c) => c.into(),
            Piece::Element(name) => element(name),
            Piece::Fraction(form) => {
                let text = format!("{}{:09}", &form[..1], clock.subsec_nanosecond());
                let text = &text[..form.len().min(text.len())];
                if form.ends_with('9') {
                    text.trim_end_matches('0').trim_end_matches(['.', ','])
                } else {
                    text
                }
                .into()
            }
        };
        pieces(layout).map(text).collect()
    }
}

/// How many of hours, minutes and seconds a form such as `-07:00` has, and what stands between them.
pub fn offset_form(form: &str) -> (usize, &'static str) {
    (form.replace(':', "").len() / 2, if form.contains(':') { ":" } else { "" })
}

fn offset_text(form: &str, seconds: i32) -> String {
    if seconds == 0 && form.starts_with('Z') {
        return "Z".into();
    }
    let ((count, separator), size) = (offset_form(form), seconds.abs());
    let parts = [size / 3600, size / 60 % 60, size % 60].map(|part| format!("{part:02}"));
    format!("{}{}", if seconds <= -60 { '-' } else { '+' }, parts[..count].join(separator))
}
