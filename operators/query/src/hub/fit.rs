//! Cuts a status to its size, whatever the number of members and the width of their rows.

use pennant_api::{
    query::{MultiClusterQueryStatus, QueryResult},
    work::stored_size,
};
use serde::Serialize;

use crate::table;

/// Leaves room under 512 KiB for the conditions and for any way of writing the same JSON.
const STATUS_BYTES: usize = 400 << 10;
const PROBLEM_BYTES: usize = 128 << 10;
const MAX_PROBLEMS: usize = 1000;
const TABLE_BYTES: usize = 16 << 10;

/// Keeps the first of `list` that fit in `room`, and gives the room that they take.
fn cut<T: Serialize>(list: &mut Vec<T>, room: usize) -> usize {
    let mut count = 0;
    let mut taken = 0;
    for entry in list.iter() {
        // One more byte for the comma.
        let size = stored_size(entry) + 1;
        if taken + size > room {
            break;
        }
        taken += size;
        count += 1;
    }
    list.truncate(count);
    taken
}

/// Also adds the tables.
pub fn fit(status: &mut MultiClusterQueryStatus) {
    let problems = status.problems.len();
    status.problems.truncate(MAX_PROBLEMS);
    cut(&mut status.problems, PROBLEM_BYTES);
    let omitted = (problems - status.problems.len()) as u64;
    status.problems_omitted = if omitted > 0 { Some(omitted) } else { None };

    let mut rows: Vec<_> = status.results.iter_mut().map(|result| std::mem::take(&mut result.rows)).collect();
    let mut room = STATUS_BYTES.saturating_sub(stored_size(&(&status.problems, &status.results)));
    // The small results go first, and what they leave of their equal share goes to the large ones.
    let mut results: Vec<_> = status.results.iter_mut().zip(&mut rows).collect();
    results.sort_by_cached_key(|(_, rows)| stored_size(rows));
    let mut results_left = results.len();
    for (result, rows) in results {
        result.rows = std::mem::take(rows);
        room -= fit_result(result, room / results_left);
        results_left -= 1;
    }
}

fn fit_result(result: &mut QueryResult, room: usize) -> usize {
    let rows = result.rows.len();
    let for_table = (room / 4).min(TABLE_BYTES);
    let taken = cut(&mut result.rows, room - for_table);
    result.truncated |= result.rows.len() < rows;
    result.table = table::candidates(result).find(|table| stored_size(table) <= for_table);
    taken + result.table.as_ref().map_or(0, stored_size)
}

#[cfg(test)]
mod tests {
    use pennant_api::query::{Problem, ProblemReason, Row};
    use serde_json::json;

    use super::*;

    #[test]
    fn the_largest_possible_status_is_cut_and_a_small_result_in_it_is_not() {
        let result = |rows: usize| {
            let cells = [("wide".to_string(), json!("<>".repeat(100)))].into_iter().collect();
            let row = Row { cluster: Some("eu".into()), cells, ..Row::default() };
            QueryResult { columns: vec!["wide".into()], rows: vec![row; rows], ..QueryResult::default() }
        };
        let problem = Problem { cluster: "eu".into(), reason: ProblemReason::Error, message: "&".repeat(512) };
        let results = [vec![result(100); 15], vec![result(3)]].concat();
        let mut status = MultiClusterQueryStatus { problems: vec![problem; 1200], results, ..Default::default() };
        fit(&mut status);
        assert!((STATUS_BYTES * 9 / 10..STATUS_BYTES + 1024).contains(&stored_size(&status)));
        assert_eq!(status.problems.len() as u64 + status.problems_omitted.unwrap(), 1200);
        assert!(status.results[..15].iter().all(|result| result.truncated && result.table.is_some()));
        assert_eq!((status.results[15].rows.len(), status.results[15].truncated), (3, false));
    }
}
