//! `manifestsFrom`: the files in a ConfigMap or Secret.

use pennant_api::{
    Reason,
    placement::{ManifestSource, SourceKind},
};
use pennant_runtime::{Digest, Outcome, kinds, text};

use super::{
    collected::{Interrupted, Origin, Source},
    found::Found,
    query::Query,
    reader::Reader,
    reads::Reads,
};

/// One source for each file that the entry names.
pub async fn read(reader: &impl Reader, reads: &mut Reads, entry: &ManifestSource) -> Result<Vec<Source>, Interrupted> {
    let kind = if entry.kind == SourceKind::Secret { &kinds::SECRET } else { &kinds::CONFIG_MAP };
    let query = Query { as_files: true, ..Query::of(kind, &entry.namespace, &entry.name) };
    let found = reads.one(reader, &query).await?;
    let holder = format!("{} {}/{}", kind.kind, entry.namespace, entry.name);
    Ok(pick_files(Digest::of_json(entry), &holder, entry.key.as_deref(), &found)?)
}

fn pick_files(entry: Digest, holder: &str, wanted_key: Option<&str>, found: &Found) -> Result<Vec<Source>, Outcome> {
    if found.count == 0 {
        let message = format!("{holder} does not exist on the hub; create it, or remove it from manifestsFrom");
        return Err(Outcome::waiting(Reason::SourceMissing, message));
    }
    let mut sources = Vec::new();
    for file in found.files.iter().filter(|file| wanted_key.is_none_or(|key| key == file.key)) {
        let origin = Origin::File { entry, holder: holder.into(), key: file.key.clone() };
        match &file.objects {
            Ok(objects) => sources.push(Source { origin, objects: objects.clone() }),
            Err(cause) => return Err(Outcome::stalled(Reason::SourceInvalid, format!("{origin}, {cause}"))),
        }
    }
    if let Some(key) = wanted_key
        && sources.is_empty()
    {
        let keys = text::list(found.files.iter().map(|file| &file.key), 10);
        return Err(Outcome::waiting(
            Reason::SourceMissing,
            format!("{holder} has no key {key}; its keys are: {keys}"),
        ));
    }
    // A generator that fails often leaves an empty file, which would prune everything.
    if sources.iter().all(|source| source.objects.is_empty()) {
        let message = format!("{holder} holds no manifests; fill it, or remove it from manifestsFrom");
        return Err(Outcome::stalled(Reason::SourceInvalid, message));
    }
    Ok(sources)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{fixtures::config_map, source::files};

    fn pick(key: Option<&str>, data: Value) -> Result<Vec<String>, Outcome> {
        let found = Found { count: 1, files: files::of(&json!({"data": data})), ..Found::default() };
        Ok(pick_files(Digest::default(), "files", key, &found)?
            .iter()
            .map(|source| source.origin.to_string())
            .collect())
    }

    #[test]
    fn only_the_named_key_is_read() {
        let data = json!({"a": config_map("a").to_string(), "b": "["});
        assert_eq!(pick(Some("a"), data), Ok(vec!["files, key a".into()]));
    }

    #[test]
    fn a_missing_key_is_waited_for() {
        let missing = Outcome::waiting(Reason::SourceMissing, "files has no key b; its keys are: a");
        assert_eq!(pick(Some("b"), json!({"a": ""})), Err(missing));
    }

    #[test]
    fn a_holder_with_only_empty_files_is_invalid() {
        assert_eq!(pick(None, json!({"a": ""})).unwrap_err().reason, Reason::SourceInvalid);
    }

    #[test]
    fn a_missing_holder_is_waited_for() {
        assert_eq!(
            pick_files(Digest::default(), "files", None, &Found::default()).err().unwrap().reason,
            Reason::SourceMissing
        );
    }
}
