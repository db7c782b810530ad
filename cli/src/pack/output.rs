//! Wraps manifests in a placement or a Work, and prints it so that kubectl reads back the very same.

use std::{io::Write, process::ExitCode};

use anyhow::ensure;
use pennant_api::{
    LabelSelector,
    names::member_namespace,
    work::{MAX_WEIGHT, stored_size, weight},
};
use pennant_manifest::read;
use pennant_runtime::{escape, kinds};
use serde_json::{Value, json};

/// What etcd stores of one object, less room for the status.
const MAX_PLACEMENT_BYTES: usize = 1_450_000;
/// A client-side apply copies the object into an annotation, and those may not be larger.
const MAX_CLIENT_SIDE_BYTES: usize = 256 << 10;

/// Checks the name of a namespace or a cluster.
pub fn label(text: &str) -> Result<String, &'static str> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let fits = text.len() <= 63 && text.starts_with(is_plain) && text.ends_with(is_plain);
    if !fits || !text.chars().all(|c| is_plain(c) || c == '-') {
        return Err("use up to 63 lower-case letters, digits and '-', with a letter or digit at each end");
    }
    Ok(text.into())
}

/// Checks the name of a placement.
pub fn name(text: &str) -> Result<String, &'static str> {
    for part in text.split('.') {
        label(part)?;
    }
    let number = text.rsplit_once(".part-").map(|(_, end)| end);
    if number.is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit())) {
        return Err("names that end in .part-NUMBER are kept for the Works of large placements");
    }
    if text.len() > 63 {
        return Err("use at most 63 characters");
    }
    Ok(text.into())
}

/// This and [`work`] use no CRD type, which would print every default.
pub fn placement(name: &str, clusters: &LabelSelector, manifests: Vec<Value>) -> anyhow::Result<Value> {
    let size: usize = manifests.iter().map(stored_size).sum();
    ensure!(
        size <= MAX_PLACEMENT_BYTES,
        "the manifests take {size} bytes, and one placement can hold {MAX_PLACEMENT_BYTES}; \
         put them in several ConfigMaps or Secrets, and list those in a placement's manifestsFrom"
    );
    Ok(json!({
        "apiVersion": kinds::PLACEMENT.api_version(),
        "kind": kinds::PLACEMENT.kind,
        "metadata": {"name": name},
        "spec": {"clusterSelector": clusters, "manifests": manifests},
    }))
}

pub fn with_chart(mut placement: Value, entry: Value) -> anyhow::Result<Value> {
    placement["spec"]["charts"] = json!([entry]);
    if let Some(spec) = placement["spec"].as_object_mut() {
        spec.retain(|field, value| field != "manifests" || *value != json!([]));
    }
    let size = stored_size(&placement);
    ensure!(
        size <= MAX_PLACEMENT_BYTES,
        "the values and manifests take {size} bytes, and one placement can hold {MAX_PLACEMENT_BYTES}; \
         put the manifests in another placement, or use fewer values"
    );
    Ok(placement)
}

pub fn work(name: &str, cluster: &str, manifests: Vec<Value>) -> anyhow::Result<Value> {
    let size: usize = manifests.iter().map(weight).sum();
    ensure!(
        size <= MAX_WEIGHT,
        "the manifests and their status take {size} bytes, and one Work can hold {MAX_WEIGHT}; \
         use --clusters pennant.dev/cluster={cluster}, since a placement splits them over several Works"
    );
    Ok(json!({
        "apiVersion": kinds::WORK.api_version(),
        "kind": kinds::WORK.kind,
        "metadata": {"name": name, "namespace": member_namespace(cluster)},
        "spec": {"workload": {"manifests": manifests}},
    }))
}

pub fn print(object: &Value) -> anyhow::Result<ExitCode> {
    print_all(&[object])
}

pub fn print_all(objects: &[&Value]) -> anyhow::Result<ExitCode> {
    if objects.iter().any(|object| stored_size(object) > MAX_CLIENT_SIDE_BYTES) {
        eprintln!("warning: the result is larger than 256 KiB, so it needs `kubectl apply --server-side`");
    }
    let documents: Vec<_> = objects.iter().map(|object| text(object)).collect();
    std::io::stdout().lock().write_all(documents.join("---\n").as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// The most readable form that is sure to mean the same: YAML, YAML with every text quoted, or JSON.
pub fn text(object: &Value) -> String {
    let is_faithful = |yaml: &String| {
        // Go's parser takes some raw characters for line breaks, and a tab that starts a block for indentation.
        let is_plain = !yaml.contains('\t') && escape::for_yaml(yaml.clone()) == *yaml;
        is_plain
            && read::read(yaml.as_bytes()).is_ok_and(|read| read.iter().map(|document| &document.manifest).eq([object]))
    };
    let yaml = |quote_all| {
        let options = serde_saphyr::ser_options! { quote_all: quote_all, folded_wrap_chars: usize::MAX };
        serde_saphyr::to_string_with_options(object, options).ok().filter(is_faithful)
    };
    yaml(false).or_else(|| yaml(true)).unwrap_or_else(|| escape::for_yaml(format!("{object:#}\n")))
}
