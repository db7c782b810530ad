use pennant_runtime::kinds::{CONFIG_MAP, DEPLOYMENT, NAMESPACE};
use serde_json::{Value, json};

use super::*;
use crate::member::model::fixtures::{config_map, work};

fn resolved(manifests: &[Value], kind: &Kind, autoscaled: Option<&HashSet<Arc<Identity>>>) -> Vec<Resolution> {
    let kinds = manifests.iter().map(|_| Ok(Arc::new(kind.clone()))).collect();
    resolve(&work("w", manifests, json!({})).spec, kinds, autoscaled)
}

fn reason(resolution: &Resolution) -> Option<Reason> {
    resolution.as_ref().err().map(|result| result.outcome.reason)
}

fn deployment() -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}})
}

fn unknown_widget(manifests: &[Value], policy: Value) -> Outcome {
    let name = KindName { api_version: "example.com/v1".into(), kind: "Widget".into() };
    unknown_kind(&work("w", manifests, policy).spec, &name).outcome
}

fn widget_crd() -> Value {
    let metadata = json!({"name": "widgets.example.com"});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata})
}

#[test]
fn the_second_manifest_of_an_object_is_a_duplicate() {
    let resolutions = resolved(&[config_map("a"), config_map("a")], &CONFIG_MAP, None);
    assert_eq!(resolutions.iter().map(reason).collect::<Vec<_>>(), [None, Some(Reason::Duplicate)]);
}

#[test]
fn a_cluster_scoped_object_loses_its_namespace() {
    let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a", "namespace": "b"}});
    assert_eq!(resolved(&[manifest], &NAMESPACE, None)[0].as_ref().unwrap().identity.namespace, "");
}

#[test]
fn a_workload_waits_for_the_list_of_autoscalers() {
    assert_eq!(reason(&resolved(&[deployment()], &DEPLOYMENT, None)[0]), Some(Reason::ApplyFailed));
}

#[test]
fn an_autoscaled_workload_keeps_its_replicas() {
    let workload = Identity::of(&deployment()).unwrap().scoped(true, "default");
    let resolutions = resolved(&[deployment()], &DEPLOYMENT, Some(&HashSet::from([Arc::new(workload)])));
    assert_eq!(json!(resolutions[0].as_ref().unwrap().ignored), json!([Pointer::of(&["spec", "replicas"])]));
}

#[test]
fn an_unknown_kind_stalls_the_work() {
    assert_eq!(unknown_widget(&[], json!({})).verdict, pennant_runtime::Verdict::Stalled);
}

#[test]
fn a_kind_that_the_work_defines_is_waited_for() {
    assert!(unknown_widget(&[widget_crd()], json!({})).message.starts_with("waiting for the Work's CRD"));
}

#[test]
fn a_kind_that_a_preview_would_define_is_no_failure() {
    assert_eq!(unknown_widget(&[widget_crd()], json!({"preview": true})).reason, Reason::Preview);
}
