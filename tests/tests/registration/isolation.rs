//! What each identity on the hub cannot do, tried with its real token.

use pennant_testbed::{Api, ApiError, documents, eventually, holds, registration};
use serde_json::{Value, json};

use crate::{SHARED, assert_says, change, puppet::Puppet, wait_reason, wait_revoked, workload::note};

#[track_caller]
fn forbidden<T: std::fmt::Debug>(outcome: Result<T, ApiError>) -> String {
    let error = outcome.unwrap_err();
    assert_eq!(error.code, 403, "{}", error.message);
    error.message
}

fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}})
}

fn mint(api: &Api, namespace: &str, account: &str) -> Result<Value, ApiError> {
    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
    api.request("POST", &path, Some(("application/json", &json!({"spec": {}}))))
}

/// An admission policy takes a moment to come into force.
#[track_caller]
fn wait_until_denied(mut attempt: impl FnMut() -> Result<Value, ApiError>) {
    eventually("the admission policy is in force", || {
        let outcome = attempt();
        holds(
            outcome.as_ref().is_err_and(|error| error.message.contains("ValidatingAdmissionPolicy")),
            format!("{outcome:?}"),
        )
    });
}

#[test]
fn an_agent_touches_no_other_member_no_spec_no_label_and_no_registration() {
    let hub = &SHARED.hub;
    let [one, other] = ["one", "other"].map(|name| Puppet::joined(hub, name, json!({})));
    let agent = &one.agent;
    let own = one.namespace.as_str();
    let foreign = other.namespace.as_str();
    for member in ["one", "other"] {
        hub.apply(&note(member, "note", "private"));
    }
    let label = json!({"metadata": {"labels": {"env": "prod"}}});
    let status = json!({"status": {"observedGeneration": -1}});
    agent.get("work", own, "note");
    agent.list("memberqueries", own);
    agent.patch("work", own, "note/status", &status);

    for resource in ["works", "memberqueries", "memberdiffs", "secrets", "leases", "configmaps"] {
        forbidden(agent.try_list(resource, foreign, ""));
        forbidden(agent.try_list(resource, "", ""));
    }
    forbidden(agent.try_get("secret", foreign, "pennant-credential"));
    forbidden(agent.try_patch("work", foreign, "note/status", &status));
    forbidden(agent.try_patch("lease", foreign, "pennant-heartbeat", &json!({})));

    forbidden(agent.try_create(&note("one", "mine", "")));
    forbidden(agent.try_delete("work", own, "note"));
    forbidden(agent.try_patch("work", own, "note", &label));
    forbidden(agent.try_patch("memberquery", own, "any", &label));
    forbidden(agent.try_patch("namespace", "", own, &label));
    forbidden(agent.try_patch("secret", own, "pennant-credential", &label));
    forbidden(agent.try_list("secrets", own, ""));
    forbidden(mint(agent, own, "default"));
    let smuggled = json!({"metadata": label["metadata"], "spec": {"workload": {"manifests": []}}});
    let work = agent.patch("work", own, "note/status", &smuggled);
    assert_eq!((&work["metadata"]["labels"], &work["metadata"]["generation"]), (&Value::Null, &json!(1)));
    for patch in
        [label.clone(), json!({"metadata": {"labels": null}}), json!({"metadata": {"finalizers": ["a.example/b"]}})]
    {
        let path = hub.path("lease", own, "pennant-heartbeat") + "?dryRun=All";
        wait_until_denied(|| agent.request("PATCH", &path, Some(("application/merge-patch+json", &patch))));
    }

    forbidden(agent.try_get("creg", "", "one"));
    forbidden(agent.try_create(&registration("third", &[])));
    for part in ["one", "one/status"] {
        forbidden(agent.try_patch("creg", "", part, &label));
    }
}

#[test]
fn a_join_token_is_good_for_joining_only_and_once() {
    let hub = &SHARED.hub;
    let (member, joining) = Puppet::accepted(hub, "joiner", json!({}));
    let here = member.namespace.as_str();
    for resource in ["works", "memberqueries", "secrets", "configmaps"] {
        forbidden(joining.try_list(resource, here, ""));
    }
    forbidden(joining.try_get("secret", here, "join"));
    forbidden(joining.try_patch("lease", here, "pennant-heartbeat", &json!({})));

    member.beat(json!({}));
    assert!(hub.wait_condition("creg", "", "joiner", "Ready")["status"]["join"].is_null());
    assert_eq!(hub.find("secret", here, "join"), None);
    wait_revoked(&joining, "joiner");
}

#[test]
fn a_revoked_token_never_sees_the_next_credential() {
    let hub = &SHARED.hub;
    let old = Puppet::joined(hub, "reissued", json!({}));
    change(hub, "reissued", json!({"reissue": 1}));
    wait_reason(hub, "reissued", "Ready", "AwaitingAgent");
    assert!(hub.get("creg", "", "reissued")["status"]["member"].is_null());
    let new = Puppet::joined(hub, "reissued", json!({}));
    // The API server may still remember the old token as valid. It is the rights that must be gone.
    let code = old.agent.try_get("secret", &old.namespace, "pennant-credential").unwrap_err().code;
    assert!([401, 403].contains(&code));

    for reissue in [0, 1] {
        change(hub, "reissued", json!({"reissue": reissue}));
        assert_eq!(hub.wait_condition("creg", "", "reissued", "Joined")["status"]["reissue"], 1);
        new.beat(json!({}));
    }
}

