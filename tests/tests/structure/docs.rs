//! The generated pages are current, and the links between pages lead somewhere.

use std::{collections::BTreeSet, fs, path::PathBuf};

use pennant_testbed::{
    modules::{Module, product_crates},
    *,
};

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(repo(folder)).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "md")).collect()
}

#[test]
fn the_generated_pages_are_current() {
    let pages = reference::pages();
    for page in &pages {
        assert!(read(&page.path) == page.text, "{} is out of date; run hack/generate", page.path);
    }
    let generated: BTreeSet<_> = pages.iter().map(|page| repo(&page.path)).collect();
    for page in pages_in("docs/reference") {
        assert!(generated.contains(&page), "{} is no longer generated; delete it", page.display());
    }
}

#[test]
fn every_module_says_what_its_job_is() {
    for folder in product_crates() {
        for module in Module::of_crate(&folder).descendants() {
            assert!(!module.summary().is_empty(), "{folder}: {} needs a //! line", module.path.join("/"));
        }
    }
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|c| c.is_alphanumeric() || *c == '-').collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in ["", "docs", "docs/guides", "docs/reference"].into_iter().flat_map(pages_in) {
        let text = fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0)) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(link.starts_with("https://") || target.exists(), "{}: {link}", page.display());
            if !wanted.is_empty() && target.exists() {
                let target = fs::read_to_string(target).unwrap();
                let mut headings = target.lines().filter(|line| line.starts_with('#'));
                assert!(headings.any(|heading| anchor(heading) == wanted), "{}: {link}", page.display());
            }
        }
    }
}
