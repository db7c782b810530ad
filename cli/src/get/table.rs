//! Rows as the lines of a table, cell for cell as kubectl prints them, after a column for the cluster.

use pennant_api::names::CLUSTER_LABEL;
use pennant_query::{
    json_path::JsonPath,
    pages::Heading,
    table::{align, harmless},
};
use serde_json::Value;

use super::{collect::Row, format::CustomColumn};

const NONE: &str = "<none>";

/// One table, which a watch goes on adding to.
pub struct Table {
    columns: Vec<Column>,
    widths: Vec<usize>,
}

struct Column {
    heading: String,
    source: Source,
}

impl Column {
    fn cluster() -> Self {
        Self { heading: "CLUSTER".into(), source: Source::Cluster }
    }
}

#[derive(Clone, PartialEq)]
enum Source {
    Cluster,
    Namespace,
    Name {
        with_kind: bool,
    },
    /// The cell under a heading. `earlier` counts the headings of the same name before it.
    Cell {
        heading: String,
        earlier: usize,
    },
    /// What the JSONPath at this position found.
    Found(usize),
    Label(String),
    AllLabels,
}

impl Table {
    /// Members whose versions of a kind differ are merged by heading.
    pub fn of_kind(rows: &[Row], wide: bool, all_namespaces: bool, with_kind: bool) -> Self {
        let mut columns = vec![Column::cluster()];
        if all_namespaces && rows.iter().any(|row| row.listing.namespaced) {
            columns.push(Column { heading: "NAMESPACE".into(), source: Source::Namespace });
        }
        let mut listings: Vec<_> = rows.iter().map(|row| &row.listing).collect();
        listings.dedup();
        let name_alone = [Heading { name: "Name".into(), format: "name".into(), ..Heading::default() }];
        for listing in listings {
            let headings = if listing.headings.is_empty() { &name_alone } else { listing.headings.as_slice() };
            for (index, heading) in headings.iter().enumerate().filter(|(_, heading)| wide || heading.priority == 0) {
                let earlier = headings[..index].iter().filter(|other| other.name == heading.name).count();
                let source = match heading.format.as_str() {
                    "name" if earlier == 0 && heading.name == "Name" => Source::Name { with_kind },
                    _ => Source::Cell { heading: heading.name.clone(), earlier },
                };
                if !columns.iter().any(|known| known.source == source) {
                    columns.push(Column { heading: harmless(&heading.name.to_uppercase()), source });
                }
            }
        }
        Self { columns, widths: Vec::new() }
    }

    /// Adds the columns of `-L` and `--show-labels`.
    pub fn with_labels(mut self, keys: &[String], all: bool) -> Self {
        for key in keys {
            let heading = key.rsplit('/').next().unwrap_or_default().to_uppercase();
            self.columns.push(Column { heading, source: Source::Label(key.clone()) });
        }
        if all {
            self.columns.push(Column { heading: "LABELS".into(), source: Source::AllLabels });
        }
        self
    }

    /// The cluster comes first, unless a column asks for its annotation.
    pub fn of_columns(custom: &[CustomColumn]) -> Self {
        let annotation = JsonPath::parse(&format!(".metadata.annotations['{CLUSTER_LABEL}']"));
        let mut columns = Vec::new();
        for (index, CustomColumn { heading, path }) in custom.iter().enumerate() {
            let source = if JsonPath::parse(path) == annotation { Source::Cluster } else { Source::Found(index) };
            columns.push(Column { heading: heading.clone(), source });
        }
        if !columns.iter().any(|column| column.source == Source::Cluster) {
            columns.insert(0, Column::cluster());
        }
        Self { columns, widths: Vec::new() }
    }

    pub fn text(&mut self, rows: &[Row], with_headings: bool) -> String {
        let mut lines = Vec::with_capacity(rows.len() + 1);
        if with_headings {
            lines.push(self.columns.iter().map(|column| column.heading.clone()).collect());
        }
        for row in rows {
            lines.push(self.columns.iter().map(|column| cell(row, &column.source)).collect());
        }
        align(&lines, &mut self.widths)
    }
}

/// `deployment.apps/web`.
pub fn kind_and_name(Row { listing, object, .. }: &Row) -> String {
    let dot = if listing.group.is_empty() { "" } else { "." };
    harmless(&format!("{}{dot}{}/{}", listing.kind.to_lowercase(), listing.group, object.name))
}

fn cell(row: &Row, source: &Source) -> String {
    let Row { cluster, listing, object } = row;
    // A table that shows labels has them looked up by the first JSONPath.
    let labels = || object.found.first()?.first()?.as_object().filter(|labels| !labels.is_empty());
    let text = match source {
        Source::Cluster => return cluster.to_string(),
        Source::Name { with_kind: true } => return kind_and_name(row),
        Source::Name { with_kind: false } => object.name.clone(),
        Source::Namespace => object.namespace.clone(),
        Source::Cell { heading, earlier } => {
            let mut cells = listing.headings.iter().zip(&object.cells).filter(|(other, _)| other.name == *heading);
            match cells.nth(*earlier) {
                Some((_, Value::Null)) => String::new(),
                Some((_, value)) => as_go_prints(value),
                None => NONE.into(),
            }
        }
        Source::Label(key) => labels().and_then(|labels| labels.get(key)).map(as_go_prints).unwrap_or_default(),
        Source::AllLabels => labels().map_or(NONE.into(), |labels| {
            labels.iter().map(|(key, value)| format!("{key}={}", as_go_prints(value))).collect::<Vec<_>>().join(",")
        }),
        Source::Found(index) => match object.found.get(*index).filter(|found| !found.is_empty()) {
            Some(found) => found.iter().map(as_go_prints).collect::<Vec<_>>().join(","),
            None => NONE.into(),
        },
    };
    match text.split_once(['\n', '\r', '\x0c']) {
        Some((first_line, _)) => harmless(&format!("{first_line}...")),
        None => harmless(&text),
    }
}

fn as_go_prints(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".into(),
        Value::String(text) => text.clone(),
        Value::Array(list) => format!("[{}]", list.iter().map(as_go_prints).collect::<Vec<_>>().join(" ")),
        Value::Object(map) => {
            let entries: Vec<_> = map.iter().map(|(key, value)| format!("{key}:{}", as_go_prints(value))).collect();
            format!("map[{}]", entries.join(" "))
        }
        other => other.to_string(),
    }
}
