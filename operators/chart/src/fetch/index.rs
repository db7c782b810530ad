//! Reads one chart's versions out of a repository's index, as a stream.

mod json;
mod listing;
mod yaml;

use std::{
    cell::Cell,
    io::{self, BufRead, BufReader, Read},
};

pub(super) use listing::Listing;

pub(super) const MAX_BYTES: usize = 100 << 20;

pub(super) fn read(file: &mut dyn Read, chart: &str) -> Result<Listing, String> {
    let is_cut = Cell::new(false);
    let mut file = BufReader::with_capacity(64 << 10, Limited { file, left: MAX_BYTES, is_cut: &is_cut });
    let start = file.fill_buf().map_err(|error| error.to_string())?;
    let mark = if start.starts_with("\u{FEFF}".as_bytes()) { 3 } else { 0 };
    let first = start[mark..].trim_ascii_start().first().copied();
    file.consume(mark);
    let listing = match first {
        Some(b'<') => Err("it is a web page, such as a login or an error page; check the address".into()),
        Some(b'{') => json::read(file, chart),
        _ => yaml::read(&mut file, chart),
    };
    if is_cut.get() { Err(format!("it is larger than {} MiB", MAX_BYTES >> 20)) } else { listing }
}

struct Limited<'a> {
    file: &'a mut dyn Read,
    left: usize,
    is_cut: &'a Cell<bool>,
}

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        self.is_cut.set(self.is_cut.get() || read > self.left);
        self.left = self.left.checked_sub(read).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn versions(file: &str) -> Result<Vec<String>, String> {
        let entries = read(&mut file.as_bytes(), "web")?.entries;
        Ok(entries.iter().map(|entry| format!("{} {:?} {:?}", entry.version, entry.urls, entry.digest)).collect())
    }

    #[test]
    fn every_way_to_write_an_index_gives_the_same_versions() {
        let as_helm = "apiVersion: v1\nentries:\n  db:\n  - description: |\n      web:\n      - version: 9\n    \
            version: 3.0.0\n\n# a comment\n  web:\n  - dependencies:\n    - version: 7.0.0\n    digest: ab\n    urls:\n    \
            - a.tgz\n    version: 1.10\n  - version: \"2.0.0\"\n  zoo: []\ngenerated: now\n";
        let indented = "---\nentries:\n    db:\n        - maintainers: &team\n            - name: a\n    'web':\n        \
            - {version: 1.10, urls: [a.tgz], digest: ab, maintainers: *team}\n        - null\n        \
            - {version: 2.0.0, digest: null}\n";
        let flow = "entries: {db: [], web: [{version: 1.10, urls: [a.tgz], digest: ab}, {version: 2.0.0}]}";
        let json = r#"{"entries": {"db": [{"version": "3.0.0"}], "web": [
            {"version": "1.10", "urls": ["a.tgz"], "digest": "ab"}, null, {"version": "2.0.0"}]}, "generated": ""}"#;
        for file in [as_helm, &format!("\u{FEFF}{}", as_helm.replace('\n', "\r\n")), indented, flow, json] {
            assert_eq!(versions(file).unwrap(), [r#"1.10 ["a.tgz"] Some("ab")"#, "2.0.0 [] None"], "{file}");
        }
    }

    #[test]
    fn the_other_charts_are_named_if_the_one_is_missing() {
        for file in ["entries:\n  a:\n  - version: 1\n  b:\n  - version: 2\n", r#"{"entries": {"a": [], "b": []}}"#] {
            assert_eq!(read(&mut file.as_bytes(), "web").unwrap().other_charts, ["a", "b"]);
        }
    }

    #[test]
    fn what_is_no_index_is_refused() {
        let long = format!("a: {}\nentries: {{}}", "b".repeat(2 << 20));
        for (file, cause) in [
            ("\n<html>", "web page"),
            ("", "no entries"),
            ("not found", "no entries"),
            ("{}", "no entries"),
            ("entries:\n  web:\n  - [", "line"),
            (r#"{"entries": {"web": ["#, "line"),
            (&long, "longer than"),
        ] {
            assert!(versions(file).is_err_and(|message| message.contains(cause)), "{cause}: {:?}", versions(file));
        }
    }
}
