//! Who may do what: roles, levels, namespaces and their annotations.

use pennant_testbed::*;
use serde_json::json;

use crate::scene::*;

#[test]
fn a_reader_uses_stock_kubectl_and_the_member_sees_only_the_query_account() {
    let member = FLEET.member("eu-1");
    shop(member, "browsed");
    let reader = user(&FLEET.hub, "browser", "pennant:gateway-reader", "").through("eu-1");
    let kubectl = |line: &str| reader.kubectl(["-n", "browsed"]).args(line.split(' '));
    let mark = member.audit_mark();

    assert_eq!(kubectl("get pods -o yaml").ok(), member.kubectl(["-n", "browsed", "get", "pods", "-o", "yaml"]).ok());
    assert_says(&kubectl("get pods").ok(), "Running");
    assert_says(&kubectl("describe pod web").ok(), "Events:");
    assert_says(&kubectl("explain pod.spec.nodeName").ok(), "FIELD: nodeName");
    assert_says(&kubectl("explain pod.spec --output=plaintext-openapiv2").ok(), "nodeName");
    assert_says(&kubectl("version").ok(), "Server Version");
    let watch = kubectl("get configmaps -w").spawn("watch");
    watch.wait_log("kube-root-ca.crt");
    member.kubectl(["-n", "browsed", "create", "configmap", "latecomer"]).ok();
    watch.wait_log("latecomer");

    let mut requests = member.requests_since(mark);
    requests.retain(|request| request.namespace == "browsed" && request.is_by_pennant());
    assert!(!requests.is_empty() && requests.iter().all(|request| request.acting_as.ends_with(":pennant-query")));
    let (_, metrics) = gateway(&FLEET).replicas[0].http("/metrics").unwrap();
    for series in ["tunnels ", "streams ", "requests_total{class=\"2xx\"} "] {
        assert_says(&metrics, &format!("\npennant_gateway_{series}"));
    }
    let logs = gateway(&FLEET).replicas[0].logs();
    let parts = [r#""user":"browser""#, r#""cluster":"eu-1""#, r#""path":"/api/v1/namespaces/browsed/pods/web""#];
    assert!(logs.lines().any(|line| parts.iter().all(|part| line.contains(part))), "{logs}");
}

#[test]
fn a_request_gets_the_lower_of_the_users_level_and_the_members() {
    let hub = &FLEET.hub;
    let member = FLEET.member("eu-1");
    shop(member, "levelled");
    shop(hub, "levelled");
    let reader = user(hub, "onlooker", "pennant:gateway-reader", "").through("eu-1");
    let debugger = user(hub, "fixer", "pennant:gateway-debugger", "");

    assert_says(&exec(&reader, "levelled"), "have the ClusterRole pennant:gateway-debugger bound");
    let by_get = ask(&reader, "GET /api/v1/namespaces/levelled/pods/web/exec?command=true&stdout=true", &WEBSOCKET);
    assert_refused(by_get, 403, "onlooker may not enter");
    assert_says(&reader.kubectl(["-n", "levelled", "delete", "pod", "web"]).fails(), "may not enter or delete");
    assert_says(&exec(&debugger.through("home"), "levelled"), "set spec.agent.gateway to Debug");

    let mark = member.audit_mark();
    let debugger = debugger.through("eu-1");
    assert_says(&exec(&debugger, "levelled"), REACHED_THE_MEMBER);
    debugger.kubectl(["-n", "levelled", "delete", "pod", "web"]).ok();
    let deletion = eventually("the deletion is in the audit log", || {
        let mut requests = member.pennant_writes_since(mark).into_iter();
        requests.find(|request| request.namespace == "levelled" && request.verb == "delete").ok_or("none")
    });
    assert_eq!(deletion.acting_as, "system:serviceaccount:pennant-agent:pennant-debug");
    eventually("both are Events on the registration", || {
        let described = hub.kubectl(["describe", "creg", "eu-1"]).ok();
        let has = |what| described.contains(&format!("fixer asked to {what} the pod levelled/web"));
        holds(has("exec in") && has("delete") && !described.contains("onlooker"), &described)
    });
}

#[test]
fn get_on_everything_is_not_enough_and_a_role_can_name_its_clusters() {
    let hub = &FLEET.hub;
    let role = |name: &str, rule| {
        hub.apply(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}, "rules": [rule]}));
        user(hub, name, name, "")
    };
    let backup = role("backup", json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}));
    assert_refused(ask(&backup.through("eu-1"), "GET /api/v1/pods", &[]), 403, "pennant:gateway-reader");
    assert_refused(ask(&backup, &format!("GET {GATEWAY_API}/members"), &[]), 403, "pennant:gateway-reader");
    // kubectl begins with discovery, whose Status it does not print.
    assert_says(&backup.through("eu-1").kubectl(["get", "widgets"]).fails(), "backup may not read members");

    let resources = ["members", "members/proxy"];
    let rule = json!({"apiGroups": ["gateway.pennant.dev"], "resources": resources, "resourceNames": ["home"], "verbs": ["get", "read"]});
    let local = role("local", rule);
    assert_eq!(ask(&local.through("home"), "GET /api/v1/pods", &[]).code, 200);
    assert_eq!(ask(&local.through("eu-1"), "GET /api/v1/pods", &[]).code, 403);
    assert_eq!(ask(&local.through("home"), "GET /../../eu-1/proxy/api/v1/pods", &[]).code, 403);
    assert_says(&local.pennant(["status", "home"]).fails(), "may not list ClusterRegistrations");
    assert_says(&local.pennant(["kubeconfig", "--cluster", "home"]).ok(), "current-context: home");
}

