//! Checks a packaged chart, and makes the copies of it that Helm is given.

mod entries;
mod flaw;
mod path;

use std::io::{self, Read};

use entries::{Budget, File};
use flate2::{Compression, write::GzEncoder};
pub use flaw::{Flaw, MAX_BYTES, MAX_UNPACKED_BYTES};
use path::Role;
pub use pennant_manifest::digest::of_bytes as digest;
use serde_json::Value;

use crate::{schema, values};

/// How deep packed subcharts may lie within each other.
const MAX_DEPTH: usize = 10;
/// The longest Chart.yaml or values.schema.json, which are read as a whole.
const MAX_PARSED_BYTES: u64 = 5 << 20;

/// What a packaged chart says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    pub name: String,
    pub version: String,
    /// It or one of its subcharts, enabled or not, has manifests in `crds/`.
    pub has_crds: bool,
    /// It only lends templates to other charts, and cannot be installed.
    pub is_library: bool,
}

/// Reads all of the archive, subcharts included, and refuses what is no chart, too large or unsafe.
pub fn inspect(archive: &[u8]) -> Result<Contents, Flaw> {
    if archive.len() > MAX_BYTES {
        return Err(Flaw::TooLarge);
    }
    inspect_at(&mut &*archive, &Budget::default(), 0)
}

fn inspect_at(archive: &mut dyn Read, budget: &Budget, depth: usize) -> Result<Contents, Flaw> {
    let mut described = None;
    let mut has_crds = false;
    entries::each(archive, budget, &mut |file| {
        match path::role(&file.path) {
            Role::Description => described = Some(describe(&read_whole(file)?)?),
            Role::Crd => has_crds = true,
            Role::PackedSubchart => {
                has_crds |= in_subchart(file, depth, |packed| inspect_at(packed, budget, depth + 1))?.has_crds;
            }
            Role::Schema | Role::Template | Role::Other => {}
        }
        Ok(())
    })?;
    Ok(Contents { has_crds, ..described.ok_or(Flaw::NoChart)? })
}

fn describe(file: &[u8]) -> Result<Contents, Flaw> {
    let invalid = |cause: String| Flaw::InvalidFile { path: "Chart.yaml".into(), cause };
    let fields = values::parse(file).map_err(|error| invalid(error.to_string()))?;
    let text = |field: &str| match &fields[field] {
        Value::String(text) if (1..=253).contains(&text.len()) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(invalid(format!("it needs a {field} of 1 to 253 characters"))),
    };
    let is_library = fields["type"] == "library";
    Ok(Contents { name: text("name")?, version: text("version")?, has_crds: false, is_library })
}

/// The same chart, in which no values.schema.json makes Helm load anything outside that file.
pub fn for_rendering(archive: &[u8]) -> Result<Vec<u8>, Flaw> {
    repack(&mut &*archive, &[], &Budget::default(), 0)
}

/// The chart without templates and schemas. `helm template --include-crds` prints just the `crds/` of what is enabled.
pub fn without_templates(archive: &[u8]) -> Result<Vec<u8>, Flaw> {
    repack(&mut &*archive, &[Role::Template, Role::Schema], &Budget::default(), 0)
}

/// Every file is written under its plain name, so Helm finds nothing that was not looked at here.
fn repack(archive: &mut dyn Read, left_out: &[Role], budget: &Budget, depth: usize) -> Result<Vec<u8>, Flaw> {
    let mut packed = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    entries::each(archive, budget, &mut |file| {
        let rewritten = match path::role(&file.path) {
            role if left_out.contains(&role) => return Ok(()),
            Role::Schema => schema::confine(&read_whole(file)?)
                .map_err(|cause| Flaw::InvalidFile { path: file.path.clone(), cause })?,
            Role::PackedSubchart => in_subchart(file, depth, |inner| repack(inner, left_out, budget, depth + 1))?,
            _ => return Ok(append(&mut packed, &file.path, file.size, file.content)?),
        };
        Ok(append(&mut packed, &file.path, rewritten.len() as u64, &mut rewritten.as_slice())?)
    })?;
    Ok(packed.into_inner()?.finish()?)
}

pub(crate) fn append(
    packed: &mut tar::Builder<impl io::Write>,
    path: &str,
    size: u64,
    content: &mut dyn Read,
) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_mode(0o644);
    header.set_size(size);
    packed.append_data(&mut header, format!("chart/{path}"), content)
}

fn in_subchart<T>(
    file: &mut File,
    depth: usize,
    read: impl FnOnce(&mut dyn Read) -> Result<T, Flaw>,
) -> Result<T, Flaw> {
    if depth >= MAX_DEPTH {
        return Err(Flaw::TooDeep(MAX_DEPTH));
    }
    read(file.content).map_err(|flaw| match flaw {
        Flaw::TooLargeUnpacked | Flaw::TooManyFiles(_) | Flaw::TooDeep(_) => flaw,
        _ => Flaw::InSubchart { path: file.path.clone(), flaw: Box::new(flaw) },
    })
}

fn read_whole(file: &mut File) -> Result<Vec<u8>, Flaw> {
    if file.size > MAX_PARSED_BYTES {
        let cause = format!("it is larger than {} MiB", MAX_PARSED_BYTES >> 20);
        return Err(Flaw::InvalidFile { path: file.path.clone(), cause });
    }
    let mut content = Vec::new();
    file.content.read_to_end(&mut content)?;
    if content.starts_with(entries::BYTE_ORDER_MARK) {
        content.drain(..entries::BYTE_ORDER_MARK.len());
    }
    Ok(content)
}

#[cfg(test)]
mod tests;
