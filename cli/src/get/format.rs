//! Parses `--output`.

use std::str::FromStr;

use pennant_query::json_path::JsonPath;

use super::template::Template;

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    Table { wide: bool },
    Columns(Vec<CustomColumn>),
    Name,
    Json,
    Yaml,
    Template { template: Template, as_json: bool },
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
        let template = |text: &str, as_json| Ok(Self::Template { template: text.parse()?, as_json });
        match text.split_once('=').map_or((text, None), |(name, argument)| (name, Some(argument))) {
            ("", None) => Ok(Self::Table { wide: false }),
            ("wide", None) => Ok(Self::Table { wide: true }),
            ("name", None) => Ok(Self::Name),
            ("json", None) => Ok(Self::Json),
            ("yaml", None) => Ok(Self::Yaml),
            ("custom-columns", Some(columns)) => {
                columns.split(',').map(CustomColumn::parse).collect::<Result<_, _>>().map(Self::Columns)
            }
            ("jsonpath", Some(text)) => template(text, false),
            ("jsonpath-as-json", Some(text)) => template(text, true),
            ("jsonpath-file", Some(file)) => {
                template(&std::fs::read_to_string(file).map_err(|error| format!("cannot read {file}: {error}"))?, false)
            }
            _ => {
                Err("use wide, name, json, yaml, jsonpath=TEMPLATE, jsonpath-as-json=TEMPLATE, jsonpath-file=FILE or \
                      custom-columns=HEADING:JSONPATH,…"
                    .into())
            }
        }
    }
}
