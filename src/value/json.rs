//! Values to and from JSON.

use serde_json::Value as Json;

use super::Value;

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => {
                number.as_i64().map_or_else(|| Self::Float(number.as_f64().unwrap_or(f64::NAN)), Self::Int)
            }
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(items),
            Json::Object(entries) => Self::map(entries.iter().map(|(key, value)| (key.as_str(), value))),
        }
    }
}

impl Value {
    pub fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Int(number) => (*number).into(),
            // As the API server reads it.
            Self::BigInt(digits) => digits.parse::<f64>().ok().into(),
            // As Go writes it. The API server takes no `2.0` for an integer.
            Self::Float(number) if number.fract() == 0.0 && number.abs() < 1e18 => (*number as i64).into(),
            Self::Float(number) => (*number).into(),
            Self::String(text) | Self::Timestamp(text) => (**text).into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(map) => map.iter().map(|(key, value)| (key.to_string(), value.to_json())).collect(),
        }
    }
}
