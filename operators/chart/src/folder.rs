//! Packages a chart's folder. Unlike `helm package`, it gives the same bytes for the same files.

mod ignore;

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use flate2::{Compression, write::GzEncoder};
use ignore::Rules;

use crate::{
    archive::{self, Flaw, MAX_UNPACKED_BYTES},
    values,
};

/// Links are followed, as Helm follows them, so there may be a circle.
const MAX_DEPTH: usize = 32;

pub fn package(folder: &Path) -> io::Result<Vec<u8>> {
    let description = fs::read(folder.join("Chart.yaml")).map_err(|error| at("Chart.yaml", &error))?;
    let rules = match fs::read(folder.join(".helmignore")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        file => file.map_err(|error| at(".helmignore", &error))?,
    };
    let rules = Rules::parse(&String::from_utf8_lossy(&rules)).map_err(|cause| at(".helmignore", &cause))?;
    let mut paths = Vec::new();
    list(folder, "", &rules, &mut paths)?;
    paths.sort();

    let has_dependencies = values::parse(&description).is_ok_and(|fields| fields["dependencies"][0].is_object());
    if has_dependencies && !paths.iter().any(|path| path.starts_with("charts/")) {
        return Err(io::Error::other("its dependencies are not in charts/; run `helm dependency build`"));
    }
    let mut packed = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::best()));
    let mut total = 0;
    for path in paths {
        let mut file = File::open(folder.join(&path)).map_err(|error| at(&path, &error))?;
        let size = file.metadata()?.len();
        total += size;
        if total > MAX_UNPACKED_BYTES {
            return Err(io::Error::other(Flaw::TooLargeUnpacked));
        }
        archive::append(&mut packed, &path, size, &mut file)?;
    }
    packed.into_inner()?.finish()
}

/// `within` is empty, or ends in a slash.
fn list(root: &Path, within: &str, rules: &Rules, paths: &mut Vec<String>) -> io::Result<()> {
    if within.matches('/').count() > MAX_DEPTH {
        return Err(at(within, &"the folders are nested too deep; does a link lead in a circle?"));
    }
    for entry in fs::read_dir(root.join(within))? {
        let entry = entry?;
        let path = format!("{within}{}", entry.file_name().to_string_lossy());
        if rules.ignore(&path, entry.path().is_dir()) {
            continue;
        }
        match fs::metadata(entry.path()).map_err(|error| at(&path, &error))? {
            found if found.is_dir() => list(root, &format!("{path}/"), rules, paths)?,
            found if found.is_file() => paths.push(path),
            _ => return Err(at(&path, &"it is not a file; add it to .helmignore")),
        }
    }
    Ok(())
}

fn at(path: &str, cause: &dyn std::fmt::Display) -> io::Error {
    io::Error::other(format!("{path}: {cause}"))
}
