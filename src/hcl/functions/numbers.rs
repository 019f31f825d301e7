//! Arithmetic, and network addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{ANY, Function};
use crate::diagnostic::{Diagnostic, Result};
use crate::hcl::convert::{computed, count, fail, number, text, whole};
use crate::value::Value;

const MAX_RANGE: usize = 1024;

pub const ALL: &[Function] = &[
    ("abs", 1, 1, |args| computed(number(&args[0])?.abs())),
    ("ceil", 1, 1, |args| computed(number(&args[0])?.ceil())),
    ("floor", 1, 1, |args| computed(number(&args[0])?.floor())),
    ("int", 1, 1, |args| computed(number(&args[0])?.trunc())),
    ("log", 2, 2, |args| finite(number(&args[0])?.ln() / number(&args[1])?.ln())),
    ("max", 1, ANY, |args| finite(numbers(args)?.into_iter().fold(f64::MIN, f64::max))),
    ("min", 1, ANY, |args| finite(numbers(args)?.into_iter().fold(f64::MAX, f64::min))),
    ("parseint", 2, 2, |args| {
        let (digits, base) = (text(&args[0])?, count(&args[1])? as u32);
        let parsed = (2..=36).contains(&base).then(|| i128::from_str_radix(&digits, base).ok()).flatten();
        parsed.map_or_else(
            || fail(format!("`{digits}` is not a number in base {base} (2 to 36)")),
            |n| finite(n as f64),
        )
    }),
    ("pow", 2, 2, |args| finite(number(&args[0])?.powf(number(&args[1])?))),
    ("range", 1, 3, range),
    ("signum", 1, 1, |args| finite(whole(&args[0])?.signum() as f64)),
    ("cidrhost", 2, 2, |args| {
        let (network, host) = (Network::parse(&args[0])?, whole(&args[1])?);
        let offset = match u128::try_from(host) {
            Ok(offset) => Some(offset).filter(|offset| *offset <= network.last_offset()),
            Err(_) => network.last_offset().checked_sub((host + 1).unsigned_abs().into()),
        };
        let offset = offset.ok_or_else(|| Diagnostic::new(format!("the network has no host {host}")))?;
        Ok(network.address(network.start + offset).into())
    }),
    ("cidrnetmask", 1, 1, |args| {
        Network::parse(&args[0]).map(|network| network.address(!network.last_offset()).into())
    }),
    ("cidrsubnet", 3, 3, |args| {
        let (network, position) = (Network::parse(&args[0])?, whole(&args[2])?);
        let size = network.narrowed(&args[1])?.last_offset().saturating_add(1);
        network
            .subnet(&args[1], u128::try_from(position).ok().and_then(|position| position.checked_mul(size)))
    }),
    ("cidrsubnets", 1, ANY, |args| {
        let (network, mut free) = (Network::parse(&args[0])?, Some(0_u128));
        let subnets = args[1..].iter().map(|bits| {
            let size = network.narrowed(bits)?.last_offset().saturating_add(1);
            let offset = free.and_then(|free| free.checked_next_multiple_of(size));
            free = offset.and_then(|offset| offset.checked_add(size));
            network.subnet(bits, offset)
        });
        subnets.collect::<Result<Vec<_>>>().map(Value::list)
    }),
];

fn numbers(args: &[Value]) -> Result<Vec<f64>> {
    args.iter().map(number).collect()
}

fn finite(number: f64) -> Result<Value> {
    computed(number).map(|_| Value::Float(number))
}

fn range(args: &[Value]) -> Result<Value> {
    let numbers = numbers(args)?;
    let (start, end) = if let [start, end, ..] = numbers[..] { (start, end) } else { (0.0, numbers[0]) };
    let step = numbers.get(2).copied().unwrap_or(if end < start { -1.0 } else { 1.0 });
    let length = ((end - start) / step).ceil();
    if !(0.0..=MAX_RANGE as f64).contains(&length) {
        return fail(format!("the step must lead from the start to the end in {MAX_RANGE} items at most"));
    }
    (0..length as u32)
        .map(|position| computed(start + step * f64::from(position)))
        .collect::<Result<Vec<_>>>()
        .map(Value::list)
}

#[derive(Clone, Copy)]
struct Network {
    start: u128,
    prefix: usize,
    width: usize,
}

impl Network {
    fn parse(value: &Value) -> Result<Self> {
        let written = text(value)?;
        let parsed = written.split_once('/').and_then(|(address, prefix)| {
            let (start, width) = match address.parse().ok()? {
                IpAddr::V4(address) => (address.to_bits().into(), 32),
                IpAddr::V6(address) => (address.to_bits(), 128),
            };
            let network =
                Self { start, width, prefix: prefix.parse().ok().filter(|prefix| *prefix <= width)? };
            Some(Self { start: start & !network.last_offset(), ..network })
        });
        parsed.ok_or_else(|| Diagnostic::new(format!("`{written}` is not a network such as 10.0.0.0/16")))
    }

    fn last_offset(self) -> u128 {
        u128::MAX.unbounded_shr((128 - self.width + self.prefix) as u32)
    }

    fn address(self, bits: u128) -> String {
        if self.width == 32 {
            Ipv4Addr::from_bits(bits as u32).to_string()
        } else {
            Ipv6Addr::from_bits(bits).to_string()
        }
    }

    fn narrowed(self, bits: &Value) -> Result<Self> {
        let prefix = self.prefix + count(bits)?;
        if prefix > self.width {
            fail(format!("a prefix of {prefix} bits is too long"))
        } else {
            Ok(Self { prefix, ..self })
        }
    }

    fn subnet(self, bits: &Value, offset: Option<u128>) -> Result<Value> {
        let Some(offset) = offset.filter(|offset| *offset <= self.last_offset()) else {
            return fail("the network has no room for that subnet");
        };
        Ok(format!("{}/{}", self.address(self.start + offset), self.narrowed(bits)?.prefix).into())
    }
}
