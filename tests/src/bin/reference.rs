//! Writes the pages that are generated from the code. `hack/generate` runs this.

use pennant_testbed::{reference, repo};

fn main() -> std::io::Result<()> {
    reference::pages().into_iter().try_for_each(|page| std::fs::write(repo(&page.path), page.text))
}
