//! The rows of one list, kept compactly and without their objects, and the answer that they add up to.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use chrono::{DateTime, Utc};
use pennant_runtime::{Item, text};

use super::{
    columns::Layout,
    compiled_query::CompiledQuery,
    evaluate::{Evaluated, EvaluatedRow, Evaluator},
    format::ListFormat,
    list::Change,
    object::DecodedObject,
};
use crate::{
    answer::{Cause, Entry, Failure, Found, MAX_GROUPS, PLAIN_BYTES, TEXT_BYTES},
    cell,
    compile::CompiledResource,
    group::{self, Groups},
    shape::Shape,
};

/// The memory for the rows of one result, and for those of all queries together.
const RESULT_BYTES: usize = 64 << 20;
const AGENT_BYTES: usize = 128 << 20;
/// About what the allocator and the map add to each object and row.
const OVERHEAD_BYTES: usize = 80;

/// The bytes that the rows of all queries take.
static AGENT_TOTAL: AtomicUsize = AtomicUsize::new(0);

pub struct Rows {
    query: Arc<CompiledQuery>,
    index: usize,
    format: Arc<ListFormat>,
    layout: Layout,
    pub evaluator: Evaluator,
    /// By `NAMESPACE/NAME`. An object with no row and no error is not here.
    objects: BTreeMap<Box<str>, ObjectRows>,
    bytes: usize,
    /// Whether anything has changed since the last call of [`Self::found`].
    pub changed: bool,
}

#[derive(Default, PartialEq)]
struct ObjectRows {
    rows: Box<[EncodedRow]>,
    error: Option<Box<str>>,
}

/// A row's sort key, then the JSON of its entry or of the group that it makes alone.
#[derive(PartialEq)]
struct EncodedRow {
    bytes: Box<[u8]>,
    key_length: usize,
}

impl Rows {
    pub fn new(query: &Arc<CompiledQuery>, index: usize, format: Arc<ListFormat>, now: DateTime<Utc>) -> Self {
        Self {
            query: query.clone(),
            index,
            layout: Layout::new(&format),
            format,
            evaluator: Evaluator::new(now),
            objects: BTreeMap::new(),
            bytes: 0,
            changed: true,
        }
    }

    fn resource(&self) -> &CompiledResource {
        &self.query.resources[self.index]
    }

    fn columns(&self) -> &[String] {
        if self.resource().columns.is_empty() { &self.layout.keys } else { &self.resource().shape.declared }
    }

    pub fn apply(&mut self, Change { item, deleted }: Change) -> Result<(), Failure> {
        let new = if deleted { ObjectRows::default() } else { self.evaluate(&item)? };
        let name: Box<str> = item.key.to_string().into();
        let is_unchanged = match self.objects.get(&name) {
            Some(old) => *old == new,
            None => new.is_empty(),
        };
        if is_unchanged {
            return Ok(());
        }
        self.changed = true;
        let freed = self.objects.remove(&name).map_or(0, |old| name.len() + old.size());
        let mut taken = 0;
        if !new.is_empty() {
            taken = name.len() + new.size();
            self.objects.insert(name, new);
        }
        self.account(taken, freed)
    }

    /// Fails if the rows take more memory than they may.
    fn account(&mut self, taken: usize, freed: usize) -> Result<(), Failure> {
        self.bytes = self.bytes + taken - freed;
        AGENT_TOTAL.fetch_add(taken, Ordering::Relaxed);
        let agent_total = AGENT_TOTAL.fetch_sub(freed, Ordering::Relaxed) - freed;
        // When the agent is full, a small query is not the one to blame.
        let fills_agent = agent_total > AGENT_BYTES && taken > freed && self.bytes > RESULT_BYTES / 256;
        if self.bytes > RESULT_BYTES || fills_agent {
            let advice = "narrow the query with selectors or where, or give it fewer and shorter columns";
            return Err(Failure::new(Cause::Error, format!("its rows do not fit in the agent's memory; {advice}")));
        }
        Ok(())
    }

