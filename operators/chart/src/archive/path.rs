//! What Helm makes of a name in an archive.

use super::flaw::Flaw;

const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// The Chart.yaml of the archive's own chart.
    Description,
    Schema,
    Template,
    Crd,
    PackedSubchart,
    Other,
}

/// The path below the top folder, whatever that is called. Names made on Windows have backslashes.
pub(super) fn within_chart(name: &[u8]) -> Result<String, Flaw> {
    let outside = || Flaw::Outside(shown(name));
    let text = str::from_utf8(name).ok().filter(|text| text.len() <= MAX_PATH_BYTES && !text.contains('\0'));
    let text = text.ok_or_else(|| Flaw::Damaged(format!("the name {:?} is too long, or not text", shown(name))))?;
    let (top, below) = text.split_once('\\').or(text.split_once('/')).ok_or_else(outside)?;
    if top.is_empty() || top == ".." || below.starts_with(['/', '\\']) {
        return Err(outside());
    }
    let mut segments = Vec::new();
    for segment in below.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop().ok_or_else(outside)?),
            _ => segments.push(segment),
        }
    }
    let path = segments.join("/");
    let has_drive = matches!(path.as_bytes(), [letter, b':', b'/', ..] if letter.is_ascii_alphabetic());
    if path.is_empty() || path.starts_with("..") || has_drive { Err(outside()) } else { Ok(path) }
}

pub(super) fn shown(name: &[u8]) -> String {
    String::from_utf8_lossy(&name[..name.len().min(200)]).into_owned()
}

pub(super) fn role(path: &str) -> Role {
    if path == "Chart.yaml" {
        return Role::Description;
    }
    let mut path = path;
    while let Some(subchart) = path.strip_prefix("charts/") {
        match subchart.split_once('/') {
            // Helm loads no subchart of such a name.
            _ if subchart.starts_with(['_', '.']) => return Role::Other,
            Some((_, within)) => path = within,
            None if subchart.ends_with(".tgz") => return Role::PackedSubchart,
            None => return Role::Other,
        }
    }
    let extension = path.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
    match path.split_once('/') {
        None if path == "values.schema.json" => Role::Schema,
        Some(("templates", _)) => Role::Template,
        Some(("crds", _)) if matches!(extension.as_deref(), Some("yaml" | "yml" | "json")) => Role::Crd,
        _ => Role::Other,
    }
}
