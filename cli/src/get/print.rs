//! Writes rows to standard output in the form that was asked for.

use std::{
    collections::BTreeMap,
    io::{self, BufWriter, IsTerminal, Write},
};

use pennant_api::names::CLUSTER_LABEL;
use pennant_query::{order::Key, table::harmless};
use pennant_runtime::escape;
use serde_json::{Value, json};

use super::{
    args::Args,
    collect::Row,
    format::Format,
    table::{Table, kind_and_name},
    template::indented_json,
    wanted::{self, Wanted},
};
use crate::pack::output;

pub struct Printer {
    format: Format,
    all_namespaces: bool,
    with_headings: bool,
    several_kinds: bool,
    label_columns: Vec<String>,
    show_labels: bool,
    /// One object was asked for, so kubectl would give a template that object and not a `List`.
    is_one_object: bool,
    /// More than one cluster is selected, so what a template makes of each object needs a line of its own.
    several_clusters: bool,
    /// The JSONPath to sort by, which is the last that the members looked up.
    sort_by: Option<String>,
    /// The tables that have been begun, by resource.
    tables: BTreeMap<usize, Table>,
    out: BufWriter<io::Stdout>,
}

impl Printer {
    pub fn new(args: &Args, wanted: &[Wanted], several_clusters: bool) -> Self {
        Self {
            format: args.output.clone(),
            all_namespaces: args.all_namespaces,
            with_headings: !args.no_headers,
            several_kinds: wanted.len() > 1,
            label_columns: args.label_columns.clone(),
            show_labels: args.show_labels,
            is_one_object: wanted::is_one_object(wanted),
            several_clusters,
            sort_by: args.sort_by.clone(),
            tables: BTreeMap::new(),
            out: BufWriter::new(io::stdout()),
        }
    }

