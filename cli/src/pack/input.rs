//! Finds and reads the files that `-f` names.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use pennant_api::work::stored_size;
use pennant_manifest::read::{self, MAX_FILE_BYTES};
use serde_json::Value;

/// Far more than a placement holds, so that hooks and repetitions, which are left out later, have room.
const MAX_TOTAL_BYTES: usize = 4 << 20;

pub struct Located {
    /// `FILE:LINE`.
    pub place: String,
    pub manifest: Value,
}

pub fn read(paths: &[PathBuf], recursive: bool) -> anyhow::Result<Vec<Located>> {
    read_up_to(MAX_TOTAL_BYTES, paths, recursive)
}

pub fn read_up_to(most_bytes: usize, paths: &[PathBuf], recursive: bool) -> anyhow::Result<Vec<Located>> {
    let mut manifests = Vec::new();
    let mut total_bytes = 0;
    let mut keep = |found: Vec<Located>| {
        for located in found {
            total_bytes += stored_size(&located.manifest);
            ensure!(
                total_bytes <= most_bytes,
                "{}: the manifests so far take over {} MiB, which no placement or Work can hold; \
                 put them in several ConfigMaps or Secrets, and list those in a placement's manifestsFrom",
                located.place,
                most_bytes >> 20
            );
            manifests.push(located);
        }
        Ok(())
    };
    for path in paths {
        if path == Path::new("-") {
            keep(parse("standard input", io::stdin().lock())?)?;
            continue;
        }
        let files = if path.is_dir() { files_in(path, recursive)? } else { vec![path.clone()] };
        ensure!(!files.is_empty(), "{} has no .yaml, .yml or .json file; -R reads its folders too", path.display());
        for file in files {
            let name = file.display().to_string();
            ensure!(
                file.file_stem().is_none_or(|stem| stem != "kustomization"),
                "{name} is no manifest; run `kustomize build` and pass its output with -f -"
            );
            keep(parse(&name, File::open(&file).with_context(|| format!("cannot read {name}"))?)?)?;
        }
    }
    Ok(manifests)
}

fn parse(name: &str, source: impl Read) -> anyhow::Result<Vec<Located>> {
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    let documents = read::read(&bytes).map_err(|error| anyhow!("{name}:{}: {}", error.line, error.cause))?;
    Ok(documents
        .into_iter()
        .map(|document| Located { place: format!("{name}:{}", document.line), manifest: document.manifest })
        .collect())
}

/// In kubectl's order. Links to folders are not followed, so there can be no cycle.
fn files_in(folder: &Path, recursive: bool) -> anyhow::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.with_context(|| format!("cannot read {}", folder.display()))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries {
        let path = entry.path();
        if entry.file_type().is_ok_and(|type_| type_.is_dir()) {
            if recursive {
                files.extend(files_in(&path, true)?);
            }
        } else if path.extension().is_some_and(|end| ["yaml", "yml", "json"].iter().any(|known| end == *known)) {
            files.push(path);
        }
    }
    Ok(files)
}
