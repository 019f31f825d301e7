//! Sprig's arithmetic. Whatever is not a number counts as 0, and whole numbers wrap around.

use num_bigint::{BigInt, Sign};

use super::signature::{Accept, Written};
use super::{Rest, Table, fail, strings};
use crate::diagnostic::Result;
use crate::template::object::{Buffer, Element, Int, List, Object};
use crate::template::{budget, format};
use crate::value::go::{parse_float, parse_integer};

/// Any value as Sprig turns it into an int64, other than a number that would wrap around.
struct Whole(i64);

impl Accept for Whole {
    const WANTED: &'static str = "a number that fits in an int64";

    fn accept(value: &Object, _: Written) -> Option<Self> {
        (!matches!(value, Object::BigInt(_))).then(|| Self(to_int(value)))
    }
}

pub fn add(table: &mut Table) {
    table.add("int", |Whole(number): Whole| number);
    table.add("int64", |Whole(number): Whole| int64(number));
    table.add("float64", |value: Object| to_float(&value));
    table.add("atoi", |text: String| {
        text.parse().unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
            std::num::IntErrorKind::PosOverflow => i64::MAX,
            std::num::IntErrorKind::NegOverflow => i64::MIN,
            _ => 0,
        })
    });
    table.add("toDecimal", |value: Object| {
        format::text(&value).map(|text| int64(i64::from_str_radix(&text.to_str(), 8).unwrap_or(0)))
    });

    let fold = |first: i64, rest: &[Whole], step: fn(i64, i64) -> i64| {
        int64(rest.iter().map(|Whole(number)| *number).fold(first, step))
    };
    table.add("add", move |Rest(values): Rest<Whole>| fold(0, &values, i64::wrapping_add));
    table.add("add1", move |value: Whole| fold(1, &[value], i64::wrapping_add));
    table.add("sub", move |Whole(a): Whole, b: Whole| fold(a, &[b], i64::wrapping_sub));
    for (names, step) in
        [("mul", i64::wrapping_mul as fn(_, _) -> _), ("max biggest", i64::max), ("min", i64::min)]
    {
        table.add(names, move |Whole(first): Whole, Rest(rest): Rest<Whole>| fold(first, &rest, step));
    }
    for (name, step) in [("div", i64::wrapping_div as fn(_, _) -> _), ("mod", i64::wrapping_rem)] {
        table.add(name, move |Whole(a): Whole, Whole(b): Whole| match b {
            0 => fail("cannot divide by zero"),
            divisor => Ok(int64(step(a, divisor))),
        });
    }

    table.add("addf", |Rest(values): Rest<Object>| in_decimal(&Object::Nil, &values, Decimal::plus));
    table.add("add1f", |value: Object| in_decimal(&value, &[1.into()], Decimal::plus));
    for (name, step) in
        [("subf", Decimal::minus as fn(_, _) -> _), ("mulf", Decimal::times), ("divf", Decimal::over)]
    {
        table.add(name, move |first: Object, Rest(rest): Rest<Object>| in_decimal(&first, &rest, step));
    }
    for (name, step) in [("maxf", f64::max as fn(_, _) -> _), ("minf", f64::min)] {
        table.add(name, move |first: Object, Rest(rest): Rest<Object>| {
            let step = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { step(a, b) };
            rest.iter().map(to_float).fold(to_float(&first), step)
        });
    }
    table.add("floor", |value: Object| to_float(&value).floor());
    table.add("ceil", |value: Object| to_float(&value).ceil());
    table.add("round", |value: Object, places: i64, Rest(threshold): Rest<f64>| {
        let scale = 10f64.powi(places.clamp(-400, 400) as i32);
        let scaled = to_float(&value) * scale;
        (if scaled.fract() >= *threshold.first().unwrap_or(&0.5) { scaled.ceil() } else { scaled.floor() })
            / scale
    });

    let list = |numbers: Vec<i64>| List::new(Element::Int, numbers.into_iter().map(Object::from).collect());
    table.add("until", move |end: i64| steps(0, end.into(), end.signum()).map(list));
    table.add("untilStep", move |start: i64, end: i64, step: i64| steps(start, end.into(), step).map(list));
    table.add("seq", seq);
}

pub fn int64(number: i64) -> Object {
    Object::Int(number, Int::Int64)
}

