//! Each crate's modules, with the first paragraph of each one's own comment.

use super::markdown::table;
use crate::modules::{self, Module};

pub fn tables() -> String {
    let mut tables = String::new();
    for folder in modules::product_crates() {
        let root = Module::of_crate(&folder);
        tables += &format!("\n### {folder}\n\n{}\n\n", root.summary());
        let row = |module: &Module| [format!("`{}`", module.path.join("/")), module.summary()];
        tables += &table(["Module", "Job"], root.descendants().into_iter().map(row));
    }
    tables
}