    fn evaluate(&mut self, item: &Item) -> Result<ObjectRows, Failure> {
        let decoded = match DecodedObject::decode(item, &self.format) {
            Ok(decoded) => decoded,
            Err(error) => return Ok(ObjectRows { rows: Box::default(), error: Some(error.into()) }),
        };
        let key = &item.key;
        let resource = &self.query.resources[self.index];
        let Evaluated { rows, mut error } = self.evaluator.evaluate(resource, &self.query.cluster, key, &decoded)?;
        let mut encoded = Vec::with_capacity(rows.len());
        for EvaluatedRow { position, mut cells } in rows {
            if resource.columns.is_empty() {
                let kubectl_cells = self.layout.cells(&decoded).into_iter();
                cells = kubectl_cells.map(|value| cell::normalize(value).unwrap_or_default()).collect();
            }
            let entry = Entry(key.namespace.clone(), text::bounded(&key.name, TEXT_BYTES), position, cells);
            if resource.shape.is_grouped() {
                let alone = group::of_row(&resource.shape, self.columns(), &entry);
                error = error.or(alone.error);
                encoded.push(EncodedRow::new(&[], &alone.group));
            } else {
                let sort_key = resource.shape.row_key("", self.columns(), &entry);
                encoded.push(EncodedRow::new(&sort_key.into_bytes(), &entry));
            }
        }
        Ok(ObjectRows { rows: encoded.into(), error: error.map(|error| text::bounded(&error, TEXT_BYTES).into()) })
    }

    pub fn found(&mut self) -> Found {
        self.changed = false;
        let rows: Vec<_> = self.objects.values().flat_map(|object| &object.rows).collect();
        let mut found = Found { total: rows.len() as u64, columns: self.columns().to_vec(), ..Found::default() };
        for (name, object) in &self.objects {
            if let Some(error) = &object.error {
                found.errors += 1;
                found.first_error.get_or_insert_with(|| format!("{name}: {error}"));
            }
        }
        let shape = &self.resource().shape;
        if shape.is_grouped() {
            add_groups(&mut found, &rows, shape);
        } else {
            add_first_rows(&mut found, rows, shape.limit);
        }
        found
    }
}

fn add_groups(found: &mut Found, rows: &[&EncodedRow], shape: &Shape) {
    let mut groups = Groups::new(MAX_GROUPS, PLAIN_BYTES);
    for group in rows.iter().filter_map(|row| row.read()) {
        groups.add(group, false);
    }
    found.cut = groups.overflowed;
    found.groups = groups.sorted(shape).into_iter().map(|merged| merged.group).collect();
}

fn add_first_rows(found: &mut Found, mut rows: Vec<&EncodedRow>, limit: usize) {
    if rows.len() > limit {
        rows.select_nth_unstable_by_key(limit, |row| row.key());
        rows.truncate(limit);
    }
    rows.sort_unstable_by_key(|row| row.key());
    let mut bytes = 0;
    for row in &rows {
        bytes += row.bytes.len() - row.key_length;
        if bytes > PLAIN_BYTES {
            break;
        }
        found.rows.extend(row.read());
    }
    found.cut = found.rows.len() < rows.len();
}

impl Drop for Rows {
    fn drop(&mut self) {
        AGENT_TOTAL.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

impl ObjectRows {
    fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.error.is_none()
    }

    /// About how much memory it takes.
    fn size(&self) -> usize {
        let rows = self.rows.iter().map(|row| row.bytes.len() + OVERHEAD_BYTES / 2).sum::<usize>();
        OVERHEAD_BYTES + rows + self.error.as_ref().map_or(0, |error| error.len())
    }
}

impl EncodedRow {
    fn new(key: &[u8], row: &impl serde::Serialize) -> Self {
        Self { bytes: [key, &serde_json::to_vec(row).unwrap_or_default()].concat().into(), key_length: key.len() }
    }

    fn key(&self) -> &[u8] {
        &self.bytes[..self.key_length]
    }

    fn read<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.bytes[self.key_length..]).ok()
    }
}
