//! The order, groups and limit of one result, as members and the hub both apply them.

use pennant_api::query::{OrderBy, ResourceQuery};
use pennant_expression::spelling::alternatives;
use serde_json::Value;

use crate::{answer::Entry, order::Key};

pub const COUNT: &str = "count";
pub const CLUSTERS: &str = "clusters";
pub const LAST_SEEN: &str = "lastSeen";
const IDENTITY: [&str; 3] = ["cluster", "namespace", "name"];

#[derive(Debug)]
pub struct Shape {
    pub limit: usize,
    /// The names of the query's own columns. Empty for kubectl's, which only members know.
    pub declared: Vec<String>,
    pub order_by: Vec<OrderBy>,
    pub group_by: Vec<String>,
    pub aggregates: Vec<Aggregate>,
}

#[derive(Debug)]
pub struct Aggregate {
    pub name: String,
    pub operation: Operation,
    pub column: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Sum,
    Min,
    Max,
}

/// What a name in `orderBy` or `groupBy` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Cluster,
    Namespace,
    Name,
    Cell,
}

impl Aggregate {
    fn new(spec: &pennant_api::query::Aggregate) -> Result<Self, String> {
        let (operation, column) = match (&spec.sum, &spec.min, &spec.max) {
            (Some(column), None, None) => (Operation::Sum, column),
            (None, Some(column), None) => (Operation::Min, column),
            (None, None, Some(column)) => (Operation::Max, column),
            _ => return Err(format!("aggregate: set exactly one of sum, min and max for {}", spec.name)),
        };
        Ok(Self { name: spec.name.clone(), operation, column: column.clone() })
    }
}

impl Shape {
    /// The error starts with the field at fault.
    pub fn new(query: &ResourceQuery) -> Result<Self, String> {
        let mut shape = Self {
            limit: query.limit as usize,
            declared: query.columns.iter().map(|column| column.name.clone()).collect(),
            order_by: query.order_by.clone(),
            group_by: query.group_by.clone(),
            aggregates: query.aggregate.iter().map(Aggregate::new).collect::<Result<_, _>>()?,
        };
        shape.check()?;
        if shape.order_by.is_empty() && shape.is_grouped() {
            shape.order_by.push(OrderBy { column: COUNT.into(), descending: true });
        } else if shape.order_by.is_empty() && shape.declared.is_empty() && names_events(&query.resource) {
            shape.order_by.push(OrderBy { column: LAST_SEEN.into(), descending: true });
        }
        Ok(shape)
    }

    fn check(&self) -> Result<(), String> {
        let group_columns = self.group_columns();
        check_unique("columns", &self.declared)?;
        check_unique("groupBy and aggregate", &group_columns)?;
        if self.is_grouped() {
            let known: Vec<_> = group_columns.iter().map(String::as_str).chain([COUNT, CLUSTERS]).collect();
            if let Some(OrderBy { column, .. }) = self.order_by.iter().find(|step| !known.contains(&&*step.column)) {
                return Err(format!("orderBy: a group has no column {column}; {}", alternatives(column, &known)));
            }
        }
        if self.declared.is_empty() { Ok(()) } else { self.check_columns(&self.declared) }
    }

    /// Finds a column that is named and is not among `columns`.
    pub fn check_columns(&self, columns: &[String]) -> Result<(), String> {
        let cells: Vec<_> = columns.iter().map(String::as_str).collect();
        let fields = [&cells[..], &IDENTITY].concat();
        if !self.is_grouped() {
            for step in &self.order_by {
                check_known("orderBy", &step.column, &fields)?;
            }
        }
        for name in &self.group_by {
            check_known("groupBy", name, &fields)?;
        }
        for aggregate in &self.aggregates {
            check_known("aggregate", &aggregate.column, &cells)?;
        }
        Ok(())
    }

    pub fn is_grouped(&self) -> bool {
        !self.group_by.is_empty() || !self.aggregates.is_empty()
    }

    /// The keys of a group's cells.
    pub fn group_columns(&self) -> Vec<String> {
        self.group_by.iter().chain(self.aggregates.iter().map(|aggregate| &aggregate.name)).cloned().collect()
    }

    /// A column of the query's own hides the row's cluster, namespace or name. One of kubectl's does not.
    pub fn field(&self, name: &str) -> Field {
        match name {
            _ if self.declared.iter().any(|declared| declared == name) => Field::Cell,
            "cluster" => Field::Cluster,
            "namespace" => Field::Namespace,
            "name" => Field::Name,
            _ => Field::Cell,
        }
    }

    /// Where a row belongs. Among one member's rows, the name of the cluster makes no difference.
    pub fn row_key(&self, cluster: &str, columns: &[String], entry: &Entry) -> Key {
        let Entry(namespace, name, position, cells) = entry;
        let mut key = Key::default();
        for OrderBy { column, descending } in &self.order_by {
            key = match self.field(column) {
                Field::Cluster => key.text(cluster, *descending),
                Field::Namespace => key.text(namespace, *descending),
                Field::Name => key.text(name, *descending),
                Field::Cell => key.value(cell(columns, cells, column), *descending),
            };
        }
        key.text(cluster, false).text(namespace, false).text(name, false).position(*position)
    }
}

fn check_unique(field: &str, names: &[String]) -> Result<(), String> {
    for (index, name) in names.iter().enumerate() {
        if names[..index].contains(name) {
            return Err(format!("{field}: the name {name} is used twice"));
        }
    }
    Ok(())
}

fn check_known(field: &str, name: &str, known: &[&str]) -> Result<(), String> {
    if known.contains(&name) {
        return Ok(());
    }
    Err(format!("{field}: there is no column {name}; {}", alternatives(name, known)))
}

/// Null if this member's version of the kind has no such column.
pub fn cell<'a>(columns: &[String], cells: &'a [Value], name: &str) -> &'a Value {
    columns.iter().position(|column| column == name).and_then(|index| cells.get(index)).unwrap_or(&Value::Null)
}

/// Goes by the spelling, since the hub does not resolve resources and must come to the same order as its members.
fn names_events(resource: &str) -> bool {
    let resource = resource.to_lowercase();
    let (name, place) = resource.split_once('.').unwrap_or((&resource, ""));
    let group = place.strip_prefix("v1.").unwrap_or(place);
    ["ev", "event", "events"].contains(&name) && "events.k8s.io".starts_with(group)
}
