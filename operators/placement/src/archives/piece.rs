//! The Secrets that an archive is cut into. Their names follow from its content, so equal archives are stored once.

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_api::{names::CONTENT_NAMESPACE, work::ARCHIVE_KEY};
use serde_json::{Value, json};

/// The largest archive makes 27 pieces, and a Work can name 32.
pub const BYTES: usize = 768 << 10;
pub const MAX_PIECES: usize = 32;
/// Of the digest. Members check the whole of it.
const DIGITS: usize = 40;

pub const CHART: &str = "chart-";
/// The content of a revision in the history.
pub const REVISION: &str = "revision-";
/// The manifests of Works with `workload.shared`.
pub const MANIFESTS: &str = "manifests-";

/// What the names of all of an archive's pieces begin with.
pub fn stem(kind: &str, digest: &str) -> String {
    format!("{kind}{:.DIGITS$}", digest.trim_start_matches("sha256:"))
}

pub fn is_of_manifests(name: &str) -> bool {
    name.starts_with(MANIFESTS)
}

/// No member may read such a piece: it has every cluster's overrides.
pub fn is_of_revision(name: &str) -> bool {
    name.starts_with(REVISION)
}

pub fn names(stem: &str, pieces: usize) -> impl Iterator<Item = String> {
    (1..=pieces).map(move |number| format!("{stem}-{number}-of-{pieces}"))
}

/// The stem and the number of pieces, or `None` for a Secret that is no piece.
pub fn parse(name: &str) -> Option<(&str, usize)> {
    let (piece, pieces) = name.rsplit_once("-of-")?;
    let (stem, _) = piece.rsplit_once('-')?;
    let pieces = pieces.parse().ok().filter(|pieces| (1..=MAX_PIECES).contains(pieces))?;
    ([CHART, REVISION, MANIFESTS].iter().find_map(|kind| stem.strip_prefix(kind))?.len() == DIGITS)
        .then_some((stem, pieces))
}

pub fn secret(name: &str, content: &[u8]) -> Value {
    let (kind, _) = name.split_once('-').unwrap_or_default();
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": CONTENT_NAMESPACE, "name": name},
        "type": format!("pennant.dev/{kind}"),
        "immutable": true,
        "data": {ARCHIVE_KEY: BASE64_STANDARD.encode(content)},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_piece_tells_how_many_there_are() {
        let stem = stem(CHART, &pennant_chart::archive::digest(b""));
        let pieces = pennant_chart::archive::MAX_BYTES.div_ceil(BYTES);
        for name in names(&stem, pieces) {
            assert_eq!(parse(&name), Some((stem.as_str(), pieces)));
        }
        assert_eq!(parse("chart-notes-1-of-2"), None);
    }
}
