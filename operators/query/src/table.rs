//! Lays rows out as a table for a person, in a status and on a terminal.

use pennant_api::query::{QueryResult, Row};
use serde_json::Value;

const SHOWN_ROWS: usize = 20;
const SHOWN_CHARACTERS: usize = 120;
const GAP: usize = 3;

/// Lines of cells in columns as kubectl aligns them, with no space at the end of a line.
pub fn align(lines: &[Vec<String>], widths: &mut Vec<usize>) -> String {
    for line in lines {
        widths.resize(widths.len().max(line.len()), 0);
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut text = String::new();
    for line in lines {
        let mut padding = 0;
        for (cell, width) in line.iter().zip(&*widths) {
            if !cell.is_empty() {
                text.extend(std::iter::repeat_n(' ', std::mem::take(&mut padding)));
                text.push_str(cell);
            }
            padding += width + GAP - cell.chars().count();
        }
        text.push('\n');
    }
    text
}

/// A member's text with nothing in it that a terminal would act on, or that would reorder or break a line.
pub fn harmless(text: &str) -> String {
    let replace = |c: char| match c {
        '\n' | '\r' | '\t' | '\u{85}' | '\u{2028}' | '\u{2029}' => ' ',
        '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FEFF}' => '\u{FFFD}',
        c if c.is_control() => '\u{FFFD}',
        c => c,
    };
    text.trim().chars().map(replace).collect()
}

struct Column {
    heading: String,
    cells: Vec<Value>,
}

impl Column {
    fn new(heading: &str, rows: &[Row], cell: impl Fn(&Row) -> Value) -> Self {
        Self { heading: heading.into(), cells: rows.iter().map(cell).collect() }
    }

    fn has_values(&self) -> bool {
        self.cells.iter().any(|cell| !cell.is_null())
    }
}

/// The `table` of a result, and then the same with ever fewer rows.
pub(crate) fn candidates(result: &QueryResult) -> impl Iterator<Item = String> + use<> {
    let rows = &result.rows[..result.rows.len().min(SHOWN_ROWS)];
    let columns = columns(result, rows);
    let mut lines: Vec<Vec<String>> = vec![columns.iter().map(|column| shown(&column.heading)).collect()];
    for index in 0..rows.len() {
        lines.push(columns.iter().map(|column| cell_text(&column.cells[index])).collect());
    }
    (2..=lines.len()).rev().map(move |count| align(&lines[..count], &mut Vec::new()))
}

/// The result's own columns are always shown, and those around them only if some row has a value.
fn columns(result: &QueryResult, rows: &[Row]) -> Vec<Column> {
    let mut columns = Vec::new();
    if result.groups.is_none() {
        let identity = [
            Column::new("CLUSTER", rows, |row| row.cluster.clone().into()),
            Column::new("NAMESPACE", rows, |row| row.namespace.clone().into()),
            Column::new("NAME", rows, |row| row.name.clone().into()),
        ];
        columns.extend(identity.into_iter().filter(Column::has_values));
    }
    for key in &result.columns {
        columns.push(Column::new(&heading(key), rows, |row| row.cells.get(key).cloned().into()));
    }
    let trailing = [
        Column::new("COUNT", rows, |row| row.count.into()),
        Column::new("CLUSTERS", rows, |row| row.clusters.into()),
        Column::new("STALE", rows, |row| if row.stale { Value::Bool(true) } else { Value::Null }),
    ];
    columns.extend(trailing.into_iter().filter(Column::has_values));
    columns
}

fn cell_text(cell: &Value) -> String {
    match cell {
        Value::Null => "<none>".into(),
        Value::String(text) => shown(text),
        other => shown(&other.to_string()),
    }
}

/// YAML has no literal form for characters past U+FFFD, so kubectl would quote the whole table for one of them.
fn shown(text: &str) -> String {
    let text = harmless(text);
    let mut shown: String = text.chars().take(SHOWN_CHARACTERS).map(|c| c.min('\u{FFFD}')).collect();
    if text.chars().count() > SHOWN_CHARACTERS {
        shown.push('…');
    }
    shown
}

/// `nominatedNode` as `NOMINATED NODE`.
fn heading(key: &str) -> String {
    let mut heading = String::new();
    let mut previous = ' ';
    for c in key.chars() {
        if previous.is_lowercase() && c.is_uppercase() {
            heading.push(' ');
        }
        heading.extend(c.to_uppercase());
        previous = c;
    }
    heading
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::{from_value, json};

    use super::*;

    fn table(columns: Value, rows: Value) -> Option<String> {
        let result = json!({"name": "", "total": 0, "truncated": false, "columns": columns, "rows": rows});
        candidates(&from_value(result).unwrap()).next()
    }

    #[test]
    fn rows_line_up_under_their_headings() {
        let rows = json!([
            {"cluster": "eu-1", "name": "a", "cells": {"nominatedNode": "n", "n": 1}},
            {"cluster": "us-east-1", "name": "b", "stale": true, "cells": {"n": [1]}},
        ]);
        let expected = "CLUSTER     NAME   NOMINATED NODE   N     STALE\n\
                        eu-1        a      n                1     <none>\n\
                        us-east-1   b      <none>           [1]   true\n";
        assert_eq!(table(json!(["nominatedNode", "n"]), rows).unwrap(), expected);
        assert_eq!(table(json!(["n"]), json!([])), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

        #[test]
        fn no_text_from_a_member_breaks_the_block(text in "[a \t\n\x00\x1b\x7f\u{85}\u{9b}\u{2028}\u{feff}\u{ffff}😀]{0,6}") {
            let table = table(json!(["message"]), json!([{"cluster": "eu", "name": text, "cells": {"message": text}}])).unwrap();
            prop_assert_eq!(table.lines().count(), 2);
            prop_assert!(!table.contains(" \n"));
            prop_assert!(table.chars().all(|c| c == '\n' || c == '\u{FFFD}' || (' '..='~').contains(&c)), "{:?}", table);
        }
    }
}
