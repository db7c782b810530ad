//! Converts values between JSON and the interpreter's types.

use std::collections::HashMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use cel::common::{
    types::{
        CelBool, CelBytes, CelDouble, CelDuration, CelInt, CelList, CelMap, CelMapKey, CelNull, CelOptional, CelString,
        CelTimestamp, CelType, CelUInt,
    },
    value::Val,
};
use chrono::SecondsFormat;
use serde_json::Value;

use crate::quantity::Quantity;

/// Texts are borrowed, and whole numbers become `int`, so that `replicas + 1` works.
pub fn from_json<'v>(value: &'v Value) -> Box<dyn Val + 'v> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(truth) => Box::new(CelBool::from(*truth)),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(list) => Box::new(CelList::from(list.iter().map(from_json).collect::<Vec<_>>())),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| (CelMapKey::from(key.as_str()), from_json(value)));
            Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
        }
    }
}

/// What an optional holds, or the value itself. Null is not present.
pub fn present<'a, 'v>(value: &'a (dyn Val + 'v)) -> Option<&'a (dyn Val + 'v)> {
    match value.downcast_ref::<CelOptional>() {
        Some(optional) => present(optional.option()?),
        None if value.downcast_ref::<CelNull>().is_some() => None,
        None => Some(value),
    }
}

pub fn describe(value: &dyn Val) -> String {
    format!("a value of type {}", value.get_type().name())
}

pub fn to_json<'v>(value: &(dyn Val + 'v)) -> Result<Value, String> {
    let Some(value) = present(value) else { return Ok(Value::Null) };
    if let Some(list) = value.downcast_ref::<CelList>() {
        return list.inner().iter().map(|element| to_json(element.as_ref())).collect();
    }
    if let Some(map) = value.downcast_ref::<CelMap>() {
        let mut entries: Vec<_> = map.inner().iter().collect();
        entries.sort_by_key(|(key, _)| *key);
        let entries = entries.into_iter().map(|(key, value)| match to_json(key.inner())? {
            Value::String(key) => Ok((key, to_json(value.as_ref())?)),
            key => Ok((key.to_string(), to_json(value.as_ref())?)),
        });
        return entries.collect::<Result<_, _>>().map(Value::Object);
    }
    if let Some(number) = value.downcast_ref::<CelDouble>().map(|number| *number.inner()) {
        return if number.is_finite() { Ok(number.into()) } else { Err(format!("it gives {number}")) };
    }
    scalar(value).ok_or_else(|| format!("{} cannot be a cell", describe(value)))
}

fn scalar(value: &dyn Val) -> Option<Value> {
    if let Some(text) = value.downcast_ref::<CelString>() {
        Some(text.inner().into())
    } else if let Some(number) = value.downcast_ref::<CelInt>() {
        Some((*number.inner()).into())
    } else if let Some(number) = value.downcast_ref::<CelUInt>() {
        Some((*number.inner()).into())
    } else if let Some(truth) = value.downcast_ref::<CelBool>() {
        Some((*truth.inner()).into())
    } else if let Some(time) = value.downcast_ref::<CelTimestamp>() {
        Some(time.inner().to_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true).into())
    } else if let Some(duration) = value.downcast_ref::<CelDuration>() {
        Some(format!("{}s", duration.inner().as_seconds_f64()).into())
    } else if let Some(quantity) = value.downcast_ref::<Quantity>() {
        Some(quantity.to_json())
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        Some(STANDARD.encode(bytes.inner()).into())
    } else {
        value.downcast_ref::<CelType>().map(|type_| type_.name().into())
    }
}