pub fn to_int(value: &Object) -> i64 {
    match value {
        Object::Int(_, Int::Duration) => 0,
        Object::Int(number, _) => *number,
        Object::Float(number) if number.abs() < i64::MAX as f64 => *number as i64,
        Object::Float(_) => i64::MIN,
        Object::Bool(flag) => i64::from(*flag),
        Object::Text(text) => {
            let text = text.to_str();
            let whole = text.trim_end_matches('0').strip_suffix('.').filter(|_| text.ends_with('0'));
            parse_integer(whole.unwrap_or(&text)).unwrap_or(0)
        }
        _ => 0,
    }
}

fn to_float(value: &Object) -> f64 {
    match value {
        Object::Float(number) => *number,
        Object::BigInt(digits) => parse_float(digits).unwrap_or(f64::INFINITY),
        Object::Text(text) => parse_float(&text.to_str()).unwrap_or(0.0),
        _ => to_int(value) as f64,
    }
}

/// From `start` up or down to just short of `end`.
fn steps(start: i64, end: i128, step: i64) -> Result<Vec<i64>> {
    let distance = (end - i128::from(start)) * i128::from(step.signum());
    let count = if distance > 0 { distance.unsigned_abs().div_ceil(step.unsigned_abs().into()) } else { 0 };
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    budget::room(count.saturating_mul(size_of::<Object>()))?;
    budget::spend(count)?;
    Ok((0..count as i64).map(|turn| start.wrapping_add(turn.wrapping_mul(step))).collect())
}

fn seq(Rest(bounds): Rest<i64>) -> Result<Buffer> {
    let (start, step, end) = match bounds[..] {
        [end] => (1, None, end),
        [start, end] => (start, None, end),
        [start, step, end] => (start, Some(step), end),
        _ => return Ok(Buffer::default()),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(start, i128::from(end) + i128::from(direction), step.unwrap_or(direction))?;
    strings::join(numbers.iter().map(i64::to_string), b" ")
}

/// Works in base ten, as Sprig does, so that `addf 0.1 0.2` is 0.3.
fn in_decimal(first: &Object, rest: &[Object], step: fn(Decimal, Decimal) -> Result<Decimal>) -> Result<f64> {
    let mut total = Decimal::new(to_float(first))?;
    for value in rest {
        budget::spend(total.digits.bits() as usize)?;
        total = step(total, Decimal::new(to_float(value))?)?;
    }
    Ok(format!("{}e{}", total.digits, total.exponent).parse().unwrap_or_default())
}

struct Decimal {
    digits: BigInt,
    exponent: i32,
}

impl Decimal {
    const DIVISION_EXPONENT: i32 = -16;

    fn new(number: f64) -> Result<Self> {
        if !number.is_finite() {
            return fail("cannot calculate with an infinite number or NaN");
        }
        let (text, exponent) = format::shortest_digits(number.abs());
        let digits: BigInt = text.parse().unwrap_or_default();
        Ok(Self {
            digits: if number < 0.0 { -digits } else { digits },
            exponent: exponent + 1 - text.len() as i32,
        })
    }

    /// The digits for a lower exponent.
    fn digits_at(&self, exponent: i32) -> BigInt {
        &self.digits * BigInt::from(10).pow(self.exponent.abs_diff(exponent))
    }

    fn plus(self, other: Self) -> Result<Self> {
        let exponent = self.exponent.min(other.exponent);
        Ok(Self { digits: self.digits_at(exponent) + other.digits_at(exponent), exponent })
    }

    fn minus(self, other: Self) -> Result<Self> {
        self.plus(Self { digits: -other.digits, ..other })
    }

    fn times(self, other: Self) -> Result<Self> {
        Ok(Self {
            digits: self.digits * other.digits,
            exponent: self.exponent.saturating_add(other.exponent),
        })
    }

    /// Rounds half away from zero.
    fn over(self, mut other: Self) -> Result<Self> {
        if other.digits.sign() == Sign::NoSign {
            return fail("cannot divide by zero");
        }
        other.exponent += Self::DIVISION_EXPONENT;
        let common = self.exponent.min(other.exponent);
        let (dividend, divisor) = (self.digits_at(common), other.digits_at(common));
        let rounded = (dividend.magnitude() * 2u8 + divisor.magnitude()) / (divisor.magnitude() * 2u8);
        let digits = BigInt::from_biguint(dividend.sign() * divisor.sign(), rounded);
        Ok(Self { digits, exponent: Self::DIVISION_EXPONENT })
    }
}
