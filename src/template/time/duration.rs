//! Durations, in nanoseconds, as Go writes them: `1h30m`.

pub const SECOND: i64 = 1_000_000_000;

pub fn duration_text(nanoseconds: i64) -> String {
    let (sign, size) = (if nanoseconds < 0 { "-" } else { "" }, nanoseconds.unsigned_abs());
    let decimal = |size: u64, places: usize, unit: &str| {
        let scale = 10u64.pow(places as u32);
        let text = format!("{}.{:0places$}", size / scale, size % scale);
        format!("{}{unit}", text.trim_end_matches('0').trim_end_matches('.'))
    };
    let minute = 60 * SECOND as u64;
    let text = match (size, size / minute) {
        (0, _) => "0s".into(),
        (..1_000, _) => format!("{size}ns"),
        (..1_000_000, _) => decimal(size, 3, "µs"),
        (..1_000_000_000, _) => decimal(size, 6, "ms"),
        (_, 0) => decimal(size, 9, "s"),
        (_, minutes @ ..60) => format!("{minutes}m{}", decimal(size % minute, 9, "s")),
        (_, minutes) => format!("{}h{}m{}", minutes / 60, minutes % 60, decimal(size % minute, 9, "s")),
    };
    format!("{sign}{text}")
}

pub fn parse_duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: i128 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let unit;
        (unit, rest) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ => return None,
        };
        number.parse::<f64>().ok()?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(18)];
        let [whole, digits] = [whole, fraction].map(|digits| format!("0{digits}").parse::<i64>().ok());
        total += i128::from(whole?.checked_mul(unit)?);
        total += (digits? as f64 * (unit as f64 / 10f64.powi(fraction.len() as i32))) as i128;
        if rest.is_empty() {
            return (if text.starts_with('-') { -total } else { total }).try_into().ok();
        }
    }
}
