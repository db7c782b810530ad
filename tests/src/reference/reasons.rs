//! The reference of reasons.

use pennant_api::reason::{Explanation, MANUAL};

use super::markdown::{code_list, table};

pub fn page() -> String {
    let mut page = "# Reasons\n\n\
        A condition, a problem or an Event gives its cause as one of these words, and a message with the details. \
        `Reconciling=True` passes by itself; `Stalled=True` needs a person.\n"
        .to_owned();
    for section in MANUAL {
        page += &format!("\n## {}\n\n", section.title);
        if !section.introduction.is_empty() {
            page += &format!("{}\n\n", section.introduction);
        }
        let row = |row: &Explanation| [code_list(row.reasons), row.meaning.into(), row.remedy.into()];
        page += &table(["Reason", "Means", "Do"], section.explanations.iter().map(row));
    }
    page
}