#[test]
fn a_role_in_a_namespace_reaches_only_that_on_the_clusters_that_it_allows() {
    let hub = &FLEET.hub;
    hub.create_namespace("team");
    shop(FLEET.member("eu-1"), "team");
    let tenant = user(hub, "tenant", "pennant:gateway-debugger", "team");
    let team = tenant.through_namespace("team", "eu-1");
    assert_says(&team.kubectl(["-n", "team", "describe", "pod", "web"]).ok(), "Running");
    for path in
        ["pods", "nodes", "namespaces", "namespaces/default", "namespaces/default/pods", "namespaces/team2/pods"]
    {
        assert_refused(ask(&team, &format!("GET /api/v1/{path}"), &[]), 403, "only the namespace team");
    }
    assert_eq!(ask(&team, "GET /api/v1/namespaces/team/../default/pods", &[]).code, 403);
    assert_eq!(ask(&team, "GET /api/v1/watch/namespaces/default/pods", &[]).code, 403);
    for elsewhere in [tenant.through("eu-1"), tenant.through_namespace("default", "eu-1")] {
        assert_eq!(ask(&elsewhere, "GET /api/v1/namespaces/team/pods", &[]).code, 403);
    }

    let annotate = |annotation: &str| hub.kubectl(["annotate", "--overwrite", "namespace", "team", annotation]).ok();
    let wait_exec = |words: &str| {
        eventually(words, || {
            let said = exec(&team, "team");
            holds(said.contains(words), said)
        })
    };
    wait_exec("pennant.dev/debug-clusters of the hub's namespace team is not set");
    annotate("pennant.dev/debug-clusters=env=dev");
    wait_exec("allows only env=dev");
    annotate("pennant.dev/debug-clusters=env=prod");
    wait_exec(REACHED_THE_MEMBER);

    annotate("pennant.dev/debug-clusters-");
    annotate("pennant.dev/query-clusters=env=dev");
    wait_exec("pennant.dev/query-clusters of the hub's namespace team allows only env=dev");
    let written = tenant.with_kubeconfig(&tenant.pennant(["kubeconfig", "-n", "team"]).ok());
    assert_eq!(written.kubectl(["config", "get-contexts", "-o", "name"]).ok(), "home\n");
    assert_says(&written.kubectl(["get", "serviceaccounts"]).ok(), "default");
    assert_says(&tenant.pennant(["kubeconfig"]).fails(), "add -n NAMESPACE");
}

#[test]
fn access_reviews_are_answered_from_the_level() {
    let hub = &FLEET.hub;
    hub.create_namespace("asking");
    let can =
        |api: &Api, question: &str| api.kubectl(["auth", "can-i"]).args(question.split(' ')).run().stdout == "yes\n";
    let debugger = user(hub, "asker", "pennant:gateway-debugger", "");
    let (on_debug, on_read) = (debugger.through("eu-1"), debugger.through("home"));
    let reader = user(hub, "wonderer", "pennant:gateway-reader", "asking").through_namespace("asking", "eu-1");

    let entering = "create pods --subresource=exec -n asking";
    assert_eq!([&on_debug, &on_read, &reader].map(|api| can(api, entering)), [true, false, false]);
    assert_eq!([&on_debug, &reader].map(|api| can(api, "list pods -A")), [true, false]);
    assert!(can(&reader, "get pods --subresource=log -n asking") && can(&on_debug, "delete pods -n asking"));
    for question in ["get secrets", "delete pods -n kube-system", "create pods", "list clusterroles", "* *"] {
        assert!(!can(&on_debug, question), "{question}");
    }
    let rules = on_debug.kubectl(["auth", "can-i", "--list", "-n", "asking"]).ok();
    assert!(
        rules.contains("pods/portforward") && rules.contains("configmaps") && !rules.contains("secrets"),
        "{rules}"
    );
}

#[test]
fn kubectl_top_reads_the_members_metrics() {
    let member = FLEET.member("eu-1");
    shop(member, "measured");
    let metrics_server = Extension::start(|path, _| match path.strip_prefix("/apis/metrics.k8s.io/v1beta1")? {
        "" => Some(json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": "metrics.k8s.io/v1beta1",
            "resources": [{"name": "pods", "namespaced": true, "kind": "PodMetrics", "verbs": ["get", "list"]}]})),
        _ => Some(json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetricsList", "items": [
            {"metadata": {"name": "web"}, "containers": [{"name": "main", "usage": {"cpu": "42m"}}]}]})),
    });
    member.create(
        &json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "metrics", "namespace": "measured"},
        "spec": {"type": "ExternalName", "externalName": "localhost"}}),
    );
    member.create(&json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1beta1.metrics.k8s.io"},
        "spec": {"group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 1, "versionPriority": 1,
            "insecureSkipTLSVerify": true,
            "service": {"namespace": "measured", "name": "metrics", "port": metrics_server.port}},
    }));
    eventually("kubectl top", || {
        let top = FLEET
            .hub
            .through("eu-1")
            .kubectl(["-n", "measured", "top", "pods"])
            .env("KUBECACHEDIR", scratch("cache"))
            .run();
        holds(top.stdout.contains("42m"), top)
    });
    member.delete("apiservice", "", "v1beta1.metrics.k8s.io");
}
