//! The labels and annotations by which Pennant, Helm, Argo CD and Flux are told not to delete an object.

use pennant_api::work::KEEP_LABEL;
use serde_json::Value;

const HELM: &str = "helm.sh/resource-policy";
const ARGO_CD: &str = "argocd.argoproj.io/sync-options";
const FLUX: &str = "kustomize.toolkit.fluxcd.io/prune";

/// The mark that spares this object or manifest. Argo CD has one for pruning, and another for deletion.
pub fn keeping(object: &Value, is_pruning: bool) -> Option<&'static str> {
    let has = |key: &str, is_set: &dyn Fn(&str) -> bool| {
        ["labels", "annotations"].iter().filter_map(|place| object["metadata"][place][key].as_str()).any(is_set)
    };
    let is = |value: &str, word: &str| value.trim().eq_ignore_ascii_case(word);
    let forbidding = if is_pruning { ["Prune=false", "Prune=confirm"] } else { ["Delete=false", "Delete=confirm"] };
    let forbids = |options: &str| options.split(',').any(|option| forbidding.iter().any(|word| is(option, word)));
    let marks = [
        (KEEP_LABEL, has(KEEP_LABEL, &|_| true)),
        (HELM, has(HELM, &|value| is(value, "keep"))),
        (ARGO_CD, has(ARGO_CD, &forbids)),
        (FLUX, has(FLUX, &|value| is(value, "disabled"))),
    ];
    marks.into_iter().find(|(_, is_set)| *is_set).map(|(key, _)| key)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Whether the mark spares an object from pruning, and from deletion.
    fn spares(place: &str, key: &str, value: &str) -> [bool; 2] {
        [true, false].map(|is_pruning| keeping(&json!({"metadata": {place: {key: value}}}), is_pruning).is_some())
    }

    #[test]
    fn helms_and_fluxs_marks_spare_from_both() {
        assert_eq!(spares("annotations", HELM, " Keep"), [true; 2]);
        assert_eq!(spares("labels", FLUX, "disabled"), [true; 2]);
        assert_eq!(spares("annotations", FLUX, "enabled"), [false; 2]);
    }

    #[test]
    fn each_of_argo_cds_options_spares_from_its_own_kind_of_removal() {
        assert_eq!(spares("annotations", ARGO_CD, "Validate=false, Prune=false"), [true, false]);
        assert_eq!(spares("annotations", ARGO_CD, "Delete=false"), [false, true]);
        assert_eq!(spares("annotations", ARGO_CD, "PruneLast=false"), [false; 2]);
    }
}
