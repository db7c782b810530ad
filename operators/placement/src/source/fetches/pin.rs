//! Decides whether an entry of `status.charts` still answers what the spec asks for.
//!
//! A pin is the only way to an archive other than fetching it. So no placement gets what another's login has fetched.

use pennant_api::placement::{ChartSource, ChartStatus};
use pennant_runtime::Digest;

use super::request::{Input, Request};

pub fn new(request: &Request, version: &str, digest: &str) -> ChartStatus {
    let source = hash(&request.source, digest);
    ChartStatus { name: request.release.clone(), version: version.into(), digest: digest.into(), source }
}

pub fn serves(pin: &ChartStatus, request: &Request) -> bool {
    let Ok(Input::Remote { location, .. }) = &request.input else { return false };
    pin.name == request.release
        && pin.source == hash(&request.source, &pin.digest)
        && location.range().is_none_or(|range| range.admits(&pin.version))
}

/// The one at the chart's own position first, since releases in two namespaces may share a name.
pub fn candidates(pins: &[ChartStatus], index: usize) -> impl Iterator<Item = &ChartStatus> {
    pins.get(index).into_iter().chain(pins)
}

/// It is stored, so the way it is made must never change. Spelling out the archive's own digest changes nothing.
fn hash(source: &ChartSource, archive_digest: &str) -> String {
    let login = source.secret_ref.as_ref().map(|secret| (&secret.namespace, &secret.name));
    let other_digest = source.digest.as_deref().filter(|digest| *digest != archive_digest);
    Digest::of_json(&(&source.repo, &source.chart, &source.url, login, other_digest)).to_string()
}

#[cfg(test)]
mod tests {
    use pennant_chart::fetch::{Credentials, Location};
    use serde_json::{Value, json};

    use super::*;

    fn request(edit: Value) -> Request {
        let mut source = json!({"repo": "https://charts.test", "chart": "web", "version": "1.x",
            "secretRef": {"namespace": "a", "name": "login"}});
        pennant_chart::values::merge(&mut source, edit);
        let text = |field: &str| source[field].as_str().unwrap();
        let location = Box::new(Location::in_repo(text("repo"), text("chart"), text("version"), false).unwrap());
        let input = Ok(Input::Remote { location, credentials: Ok(Credentials::default()) });
        Request { release: "web".into(), source: serde_json::from_value(source).unwrap(), input }
    }

    #[test]
    fn a_pin_outlasts_only_edits_that_ask_for_the_same_archive() {
        let pin = new(&request(json!({})), "1.2.3", "sha256:a");
        for edit in [json!({"version": "1.2.3"}), json!({"interval": "1h"}), json!({"digest": "sha256:a"})] {
            assert!(serves(&pin, &request(edit.clone())), "{edit}");
        }
        for edit in [
            json!({"version": "1.2.4"}),
            json!({"repo": "https://other.test"}),
            json!({"chart": "db"}),
            json!({"digest": "sha256:b"}),
            json!({"secretRef": null}),
            json!({"secretRef": {"name": "other"}}),
        ] {
            assert!(!serves(&pin, &request(edit.clone())), "{edit}");
        }
    }
}