    /// Prints a whole answer, in which objects make one `List`.
    pub fn list(&mut self, mut rows: Vec<Row>) -> anyhow::Result<()> {
        let is_sortable = rows.is_empty() || rows.iter().any(|row| sort_value(row).is_some());
        if let Some(path) = &self.sort_by
            && !is_sortable
        {
            anyhow::bail!("--sort-by: no object has a field at {path}");
        }
        let layout = match &self.format {
            Format::Template { template, as_json } if template.reads_items || !self.is_one_object => {
                self.sort(&mut rows);
                let mut list = json!({"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}});
                list["items"] = rows.iter().map(annotated).collect::<io::Result<_>>()?;
                self.write_filled(&template.fill(&list, *as_json))?;
                return Ok(self.out.flush()?);
            }
            Format::Json => JSON_LIST,
            Format::Yaml if rows.is_empty() => EMPTY_YAML_LIST,
            Format::Yaml => YAML_LIST,
            _ => return Ok(self.changes(rows)?),
        };
        self.sort(&mut rows);
        let ListLayout { head, separator, first_indent, indent, tail } = layout;
        self.out.write_all(head.as_bytes())?;
        for (index, row) in rows.iter().enumerate() {
            let text = self.document(row)?;
            let text = text.strip_suffix('\n').unwrap_or(&text).replace('\n', &format!("\n{indent}"));
            write!(self.out, "{}\n{first_indent}{text}", if index == 0 { "" } else { separator })?;
        }
        self.out.write_all(tail.as_bytes())?;
        Ok(self.out.flush()?)
    }

    /// Prints more rows. Objects come one document after the other, as from `kubectl get -w`.
    pub fn changes(&mut self, mut rows: Vec<Row>) -> io::Result<()> {
        self.sort(&mut rows);
        for rows in rows.chunk_by(|a, b| a.object.resource == b.object.resource) {
            let resource = rows[0].object.resource;
            let is_first = self.tables.is_empty();
            let is_new = !self.tables.contains_key(&resource);
            let table = match &self.format {
                Format::Table { wide } => self.tables.entry(resource).or_insert_with(|| {
                    Table::of_kind(rows, *wide, self.all_namespaces, self.several_kinds)
                        .with_labels(&self.label_columns, self.show_labels)
                }),
                Format::Columns(columns) => self.tables.entry(resource).or_insert_with(|| Table::of_columns(columns)),
                Format::Name | Format::Json | Format::Yaml | Format::Template { .. } => {
                    rows.iter().try_for_each(|row| self.single(row))?;
                    continue;
                }
            };
            let with_headings = is_new && self.with_headings;
            if with_headings && !is_first {
                writeln!(self.out)?;
            }
            self.out.write_all(table.text(rows, with_headings).as_bytes())?;
        }
        self.out.flush()
    }

    fn single(&mut self, row: &Row) -> io::Result<()> {
        match &self.format {
            Format::Template { template, as_json } => {
                let text = template.fill(&annotated(row)?, *as_json);
                let needs_end = self.several_clusters && !text.ends_with('\n');
                self.write_filled(&if needs_end { text + "\n" } else { text })
            }
            Format::Name => writeln!(self.out, "{}/{}", row.cluster, kind_and_name(row)),
            Format::Yaml => write!(self.out, "---\n{}", self.document(row)?),
            _ => writeln!(self.out, "{}", self.document(row)?),
        }
    }

    /// A script gets a member's text as it is. A terminal must not act on it.
    fn write_filled(&mut self, text: &str) -> io::Result<()> {
        if !self.out.get_ref().is_terminal() {
            return self.out.write_all(text.as_bytes());
        }
        let shown = |c: char| if matches!(c, ' ' | '\t' | '\n') { c.into() } else { harmless(&c.to_string()) };
        self.out.write_all(text.chars().map(shown).collect::<String>().as_bytes())
    }

    fn document(&self, row: &Row) -> io::Result<String> {
        let object = annotated(row)?;
        Ok(if self.format == Format::Yaml { output::text(&object) } else { escape::for_yaml(indented_json(&object)) })
    }

    /// The sort is stable, and the rows come by cluster and then in each member's own order.
    fn sort(&self, rows: &mut [Row]) {
        rows.sort_by_cached_key(|row| {
            let value = if self.sort_by.is_some() { sort_value(row) } else { None };
            (row.object.resource, value.map(|value| Key::default().value(value, false)))
        });
    }
}

/// The text around the items of a `List`, as kubectl writes it.
struct ListLayout {
    head: &'static str,
    separator: &'static str,
    /// Before an item's first line, and before its others.
    first_indent: &'static str,
    indent: &'static str,
    tail: &'static str,
}

const JSON_LIST: ListLayout = ListLayout {
    head: "{\n    \"apiVersion\": \"v1\",\n    \"items\": [",
    separator: ",",
    first_indent: "        ",
    indent: "        ",
    tail: "\n    ],\n    \"kind\": \"List\",\n    \"metadata\": {\n        \"resourceVersion\": \"\"\n    }\n}\n",
};
const YAML_LIST: ListLayout = ListLayout {
    head: "apiVersion: v1\nitems:",
    separator: "",
    first_indent: "- ",
    indent: "  ",
    tail: "\nkind: List\nmetadata:\n  resourceVersion: \"\"\n",
};
const EMPTY_YAML_LIST: ListLayout = ListLayout { head: "apiVersion: v1\nitems: []", ..YAML_LIST };

/// The whole object, annotated with its cluster in place of anything that the member put there.
fn annotated(row: &Row) -> io::Result<Value> {
    let mut object = row.object.whole.as_ref().map_or(Ok(Value::Null), |whole| serde_json::from_str(whole.get()))?;
    let metadata = as_map(&mut object).entry("metadata").or_insert(Value::Null);
    let annotations = as_map(metadata).entry("annotations").or_insert(Value::Null);
    as_map(annotations).insert(CLUSTER_LABEL.into(), json!(row.cluster));
    Ok(object)
}

/// Makes a map of whatever a member sent.
fn as_map(value: &mut Value) -> &mut serde_json::Map<String, Value> {
    match value {
        Value::Object(map) => map,
        other => {
            *other = json!({});
            as_map(other)
        }
    }
}

fn sort_value(row: &Row) -> Option<&Value> {
    row.object.found.last()?.first().filter(|value| !value.is_null())
}
