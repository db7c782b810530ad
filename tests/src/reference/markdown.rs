//! Markdown tables.

pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = format!("| {} |\n|{}\n", headings.join(" | "), "---|".repeat(N));
    for row in rows {
        let cells = row.map(|cell| cell.replace('|', "\\|").replace("\n\n", " ").replace('\n', " "));
        table += &format!("| {} |\n", cells.join(" | "));
    }
    table
}

/// `` `a`, `b` ``.
pub fn code_list(words: impl IntoIterator<Item: std::fmt::Display>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}
