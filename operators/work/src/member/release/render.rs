//! Reads what Helm has printed for a chart as manifests, and applies a placement's overrides to them.

use std::sync::Arc;

use pennant_api::{Reason, work::ObjectPatch};
use pennant_manifest::{Identity, hook::is_hook, patch, read::read};
use pennant_runtime::{Key, Outcome};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::member::model::manifest::Manifest;

/// Helm begins each document with this, and the file that it comes from.
const SOURCE: &str = "---\n# Source: ";

/// What `helm template` has printed. This is what is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Printout {
    pub crds: String,
    pub templates: String,
}

#[derive(Clone, Default)]
pub struct Render {
    pub crds: Vec<Arc<Manifest>>,
    pub objects: Vec<Arc<Manifest>>,
    pub hooks: Vec<Arc<Manifest>>,
}

impl Render {
    pub fn read(printout: &Printout, release: &Key) -> Result<Self, String> {
        let mut render = Self::default();
        let manifest = |mut body: Value| Arc::new(Manifest::new(&mut body, &release.namespace));
        each_object(&printout.crds, |body| render.crds.push(manifest(body)))?;
        each_object(&printout.templates, |body| {
            if is_hook(&body) {
                render.hooks.push(manifest(body))
            } else {
                render.objects.push(manifest(owned_by(release, body)))
            }
        })?;
        Ok(render)
    }

    /// The render after the patches, and those of them that were aimed at something.
    pub fn patched<'a>(
        &self,
        patches: &'a [ObjectPatch],
        release: &Key,
    ) -> Result<(Self, Vec<&'a ObjectPatch>), Outcome> {
        let mut render = self.clone();
        let mut used = Vec::new();
        for change in patches {
            let all = render.crds.iter_mut().chain(&mut render.objects).chain(&mut render.hooks);
            for manifest in all.filter(|manifest| aims_at(change, &manifest.identity, &release.namespace)) {
                *manifest = Arc::new(apply(change, manifest, &release.namespace)?);
                used.push(change);
            }
        }
        used.dedup_by_key(|change| change.index);
        Ok((render, used))
    }
}

/// One document at a time, since a JSON value takes many times the size of its text.
fn each_object(printed: &str, mut take: impl FnMut(Value)) -> Result<(), String> {
    let printed = printed.trim_start().strip_prefix(SOURCE).unwrap_or(printed);
    for document in printed.split(&format!("\n{SOURCE}")) {
        let (file, text) = document.split_once('\n').unwrap_or((document, ""));
        // The last line break belongs to the separator, and Helm has trimmed the document's own.
        let objects = read(format!("{text}\n").as_bytes()).map_err(|flaw| format!("{file}, as rendered: {flaw}"))?;
        objects.into_iter().for_each(|object| take(object.manifest));
    }
    Ok(())
}

/// With these marks, Helm takes the object for its own again.
fn owned_by(release: &Key, mut body: Value) -> Value {
    let marks = [
        ("labels", "app.kubernetes.io/managed-by", "Helm"),
        ("annotations", "meta.helm.sh/release-name", &release.name),
        ("annotations", "meta.helm.sh/release-namespace", &release.namespace),
    ];
    for (place, key, value) in marks {
        let place = &mut body["metadata"][place];
        if place.is_object() || place.is_null() {
            place[key] = json!(value);
        }
    }
    body
}

/// A manifest has the release's namespace filled in, even if its kind has none.
fn aims_at(change: &ObjectPatch, object: &Identity, namespace: &str) -> bool {
    let as_written = if object.namespace == namespace { object.clone().scoped(false, "") } else { object.clone() };
    patch::aims_at(&change.target, &as_written, namespace)
}

fn apply(change: &ObjectPatch, manifest: &Manifest, namespace: &str) -> Result<Manifest, Outcome> {
    let mut body = manifest.body();
    // An earlier patch may have left anything there.
    if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
        metadata.insert("namespace".into(), json!(manifest.identity.namespace));
    }
    patch::apply(&change.patch, &mut body).map_err(|cause| {
        let message =
            format!("{}: overrides[{}].{cause}; the cluster keeps what it has", manifest.identity, change.index);
        Outcome::stalled(Reason::OverrideFailed, message)
    })?;
    Ok(Manifest::new(&mut body, namespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(templates: &str) -> Result<Render, String> {
        Render::read(&Printout { crds: "\n".into(), templates: templates.into() }, &Key::new("shop", "web"))
    }

    #[test]
    fn objects_get_helms_marks_and_hooks_do_not() {
        let render = render(
            "---\n# Source: a/templates/empty.yaml\n# nothing\n\
             ---\n# Source: a/templates/a.yaml\n{apiVersion: v1, kind: Secret, metadata: {name: a}}\n\
             ---\n# Source: a/templates/b.yaml\n{apiVersion: v1, kind: Pod, metadata: {name: b, annotations: {helm.sh/hook: test}}}\n",
        )
        .unwrap();
        assert_eq!(render.objects[0].identity.to_string(), "Secret shop/a");
        assert_eq!(render.objects[0].body()["metadata"]["annotations"]["meta.helm.sh/release-name"], "web");
        assert_eq!(render.hooks[0].body()["metadata"], json!({"name": "b", "annotations": {"helm.sh/hook": "test"}}));
    }

    #[test]
    fn a_document_that_is_no_object_is_named_by_its_template() {
        let error = render("---\n# Source: a/templates/a.yaml\napiVersion: v1\nkind: Secret\n").err().unwrap();
        assert!(error.starts_with("a/templates/a.yaml, as rendered: line 1: "), "{error}");
    }
}
