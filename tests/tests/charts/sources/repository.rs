//! Chart repositories and plain addresses, sound and otherwise.

use std::{fs, io::Write};

use flate2::{Compression, write::GzEncoder};
use pennant_testbed::{
    Authority, CHART_PASSWORD, CHART_USER, ChartRepository, Guard, Reply, WebServer, eventually, free_port, holds,
};
use serde_json::{Value, json};

use super::{Sourced, chart, digest};
use crate::scene::{Placed, with};

fn web(repo: &str, version: &str) -> Value {
    json!({"repo": repo, "chart": "web", "version": version})
}

fn index(version: &str, url: &str, digest: &str) -> Vec<u8> {
    format!("entries:\n  web:\n  - version: {version}\n    urls: [\"{url}\"]\n    digest: \"{digest}\"\n").into()
}

#[test]
fn an_exact_version_is_fetched_once_and_a_failed_edit_changes_nothing() {
    let repository = ChartRepository::start(Guard::Open);
    let archive = chart("web", "1.2.3").package();
    repository.publish("web-1.2.3.tgz", &archive);
    let source = |version| with(web(&repository.url(), version), json!({"interval": "1s"}));
    let placed = Placed::new("repo-exact").deliver(source("1.2.3"));
    assert_eq!(placed.pinned("1.2.3"), digest(&archive));
    assert_eq!(placed.get("configmap", "note")["data"]["version"], "1.2.3");
    assert_eq!(repository.server.visits().len(), 2, "the index and the archive");
    let work = placed.work();

    placed.deliver(source("1.2.4")).says("SourceMissing", "no version 1.2.4 of web; it has 1.2.3");
    repository.server.stop();
    placed.says("SourceUnreadable", "cannot reach");
    assert_eq!(placed.deliver(source("1.2.3")).pinned("1.2.3"), digest(&archive));
    assert_eq!(
        placed.work()["spec"]["workload"]["charts"][0]["archive"],
        work["spec"]["workload"]["charts"][0]["archive"]
    );
}

#[test]
fn a_range_follows_new_versions_but_neither_a_moved_tag_nor_a_withdrawal() {
    let repository = ChartRepository::start(Guard::Open);
    let publish = |version: &str, archive: &[u8]| repository.publish(&format!("web-{version}.tgz"), archive);
    for version in ["1.2.3", "2.0.0", "1.3.0-rc.1"] {
        publish(version, &chart("web", version).package());
    }
    let placed = Placed::new("repo-range").fetch(with(web(&repository.url(), "1.x"), json!({"interval": "1s"})));
    placed.pinned("1.2.3");
    let newer = chart("web", "1.10.0").package();
    publish("1.10.0", &newer);
    assert_eq!(placed.pinned("1.10.0"), digest(&newer));

    let stays = || {
        let before = repository.server.visits().len();
        eventually("two more lookups", || holds(repository.server.visits().len() >= before + 2, "fewer"));
        assert_eq!(placed.pinned("1.10.0"), digest(&newer));
    };
    publish("1.10.0", &chart("web", "1.10.0").file("README.md", "moved").package());
    stays();
    fs::remove_file(repository.folder.join("web-1.10.0.tgz")).unwrap();
    publish("1.2.4", &chart("web", "1.2.4").package());
    stays();
}

#[test]
fn a_private_repository_takes_the_right_login_from_each_placement() {
    let repository = ChartRepository::start(Guard::Locked);
    repository.publish("web-1.0.0.tgz", &chart("web", "1.0.0").package());
    let source = |login: Value| with(web(&repository.url(), "1.0.0"), json!({"secretRef": login}));
    let first = Placed::new("repo-login");
    first.fetch(source(first.login(json!(repository.login)))).pinned("1.0.0");

    // The archive is in the store now, which must not help this one.
    let other = Placed::new("repo-stranger");
    other.fetch(web(&repository.url(), "1.0.0")).says("SourceUnreadable", "unknown authority");
    other.fetch(source(json!({"namespace": "default", "name": other.name})));
    other.says("SourceMissing", "Secret default/repo-stranger does not exist");
    other.login(json!({"ca.crt": repository.login["ca.crt"]}));
    other.says("SourceUnreadable", "401 Unauthorized; name a Secret with a login");
    other.login(with(json!(repository.login), json!({"password": "hunter2"})));
    assert!(!other.says("SourceUnreadable", "the login was refused").contains("hunter2"));
    other.login(json!(repository.login));
    other.pinned("1.0.0");
}

#[test]
fn a_login_follows_neither_an_index_nor_a_redirect_to_another_host() {
    let archive = chart("web", "1.0.0").package();
    let authority = Authority::new("charts");
    let served = archive.clone();
    let elsewhere = WebServer::start(Some(&authority), move |_| Reply::File(served.clone()));
    let plain = WebServer::start(None, |_| Reply::status(500));
    let (listed, without_tls) = (format!("{}/web.tgz", elsewhere.url), plain.url.clone());
    let own = WebServer::start(Some(&authority), move |visit| match visit.path.as_str() {
        _ if !visit.is_by(CHART_USER, CHART_PASSWORD) => Reply::status(401),
        "/index.yaml" => Reply::File(index("1.0.0", &listed, "")),
        "/moved.tgz" => Reply::redirect(listed.clone()),
        _ => Reply::redirect(without_tls.clone()),
    });
    let placed = Placed::new("repo-elsewhere");
    let login = placed.login(json!({"username": CHART_USER, "password": CHART_PASSWORD, "ca.crt": authority.pem()}));
    for source in [web(&own.url, "1.0.0"), json!({"url": format!("{}/moved.tgz", own.url)})] {
        assert_eq!(placed.fetch(with(source, json!({"secretRef": login}))).pinned("1.0.0"), digest(&archive));
    }
    let logins: Vec<_> = elsewhere.visits().into_iter().map(|visit| visit.authorization).collect();
    assert_eq!(logins, [None, None]);

    placed.fetch(json!({"url": format!("{}/plain.tgz", own.url), "secretRef": login}));
    placed.says("SourceInvalid", "from https:// to http://");
    assert!(plain.visits().is_empty());
}

