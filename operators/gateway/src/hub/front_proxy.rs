//! Tells the hub's API server from any other client, and reads whom it speaks for.

use std::{collections::BTreeMap, sync::Arc};

use http::HeaderMap;
use k8s_openapi::api::core::v1::ConfigMap;
use pennant_runtime::{Cache, Cluster, Item, Watch, cache, kinds, readiness};
use percent_encoding::percent_decode_str;
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, UnixTime, pem::PemObject},
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};

use super::{crypto, user::User};

const CHECK: &str = "front proxy";
const MISSING: &str = "kube-system/extension-apiserver-authentication names no authority for the API server's client \
    certificate; give kube-apiserver its --requestheader-* and --proxy-client-* flags";

/// What `kube-system/extension-apiserver-authentication` says.
pub struct FrontProxy {
    /// It lets a client without a certificate in, which then gets a `Status`.
    pub verifier: Arc<dyn ClientCertVerifier>,
    /// If there are none, any certificate of the authority will do.
    allowed_names: Vec<String>,
    user_headers: Vec<String>,
    uid_headers: Vec<String>,
    group_headers: Vec<String>,
    extra_prefixes: Vec<String>,
}

pub struct FrontProxyWatch(Cache<FrontProxy>);

impl FrontProxyWatch {
    pub fn start(hub: &Cluster) -> Self {
        readiness::failed(CHECK, MISSING);
        let config_map = kinds::CONFIG_MAP.within("kube-system").only("extension-apiserver-authentication");
        Self(Cache::start(Watch::new(hub, config_map), FrontProxy::read, |_, _, new| match new {
            Some(_) => readiness::passed(CHECK),
            None => drop(readiness::failed(CHECK, MISSING)),
        }))
    }

    pub async fn current(&self) {
        self.0.current().await;
        if self.get().is_none() {
            tracing::error!("{MISSING}");
        }
    }

    pub fn get(&self) -> Option<Arc<FrontProxy>> {
        self.0.values().pop()
    }
}

impl FrontProxy {
    fn read(item: &Item) -> Option<Self> {
        let data = cache::decoded::<ConfigMap>(item)?.data?;
        let list = |key: &str| data.get(key).map_or(Some(Vec::new()), |list| serde_json::from_str(list).ok()?);
        let mut roots = RootCertStore::empty();
        let authorities = CertificateDer::pem_slice_iter(data.get("requestheader-client-ca-file")?.as_bytes());
        roots.add_parsable_certificates(authorities.flatten());
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), crypto::provider().into());
        Some(Self {
            verifier: verifier.allow_unauthenticated().build().ok()?,
            allowed_names: list("requestheader-allowed-names")?,
            user_headers: list("requestheader-username-headers")?,
            uid_headers: list("requestheader-uid-headers")?,
            group_headers: list("requestheader-group-headers")?,
            extra_prefixes: list("requestheader-extra-headers-prefix")?,
        })
    }

    /// `None` unless `chain` is the API server's. That is checked for each request, since a connection may outlast it.
    pub fn identify(&self, chain: &[CertificateDer], headers: &HeaderMap) -> Option<User> {
        let (leaf, intermediates) = chain.split_first()?;
        self.verifier.verify_client_cert(leaf, intermediates, UnixTime::now()).ok()?;
        let (_, leaf) = x509_parser::parse_x509_certificate(leaf).ok()?;
        let common_name = leaf.subject().iter_common_name().last().and_then(|name| name.as_str().ok());
        if !self.allowed_names.is_empty() && !self.allowed_names.iter().any(|name| Some(name.as_str()) == common_name) {
            return None;
        }
        Some(User {
            name: values(headers, &self.user_headers).next()?,
            uid: values(headers, &self.uid_headers).next().unwrap_or_default(),
            groups: values(headers, &self.group_headers).collect(),
            extra: self.extra(headers),
        })
    }

    fn extra(&self, headers: &HeaderMap) -> BTreeMap<String, Vec<String>> {
        let mut extra = BTreeMap::<_, Vec<_>>::new();
        for prefix in self.extra_prefixes.iter().map(|prefix| prefix.to_ascii_lowercase()) {
            for (name, value) in headers {
                if let Some(key) = name.as_str().strip_prefix(&prefix) {
                    let key = percent_decode_str(key).decode_utf8_lossy().into_owned();
                    extra.entry(key).or_default().push(String::from_utf8_lossy(value.as_bytes()).into_owned());
                }
            }
        }
        extra
    }
}

fn values(headers: &HeaderMap, names: &[String]) -> impl Iterator<Item = String> {
    let all = names.iter().flat_map(|name| headers.get_all(name)).filter(|value| !value.is_empty());
    all.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}
