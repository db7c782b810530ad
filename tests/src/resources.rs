//! Turns any spelling that kubectl takes (`po`, `Deployment`, `works.multicluster.x-k8s.io`) into an API path.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;

use crate::client::{ApiError, block_on, send};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// How long a kind may take to appear after its CRD was created.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Resource {
    pub api_version: String,
    pub kind: String,
    pub namespaced: bool,
    group: String,
    plural: String,
    spellings: Vec<String>,
}

impl Resource {
    pub fn path(&self, namespace: &str, name: &str) -> String {
        let mut path = format!("/{}/{}", if self.group.is_empty() { "api" } else { "apis" }, self.api_version);
        if self.namespaced && !namespace.is_empty() {
            path += &format!("/namespaces/{namespace}");
        }
        path += &format!("/{}", self.plural);
        if !name.is_empty() {
            path += &format!("/{name}");
        }
        path
    }
}

/// One cluster's discovery, read as its administrator and again whenever a name is unknown.
pub(crate) struct Resources {
    client: kube::Client,
    known: Mutex<Vec<Resource>>,
}

impl Resources {
    pub fn new(client: kube::Client) -> Self {
        Self { client, known: Mutex::default() }
    }

    pub fn named(&self, spelling: &str) -> Result<Resource, ApiError> {
        let lower = spelling.to_lowercase();
        let (name, group) = lower.split_once('.').map_or((&*lower, None), |(name, group)| (name, Some(group)));
        self.find(spelling, |resource| {
            resource.spellings.iter().any(|known| known == name) && group.is_none_or(|group| group == resource.group)
        })
    }

    pub fn of(&self, object: &Value) -> Result<Resource, ApiError> {
        self.find(&format!("{} in {}", object["kind"], object["apiVersion"]), |resource| {
            object["apiVersion"] == *resource.api_version && object["kind"] == *resource.kind
        })
    }

    fn find(&self, wanted: &str, matches: impl Fn(&Resource) -> bool) -> Result<Resource, ApiError> {
        let known = || self.known.lock().iter().find(|resource| matches(resource)).cloned();
        let started = Instant::now();
        while known().is_none() {
            let last_try = started.elapsed() > GRACE;
            *self.known.lock() = [self.discover("/api")?, self.discover("/apis")?].concat();
            if last_try {
                break;
            }
            std::thread::sleep(Duration::from_millis(if known().is_none() { 100 } else { 0 }));
        }
        known().ok_or_else(|| ApiError::local(format!("the cluster does not serve {wanted}")))
    }

    fn discover(&self, root: &str) -> Result<Vec<Resource>, ApiError> {
        let request = http::Request::get(root).header("Accept", AGGREGATED);
        let discovery = block_on(send(&self.client, request, Vec::new()))?;
        let each = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut found = Vec::new();
        for item in each(&discovery["items"]) {
            let group = text(&item["metadata"]["name"]);
            for version in each(&item["versions"]) {
                let api_version = format!("{group}/{}", text(&version["version"])).trim_start_matches('/').to_owned();
                for resource in each(&version["resources"]) {
                    let plural = text(&resource["resource"]);
                    let kind = text(&resource["responseKind"]["kind"]);
                    let mut spellings = vec![plural.clone(), kind.to_lowercase(), text(&resource["singularResource"])];
                    spellings.extend(each(&resource["shortNames"]).iter().map(text));
                    found.push(Resource {
                        api_version: api_version.clone(),
                        kind,
                        namespaced: resource["scope"] == "Namespaced",
                        group: group.clone(),
                        plural,
                        spellings,
                    });
                }
            }
        }
        Ok(found)
    }
}