#[test]
fn a_repository_that_is_down_huge_or_lying_is_named_with_the_cause() {
    let archive = chart("web", "1.0.0").package();
    let right = digest(&archive);
    let wrong = digest(b"other");
    let (listed_right, listed_wrong) = (right.clone(), wrong.clone());
    let server = WebServer::start(None, move |visit| match visit.path.as_str() {
        "/web.tgz" => Reply::File(archive.clone()),
        "/digest/index.yaml" => Reply::File(index("1.0.0", "../web.tgz", &listed_wrong)),
        "/version/index.yaml" => Reply::File(index("1.0.1", "/web.tgz", &listed_right)),
        "/endless/index.yaml" | "/endless.tgz" => Reply::Endless,
        "/portal/index.yaml" | "/portal.tgz" => Reply::File("<!DOCTYPE html><title>Sign in</title>".into()),
        "/circle/index.yaml" => Reply::redirect("index.yaml".into()),
        "/broken/index.yaml" => Reply::status(503),
        _ => Reply::status(404),
    });
    let repo = |path: &str| web(&format!("{}/{path}", server.url), "1.x");
    let url = |path: &str| json!({"url": format!("{}/{path}", server.url)});
    let cases = [
        (web(&format!("http://127.0.0.1:{}", free_port()), "1.0.0"), "SourceUnreadable", "Connection refused"),
        (web(&server.url.replace("http", "https"), "1.0.0"), "SourceUnreadable", "does not speak TLS"),
        (repo("broken"), "SourceUnreadable", "503 Service Unavailable"),
        (repo("circle"), "SourceUnreadable", "redirects more than"),
        (repo("absent"), "SourceMissing", "absent/index.yaml answers 404"),
        (with(repo("digest"), json!({"chart": "wbe"})), "SourceMissing", "no chart wbe; it has web"),
        (repo("digest"), "SourceInvalid", "but is listed with"),
        (repo("version"), "SourceInvalid", "offered as version 1.0.1, but holds the chart web 1.0.0"),
        (repo("portal"), "SourceInvalid", "a web page"),
        (repo("endless"), "SourceInvalid", "longer than 1 MiB"),
        (url("portal.tgz"), "SourceInvalid", "a web page"),
        (url("endless.tgz"), "SourceInvalid", "larger than 20 MiB"),
        (with(url("web.tgz"), json!({"digest": wrong})), "SourceInvalid", &format!("its digest is {right}")),
        (with(repo("digest"), json!({"version": "newest"})), "InvalidSpec", "neither a version"),
        (web(&server.url.replace("//", "//me:hunter2@"), "1.0.0"), "InvalidSpec", "has a login in it"),
    ];
    let placed = Placed::new("repo-faulty");
    for (source, reason, cause) in cases {
        let message = placed.fetch(source).says(reason, cause);
        assert!(message.contains("chart repo-faulty: ") && !message.contains("hunter2"), "{message}");
    }
    placed.fetch(with(url("web.tgz"), json!({"digest": right}))).pinned("1.0.0");
}

#[test]
fn repositories_that_never_answer_delay_no_other_placement() {
    let archive = chart("web", "1.0.0").package();
    let server = WebServer::start(None, move |visit| match visit.path.as_str() {
        "/web.tgz" => Reply::File(archive.clone()),
        _ => Reply::Silence,
    });
    // More than there are reconcile slots.
    let names: Vec<_> = (0..9).map(|number| format!("repo-silent-{number}")).collect();
    let silent: Vec<_> =
        names.iter().map(|name| Placed::new(name).fetch(web(&format!("{}/{name}", server.url), "1.0.0"))).collect();
    eventually("all of them to be asking", || holds(server.visits().len() >= names.len(), "fewer"));
    Placed::new("repo-beside").fetch(json!({"url": format!("{}/web.tgz", server.url)})).pinned("1.0.0");

    silent[0].says("SourceUnreadable", "no answer within 20 s");
    for name in &names {
        silent[0].hub.delete("crp", "", name);
    }
}

#[test]
fn a_large_compressed_index_is_read_to_its_end() {
    let archive = chart("web", "1.0.0").package();
    let other = format!("  - description: {}\n    urls:\n    - other.tgz\n    version: 9.0.0\n", "words ".repeat(100));
    let wanted = String::from_utf8(index("1.0.0", "web.tgz", &digest(&archive))).unwrap();
    let large = wanted.replace("entries:\n", &format!("entries:\n  other:\n{}", other.repeat(5_000)));
    let mut compressed = GzEncoder::new(Vec::new(), Compression::fast());
    compressed.write_all(large.as_bytes()).unwrap();
    let compressed = compressed.finish().unwrap();
    let server = WebServer::start(None, move |visit| match visit.path.as_str() {
        "/index.yaml?key=1" => Reply::With(200, ("content-encoding", "gzip".into()), compressed.clone()),
        "/web.tgz?key=1" => Reply::File(archive.clone()),
        _ => Reply::status(404),
    });
    Placed::new("repo-large").fetch(web(&format!("{}?key=1", server.url), "*")).pinned("1.0.0");
}
