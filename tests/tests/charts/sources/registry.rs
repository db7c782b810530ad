//! OCI registries: Debian's, and one that has a token service, pages and separate storage.

use pennant_testbed::{CHART_PASSWORD, CHART_USER, ChartRegistry, Guard, Reply, WebServer};
use serde_json::json;

use super::{Sourced, chart, digest};
use crate::scene::{Placed, with};

#[test]
fn a_registry_with_tls_takes_a_docker_config() {
    let Some(registry) = ChartRegistry::start(Guard::Locked) else { return };
    let archive = chart("web", "1.0.0").package();
    let manifest_digest = registry.push(&archive);
    let placed = Placed::new("oci-login");
    let login = |password: &str| {
        let config = json!({"auths": {&registry.host: {"username": CHART_USER, "password": password}}});
        placed.login(json!({".dockerconfigjson": config.to_string(), "ca.crt": registry.login["ca.crt"]}))
    };
    let source = json!({"repo": registry.url(), "chart": "web", "version": "1.0.0", "secretRef": login("hunter2")});
    placed.deliver(source.clone()).says("SourceUnreadable", "the login was refused");
    login(CHART_PASSWORD);
    assert_eq!(placed.pinned("1.0.0"), digest(&archive));
    assert_eq!(placed.get("configmap", "note")["data"]["version"], "1.0.0");

    placed.deliver(with(source.clone(), json!({"digest": digest(b"other")}))).says("SourceInvalid", "its digest is");
    assert_eq!(placed.deliver(with(source, json!({"digest": manifest_digest}))).pinned("1.0.0"), digest(&archive));
}

#[test]
fn a_registry_without_tls_serves_ranges_and_names_what_it_has() {
    let Some(registry) = ChartRegistry::start(Guard::Open) else { return };
    for version in ["v1.0.0", "1.1.0+build.1"] {
        registry.push(&chart("web", version).package());
    }
    let source =
        |fields| with(json!({"repo": registry.url(), "chart": "web", "version": "^1", "plainHTTP": true}), fields);
    let placed = Placed::new("oci-plain");
    placed.fetch(source(json!({"plainHTTP": false}))).says("SourceUnreadable", "set plainHTTP");
    placed.fetch(source(json!({"chart": "wbe"}))).says("SourceMissing", "has no chart charts/wbe");
    placed.fetch(source(json!({"version": "2.0.0"}))).says("SourceMissing", "it has 1.1.0+build.1, v1.0.0");
    placed.fetch(source(json!({}))).pinned("1.1.0+build.1");
    placed.fetch(source(json!({"version": "1.0.0"}))).pinned("v1.0.0");
}

#[test]
fn a_password_goes_to_the_token_service_and_nothing_to_the_storage() {
    let archive = chart("web", "1.1.0").package();
    let layer = json!({"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": digest(&archive)});
    let storage = WebServer::start(None, move |_| Reply::File(archive.clone()));
    let tokens = WebServer::start(None, |visit| match visit.is_by(CHART_USER, CHART_PASSWORD) {
        true => Reply::File(json!({"access_token": "granted"}).to_string().into()),
        false => Reply::status(401),
    });
    let challenge = format!(r#"Bearer realm="{}/token",service="charts""#, tokens.url);
    let blob = format!("{}/blob?signature=1", storage.url);
    let registry = WebServer::start(None, move |visit| match visit.path.strip_prefix("/v2/web/").unwrap_or_default() {
        _ if visit.authorization.as_deref() != Some("Bearer granted") => {
            Reply::With(401, ("www-authenticate", challenge.clone()), Vec::new())
        }
        "tags/list?last=1.0.0" => Reply::File(r#"{"tags": ["1.1.0", "latest"]}"#.into()),
        path if path.starts_with("tags/list") => {
            let next = r#"</v2/web/tags/list?last=1.0.0>; rel="next""#;
            Reply::With(200, ("link", next.into()), r#"{"tags": ["1.0.0"]}"#.into())
        }
        "manifests/1.1.0" => Reply::File(json!({"layers": [layer]}).to_string().into()),
        "manifests/1.0.0" => Reply::File(json!({"layers": []}).to_string().into()),
        _ => Reply::redirect(blob.clone()),
    });

    let placed = Placed::new("oci-token");
    let login = |password| placed.login(json!({"username": CHART_USER, "password": password}));
    let repo = registry.url.replace("http", "oci");
    let source =
        json!({"repo": repo, "chart": "web", "version": "*", "plainHTTP": true, "secretRef": login("hunter2")});
    placed.fetch(source.clone()).says("SourceUnreadable", "/token answers 401 Unauthorized: the login was refused");
    login(CHART_PASSWORD);
    placed.pinned("1.1.0");
    assert_eq!(tokens.visits()[0].path, "/token?service=charts&scope=repository%3Aweb%3Apull");
    assert_eq!(storage.visits().into_iter().map(|visit| visit.authorization).collect::<Vec<_>>(), [None]);

    placed.fetch(with(source, json!({"version": "1.0.0"}))).says("SourceInvalid", "is not a Helm chart");
}
