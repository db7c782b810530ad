//! Says which fields of an object have drifted, and who changed them.

use pennant_api::work::Difference;
use pennant_runtime::text;
use serde_json::Value;

use super::field_managers;

const FIELDS_SHOWN: usize = 5;
const LONGEST_NAME: usize = 120;

/// ` by kubectl-edit in /spec/replicas`, with no values. A field that was removed has no manager to name.
pub fn details(live: &Value, repaired: &Value, diff: &[Difference]) -> String {
    let mut managers = field_managers::all_overruled(live, repaired);
    managers.dedup();
    let listed = |word: &str, names: Vec<&String>| {
        let names = text::list(names.into_iter().map(|name| text::bounded(name, LONGEST_NAME)), FIELDS_SHOWN);
        if names.is_empty() { names } else { format!(" {word} {names}") }
    };
    let paths = diff.iter().map(|difference| &difference.path);
    listed("by", managers.iter().collect()) + &listed("in", paths.collect())
}