#[test]
fn deleting_the_agents_account_revokes_it_and_keeps_the_name_for_that_cluster() {
    let hub = &SHARED.hub;
    let member = Puppet::joined(hub, "orphaned", json!({}));
    let accounts = hub.list_labelled("serviceaccounts", &member.namespace, "pennant.dev/epoch");
    hub.delete("serviceaccount", &member.namespace, accounts[0]["metadata"]["name"].as_str().unwrap());
    let registration = hub.wait_reason("creg", "", "orphaned", "Ready", "AwaitingAgent");
    assert_eq!(registration["status"]["member"]["id"], "id-orphaned");
    wait_revoked(&member.agent, "orphaned");
    Puppet::joined(hub, "orphaned", json!({}));
}

#[test]
fn what_an_agent_reports_is_bounded_and_harmless() {
    let hub = &SHARED.hub;
    let member = Puppet::joined(hub, "noisy", json!({}));
    member.beat(json!({"install": 7, "agentVersion": "x".repeat(100_000)}));
    member.beat(
        json!({"kubernetesVersion": format!("\u{1b}[2J{}", "é".repeat(900)), "expiresAt": "+262142-12-31T23:59:59Z"}),
    );
    let registration = hub.wait_for("creg", "", "noisy", |registration| {
        registration["status"]["member"]["kubernetesVersion"].is_string()
    });
    let version = registration["status"]["member"]["kubernetesVersion"].as_str().unwrap();
    assert!(version.len() <= 64 && !version.contains(char::is_control), "{version:?}");
}

#[test]
fn the_hub_writes_and_mints_nothing_outside_members_namespaces() {
    let admin = &SHARED.hub;
    let hub = admin.as_account("pennant-system", "pennant-hub");
    let inside = Puppet::joined(admin, "inside", json!({})).namespace;
    admin.create_namespace("elsewhere");
    wait_until_denied(|| mint(&hub, "elsewhere", "default"));
    let account = admin.list_labelled("serviceaccounts", &inside, "pennant.dev/epoch")[0]["metadata"]["name"].take();
    mint(&hub, &inside, account.as_str().unwrap()).unwrap();
    forbidden(mint(&hub, "pennant-system", "pennant-hub"));

    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    for place in ["elsewhere", "pennant-system"] {
        for (api_version, kind, name) in [
            ("v1", "Secret", "join"),
            ("v1", "ConfigMap", "agent"),
            ("v1", "ServiceAccount", "new"),
            (RBAC, "Role", "new"),
            ("coordination.k8s.io/v1", "Lease", "new"),
        ] {
            assert_says(&forbidden(hub.try_apply(&object(api_version, kind, place, name))), "only in pennant-member-*");
        }
    }
    forbidden(hub.try_create(&object("v1", "Namespace", "", "new")));
    forbidden(hub.try_patch("namespace", "", "elsewhere", &json!({"metadata": {"labels": {"a": "b"}}})));
    forbidden(hub.try_delete("namespace", "", "elsewhere"));
    forbidden(hub.try_delete("serviceaccount", "elsewhere", "default"));
    forbidden(hub.try_create(&object(RBAC, "ClusterRole", "", "new")));
    forbidden(hub.try_create(&object("v1", "Pod", &inside, "new")));
    forbidden(hub.try_delete("validatingadmissionpolicybinding", "", "pennant-hub"));

    let mut binding = object(RBAC, "RoleBinding", &inside, "more");
    binding["roleRef"] =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"});
    assert_says(&forbidden(hub.try_create(&binding)), "not currently held");
}

#[test]
fn the_chart_grants_no_bind_no_escalate_and_with_narrow_read_rules_no_foreign_secret() {
    let rendered = SHARED.hub.helm(["template", "helm/pennant-hub", "--set-json", "placement.readRules=[]"]).ok();
    let roles: Vec<_> = documents(&rendered).into_iter().filter(|object| object["rules"].is_array()).collect();
    assert!(roles.len() >= 2);
    for role in roles {
        assert!(!role["metadata"].to_string().contains("aggregate-to"), "{role}");
        for rule in role["rules"].as_array().unwrap() {
            let has = |key: &str, word: &str| rule[key].as_array().unwrap().contains(&json!(word));
            assert!(!["bind", "escalate", "impersonate", "*"].iter().any(|verb| has("verbs", verb)), "{rule}");
            let is_confined = rule["resourceNames"].is_array() || role["metadata"]["namespace"] == "pennant-content";
            assert!(!has("resources", "*") && (!has("resources", "secrets") || is_confined), "{rule}");
        }
    }
}

#[test]
fn a_query_user_stays_in_the_namespace_that_it_is_bound_in() {
    let hub = &SHARED.hub;
    hub.create_namespace("shop");
    hub.kubectl(["create", "rolebinding", "query", "-n", "shop", "--clusterrole=pennant:query-user", "--user=ana"])
        .ok();
    let user = hub.as_user("ana", &[]);
    let query = |place: &str, name: &str, namespaces: Value| {
        let mut query = object("pennant.dev/v1alpha1", "MultiClusterQuery", place, name);
        query["spec"] = json!({"namespaces": namespaces, "resources": [{"resource": "pods"}]});
        user.try_create(&query)
    };
    eventually("the binding counts", || query("shop", "wide", json!(["*"])));
    hub.wait_reason("mcq", "shop", "wide", "Stalled", "Forbidden");
    forbidden(query("pennant-fleet", "wide", json!(["*"])));
    for resource in ["memberqueries", "works", "querypages", "creg"] {
        forbidden(user.try_list(resource, "", ""));
    }
}
