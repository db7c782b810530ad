//! Parses `--output`.

use std::str::FromStr;

use pennant_query::json_path::JsonPath;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format {
    Table { wide: bool },
    Columns(Vec<CustomColumn>),
    Name,
    Json,
    Yaml,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CustomColumn {
    pub heading: String,
    pub path: String,
}

impl CustomColumn {
    fn parse(text: &str) -> Result<Self, String> {
        match text.split_once(':') {
            Some((heading, path)) => Ok(Self { heading: heading.into(), path: json_path(path)? }),
            None => Err(format!("write the column {text:?} as HEADING:JSONPATH, such as NAME:.metadata.name")),
        }
    }
}

pub fn json_path(text: &str) -> Result<String, String> {
    JsonPath::parse(text).map(|_| text.into()).map_err(|error| error.to_string())
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(columns) = text.strip_prefix("custom-columns=") {
            return columns.split(',').map(CustomColumn::parse).collect::<Result<_, _>>().map(Self::Columns);
        }
        match text {
            "" => Ok(Self::Table { wide: false }),
            "wide" => Ok(Self::Table { wide: true }),
            "name" => Ok(Self::Name),
            "json" => Ok(Self::Json),
            "yaml" => Ok(Self::Yaml),
            _ => Err("use wide, name, json, yaml or custom-columns=HEADING:JSONPATH,…".into()),
        }
    }
}
