//! Merges rows into groups on a member, and members' groups into the fleet's on the hub.

use std::{cmp::Ordering, collections::BTreeMap};

use pennant_api::query::Row;
use pennant_expression::Quantity;
use serde_json::Value;

use crate::{
    answer::{Entry, Figure, Group},
    order::{Key, is_measurable},
    shape::{COUNT, Field, Operation, Shape, cell},
};

/// The group that one row makes alone.
pub struct RowGroup {
    pub group: Group,
    /// What is wrong with the first input that cannot be aggregated.
    pub error: Option<String>,
}

pub fn of_row(shape: &Shape, columns: &[String], entry: &Entry) -> RowGroup {
    let Entry(namespace, name, _, cells) = entry;
    let key = shape.group_by.iter().map(|column| match shape.field(column) {
        Field::Cluster => Value::Null,
        Field::Namespace if namespace.is_empty() => Value::Null,
        Field::Namespace => namespace.as_str().into(),
        Field::Name => name.as_str().into(),
        Field::Cell => cell(columns, cells, column).clone(),
    });
    let mut figures = Vec::with_capacity(shape.aggregates.len());
    let mut error = None;
    for aggregate in &shape.aggregates {
        let input = cell(columns, cells, &aggregate.column);
        let figure = Figure::of(aggregate.operation, input);
        if figure.is_none() && !input.is_null() && error.is_none() {
            error = Some(format!("aggregate {}: {input} is not a number or a quantity", aggregate.name));
        }
        figures.push(figure);
    }
    RowGroup { group: Group { key: key.collect(), count: 1, figures }, error }
}

impl Figure {
    fn of(operation: Operation, input: &Value) -> Option<Self> {
        match operation {
            Operation::Sum => Quantity::of(input).map(Self::Sum),
            Operation::Min if is_measurable(input) => Some(Self::Min(input.clone())),
            Operation::Max if is_measurable(input) => Some(Self::Max(input.clone())),
            Operation::Min | Operation::Max => None,
        }
    }

    pub(crate) fn operation(&self) -> Operation {
        match self {
            Self::Sum(_) => Operation::Sum,
            Self::Min(_) => Operation::Min,
            Self::Max(_) => Operation::Max,
        }
    }

    fn merge(&mut self, other: Self) {
        match (self, other) {
            (Self::Sum(sum), Self::Sum(term)) => *sum = sum.plus(term),
            (Self::Min(least), Self::Min(other)) if compare(&other, least).is_lt() => *least = other,
            (Self::Max(greatest), Self::Max(other)) if compare(&other, greatest).is_gt() => *greatest = other,
            _ => {}
        }
    }
}

/// Between equal values such as 1Ki and 1024 the text decides, or the order of arrival would.
fn compare(left: &Value, right: &Value) -> Ordering {
    let by_value = Key::default().value(left, false).cmp(&Key::default().value(right, false));
    by_value.then_with(|| left.to_string().cmp(&right.to_string()))
}

fn to_cell(figure: Option<Figure>) -> Value {
    match figure {
        Some(Figure::Sum(sum)) => sum.to_json(),
        Some(Figure::Min(value) | Figure::Max(value)) => value,
        None => Value::Null,
    }
}

/// Groups by key, up to a cap on their number and on the bytes of their keys.
pub struct Groups {
    merged: BTreeMap<String, MergedGroup>,
    max_groups: usize,
    key_bytes_left: usize,
    pub overflowed: bool,
}

pub struct MergedGroup {
    pub group: Group,
    /// How many were merged into it: on the hub, the clusters.
    parts: u64,
    stale_parts: u64,
}

impl Groups {
    pub fn new(max_groups: usize, max_key_bytes: usize) -> Self {
        Self { merged: BTreeMap::new(), max_groups, key_bytes_left: max_key_bytes, overflowed: false }
    }

    pub fn add(&mut self, group: Group, stale: bool) {
        let key = serde_json::to_string(&group.key).unwrap_or_default();
        if let Some(merged) = self.merged.get_mut(&key) {
            merged.merge(group, stale);
        } else if self.merged.len() < self.max_groups && key.len() <= self.key_bytes_left {
            self.key_bytes_left -= key.len();
            self.merged.insert(key, MergedGroup { group, parts: 1, stale_parts: stale.into() });
        } else {
            self.overflowed = true;
        }
    }

    pub fn count(&self) -> u64 {
        self.merged.len() as u64
    }

    /// How many groups some current answer has.
    pub fn count_current(&self) -> u64 {
        self.merged.values().filter(|merged| merged.parts > merged.stale_parts).count() as u64
    }

    /// In the order of the result. Ties go by the key.
    pub fn sorted(self, shape: &Shape) -> Vec<MergedGroup> {
        let mut groups: Vec<_> = self.merged.into_values().collect();
        groups.sort_by_cached_key(|merged| merged.sort_key(shape));
        groups
    }
}

impl MergedGroup {
    fn merge(&mut self, other: Group, stale: bool) {
        self.group.count = self.group.count.saturating_add(other.count);
        self.parts += 1;
        self.stale_parts += u64::from(stale);
        for (figure, other) in self.group.figures.iter_mut().zip(other.figures) {
            match (figure, other) {
                (Some(figure), Some(other)) => figure.merge(other),
                (figure @ None, other) => *figure = other,
                (Some(_), None) => {}
            }
        }
    }

    fn sort_key(&self, shape: &Shape) -> Key {
        let mut key = Key::default();
        for step in &shape.order_by {
            key = self.append_column(key, shape, &step.column, step.descending);
        }
        for column in &shape.group_by {
            key = self.append_column(key, shape, column, false);
        }
        key
    }

    /// `column` is an entry of `groupBy` or `aggregate`, or else `count` or `clusters`.
    fn append_column(&self, key: Key, shape: &Shape, column: &str, descending: bool) -> Key {
        if let Some((_, value)) = shape.group_by.iter().zip(&self.group.key).find(|(name, _)| *name == column) {
            return match value {
                Value::String(name) if shape.field(column) != Field::Cell => key.text(name, descending),
                value => key.value(value, descending),
            };
        }
        let mut figures = shape.aggregates.iter().zip(&self.group.figures);
        if let Some((_, figure)) = figures.find(|(aggregate, _)| aggregate.name == column) {
            return key.value(&to_cell(figure.clone()), descending);
        }
        let count = if column == COUNT { self.group.count } else { self.parts };
        key.value(&count.into(), descending)
    }

    /// A cluster, namespace or name that is grouped by shows both in its own field and as a cell.
    pub fn into_row(self, shape: &Shape) -> Row {
        let Group { key, count, figures } = self.group;
        let grouped_by = |field| {
            let (_, value) = shape.group_by.iter().zip(&key).find(|(name, _)| shape.field(name) == field)?;
            value.as_str().map(String::from)
        };
        let cluster = grouped_by(Field::Cluster);
        let namespace = grouped_by(Field::Namespace);
        let name = grouped_by(Field::Name);
        let values = key.into_iter().chain(figures.into_iter().map(to_cell));
        Row {
            cluster,
            namespace,
            name,
            count: Some(count),
            clusters: Some(self.parts),
            stale: self.stale_parts > 0,
            cells: shape.group_columns().into_iter().zip(values).collect(),
        }
    }
}
