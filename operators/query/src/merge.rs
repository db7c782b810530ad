//! Merges the members' answers into the answer of one big cluster.

use pennant_api::query::{QueryResult, Row};

use crate::{
    answer::{Entry, Found, MAX_COLUMNS},
    compile::CompiledResource,
    group::Groups,
    received::{ReceivedAnswer, ResultSummary},
    shape::Shape,
};

/// The most groups in a fleet, and the most bytes in their keys.
const FLEET_GROUPS: usize = 20_000;
const FLEET_GROUP_BYTES: usize = 4 << 20;

/// One member's answer, which has passed its checks.
pub struct MemberAnswer<'a> {
    pub cluster: &'a str,
    pub answer: &'a ReceivedAnswer,
    pub summaries: &'a [ResultSummary],
    pub current: bool,
}

pub struct MergedResult {
    pub result: QueryResult,
    /// What `expect` is judged on.
    pub current: CurrentCounts,
    /// Whether any member has the resource, and let it be read.
    pub was_found: bool,
    /// The complaint about a column that the query names and no member has.
    pub unknown_column: Option<String>,
}

/// The counts of the current answers alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CurrentCounts {
    pub total: u64,
    pub groups: u64,
    pub clusters: u64,
    pub errors: u64,
}

/// What one member answered for the resource that is being merged.
struct MemberResult<'a> {
    cluster: &'a str,
    summary: &'a ResultSummary,
    stale: bool,
    answer: &'a ReceivedAnswer,
    resources: &'a [CompiledResource],
    index: usize,
}

impl MemberResult<'_> {
    fn unpack(&self) -> Found {
        self.answer.found(self.cluster, self.resources, self.index).unwrap_or_default()
    }
}

/// The result of `resources[index]`. The answers are in the order of their clusters.
pub fn merge(resources: &[CompiledResource], index: usize, answers: &[MemberAnswer]) -> MergedResult {
    let CompiledResource { spec, shape, .. } = &resources[index];
    let mut members = Vec::with_capacity(answers.len());
    for MemberAnswer { cluster, answer, summaries, current } in answers {
        if let Some(summary) = summaries.get(index) {
            let stale = !current || summary.failure.is_some();
            members.push(MemberResult { cluster, summary, stale, answer, resources, index });
        }
    }

    let mut result =
        QueryResult { name: spec.result_name().into(), columns: shape.declared.clone(), ..Default::default() };
    let mut current = CurrentCounts::default();
    for MemberResult { cluster, summary, stale, .. } in &members {
        result.total += summary.total;
        if summary.errors > 0 {
            *result.errors.get_or_insert(0) += summary.errors;
            let cause = summary.first_error.as_deref().unwrap_or_default();
            result.first_error.get_or_insert_with(|| format!("{cluster}: {cause}"));
        }
        if !stale {
            current.clusters += 1;
            current.total += summary.total;
            current.errors += summary.errors;
        }
        for column in summary.columns() {
            if result.columns.len() < MAX_COLUMNS && !result.columns.iter().any(|known| known == column) {
                result.columns.push(column.into());
            }
        }
    }
    let was_found = members.iter().any(|member| member.summary.was_found());
    let unknown_column = if was_found { shape.check_columns(&result.columns).err() } else { None };

    if shape.is_grouped() {
        current.groups = merge_groups(shape, &members, &mut result);
    } else {
        result.rows = first_rows(shape, &members);
        result.truncated = result.total > result.rows.len() as u64;
    }
    MergedResult { result, current, was_found, unknown_column }
}

struct SortedRow {
    key: Box<[u8]>,
    row: Row,
}

/// Unpacks only the answers that have a row among the first: in a large fleet, few.
fn first_rows(shape: &Shape, members: &[MemberResult]) -> Vec<Row> {
    // Past the last row of an answer that was cut, the rows that it lacks might belong anywhere.
    let mut last_certain_key: Option<Box<[u8]>> = None;
    if members.iter().any(|member| member.summary.cut && member.summary.first_key.is_none()) {
        last_certain_key = Some(Box::default());
    }
    let mut by_first_key: Vec<_> =
        members.iter().filter_map(|member| Some((member.summary.first_key.as_ref()?, member))).collect();
    by_first_key.sort_by_key(|(first_key, _)| *first_key);

    let mut rows: Vec<SortedRow> = Vec::new();
    for (first_key, member) in by_first_key {
        if rows.len() >= shape.limit && rows.last().is_none_or(|last| last.key < *first_key) {
            break;
        }
        let Found { columns, rows: entries, cut, .. } = member.unpack();
        let start = rows.len();
        for entry in entries {
            let key = shape.row_key(member.cluster, &columns, &entry).into_bytes();
            rows.push(SortedRow { key, row: to_row(shape, member, &columns, entry) });
        }
        if cut
            && let Some(last_key) = rows[start..].iter().map(|row| &row.key).max()
            && last_certain_key.as_ref().is_none_or(|certain| last_key < certain)
        {
            last_certain_key = Some(last_key.clone());
        }
        rows.sort_by(|a, b| a.key.cmp(&b.key));
        rows.truncate(shape.limit);
    }
    if let Some(last_certain_key) = last_certain_key {
        rows.retain(|row| row.key <= last_certain_key);
    }
    rows.into_iter().map(|sorted| sorted.row).collect()
}

fn to_row(shape: &Shape, member: &MemberResult, columns: &[String], entry: Entry) -> Row {
    let Entry(namespace, name, _, cells) = entry;
    // A null in one of the query's own columns tells of a failure. In one of kubectl's it tells nothing.
    let keeps_nulls = !shape.declared.is_empty();
    Row {
        cluster: Some(member.cluster.into()),
        namespace: if namespace.is_empty() { None } else { Some(namespace) },
        name: Some(name),
        stale: member.stale,
        cells: columns.iter().cloned().zip(cells).filter(|(_, cell)| keeps_nulls || !cell.is_null()).collect(),
        ..Row::default()
    }
}

/// Returns how many groups the current answers have.
fn merge_groups(shape: &Shape, members: &[MemberResult], result: &mut QueryResult) -> u64 {
    let mut groups = Groups::new(FLEET_GROUPS, FLEET_GROUP_BYTES);
    for member in members.iter().filter(|member| member.summary.total > 0) {
        for group in member.unpack().groups {
            groups.add(group, member.stale);
        }
    }
    let current = groups.count_current();
    result.columns = shape.group_columns();
    result.groups = Some(groups.count());
    result.inexact = groups.overflowed || members.iter().any(|member| member.summary.cut);
    result.truncated = result.inexact || groups.count() > shape.limit as u64;
    result.rows = groups.sorted(shape).into_iter().take(shape.limit).map(|merged| merged.into_row(shape)).collect();
    current
}
