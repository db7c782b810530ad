//! Keeps the gateway's authority in a Secret and in its APIService, and signs this replica's serving certificate with it.
//!
//! The authority is renewed under the same key and name. Its old and new certificates then vouch for the same serving
//! certificates, so the replicas and the API server need not change over together.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{ByteString, api::core::v1::Secret};
use pennant_api::{
    gateway::{GROUP, NAME, VERSION},
    names::HUB_NAMESPACE,
};
use pennant_runtime::{Cache, Cluster, Item, Kind, Watch, backoff, cache, kinds};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::{pki_types::PrivatePkcs8KeyDer, sign::CertifiedKey};
use serde_json::{Value, json};
use time::OffsetDateTime;
use tokio::sync::{Notify, watch};

use super::crypto;
use crate::answer::Error;

static API_SERVICE: Kind = Kind::cluster_scoped("apiregistration.k8s.io", "v1", "APIService", "apiservices");
const CERTIFICATE_KEY: &str = "ca.crt";
const PRIVATE_KEY: &str = "ca.key";

const AUTHORITY_LIFE: time::Duration = time::Duration::days(3650);
const RENEWED_WITHIN: time::Duration = time::Duration::days(365);
const SERVING_LIFE: time::Duration = time::Duration::days(90);
/// The API server's clock may be behind.
const BACKDATED: time::Duration = time::Duration::days(1);
const PERIOD: Duration = Duration::from_secs(3600);

/// Both as PEM.
#[derive(Clone, Default, PartialEq)]
struct Authority {
    certificate: String,
    key: String,
}

pub struct ServingCertificate {
    hub: Cluster,
    stored: Cache<Authority>,
    /// The APIService's `caBundle`.
    published: Cache<Value>,
    changed: Arc<Notify>,
    serving: watch::Sender<Option<Arc<CertifiedKey>>>,
}

impl ServingCertificate {
    pub fn watch(hub: &Cluster) -> Self {
        let changed = Arc::new(Notify::new());
        let (on_secret, on_service) = (changed.clone(), changed.clone());
        let secret = Watch::new(hub, kinds::SECRET.within(HUB_NAMESPACE).only(NAME));
        let service = Watch::new(hub, API_SERVICE.all().only(&api_service_name()));
        let bundle = |item: &Item| cache::decoded::<Value>(item).map(|service| service["spec"]["caBundle"].clone());
        Self {
            hub: hub.clone(),
            stored: Cache::start(secret, Authority::read, move |_, _, _| on_secret.notify_one()),
            published: Cache::start(service, bundle, move |_, _, _| on_service.notify_one()),
            changed,
            serving: watch::Sender::new(None),
        }
    }

    pub fn get(&self) -> Option<Arc<CertifiedKey>> {
        self.serving.borrow().clone()
    }

    pub async fn issued(&self) {
        let _ = self.serving.subscribe().wait_for(Option::is_some).await;
    }

    pub async fn keep(&self) {
        let mut failures = 0;
        loop {
            tokio::join!(self.stored.current(), self.published.current());
            match self.reconcile().await {
                Ok(()) => {
                    failures = 0;
                    let _ = tokio::time::timeout(PERIOD, self.changed.notified()).await;
                }
                Err(error) => {
                    tracing::error!(%error, "cannot keep the gateway's certificate; trying again");
                    failures += 1;
                    tokio::time::sleep(backoff::after(failures, Duration::from_secs(30))).await;
                }
            }
        }
    }

    async fn reconcile(&self) -> Result<(), Error> {
        let now = OffsetDateTime::now_utc();
        let stored = self.stored.values().pop().unwrap_or_default();
        let authority = stored.renewed(now)?;
        // Of two replicas that write at once, the last wins, and the other hears of it.
        if authority != *stored {
            self.stored
                .remember(&self.hub.apply(&kinds::SECRET.named(HUB_NAMESPACE, NAME), &authority.secret()).await?);
            tracing::info!("stored a new certificate of the gateway's authority");
        }
        self.serving.send_replace(Some(Arc::new(authority.issue(now)?)));

        let bundle = json!(ByteString(authority.certificate.into()));
        if self.published.values().pop().is_some_and(|published| *published != bundle) {
            let path = API_SERVICE.named("", &api_service_name());
            self.published.remember(&self.hub.merge_patch(&path, &json!({"spec": {"caBundle": bundle}})).await?);
        }
        Ok(())
    }
}

fn api_service_name() -> String {
    format!("{VERSION}.{GROUP}")
}

impl Authority {
    fn read(item: &Item) -> Option<Self> {
        let mut data = item.decode::<Secret>().ok()?.data?;
        let mut text = |key| String::from_utf8(data.remove(key)?.0).ok();
        Some(Self { certificate: text(CERTIFICATE_KEY).unwrap_or_default(), key: text(PRIVATE_KEY)? })
    }

    fn secret(&self) -> Value {
        let encoded = |text: &str| ByteString(text.into());
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": NAME, "namespace": HUB_NAMESPACE},
            "data": {CERTIFICATE_KEY: encoded(&self.certificate), PRIVATE_KEY: encoded(&self.key)},
        })
    }

    /// Itself, unless it is broken or near its end.
    fn renewed(&self, now: OffsetDateTime) -> Result<Self, rcgen::Error> {
        let key = KeyPair::from_pem(&self.key).or_else(|_| KeyPair::generate())?;
        if self.end(&key).is_some_and(|end| end > now + RENEWED_WITHIN) {
            return Ok(self.clone());
        }
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, format!("{NAME}-ca"));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.not_before = now - BACKDATED;
        params.not_after = now + AUTHORITY_LIFE;
        Ok(Self { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    /// When the certificate expires, if it is one for `key`.
    fn end(&self, key: &KeyPair) -> Option<OffsetDateTime> {
        let (_, pem) = x509_parser::pem::parse_x509_pem(self.certificate.as_bytes()).ok()?;
        let certificate = pem.parse_x509().ok()?;
        let is_for_key = *certificate.public_key().subject_public_key.data == *key.public_key_raw();
        is_for_key.then(|| certificate.validity().not_after.to_datetime())
    }

    /// The API server expects the Service's name, whichever address it dials.
    fn issue(&self, now: OffsetDateTime) -> Result<CertifiedKey, Error> {
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, KeyPair::from_pem(&self.key)?)?;
        let mut params = CertificateParams::new([format!("{NAME}.{HUB_NAMESPACE}.svc")])?;
        params.distinguished_name.push(DnType::CommonName, NAME);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.not_before = now - BACKDATED;
        params.not_after = now + SERVING_LIFE;
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &issuer)?.der().clone()];
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        Ok(CertifiedKey::from_der(chain, key.into(), &crypto::provider())?)
    }
}

#[cfg(test)]
mod tests {
    use rustls::{
        RootCertStore,
        client::verify_server_cert_signed_by_trust_anchor,
        pki_types::{CertificateDer, UnixTime, pem::PemObject},
        server::ParsedCertificate,
    };

    use super::*;

    fn vouches(authority: &Authority, serving: &CertifiedKey) -> bool {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(authority.certificate.as_bytes()).unwrap()).unwrap();
        let serving = ParsedCertificate::try_from(&serving.cert[0]).unwrap();
        let algorithms = crypto::provider().signature_verification_algorithms.all;
        verify_server_cert_signed_by_trust_anchor(&serving, &roots, &[], UnixTime::now(), algorithms).is_ok()
    }

    #[test]
    fn an_authority_is_renewed_in_its_last_year_and_both_vouch_for_the_same() {
        let now = OffsetDateTime::now_utc();
        let made = now - AUTHORITY_LIFE + time::Duration::days(30);
        let old = Authority::default().renewed(made).unwrap();
        assert!(old.renewed(made + time::Duration::days(3000)).unwrap() == old);

        let new = old.renewed(now).unwrap();
        assert_ne!(new.certificate, old.certificate);
        assert!(vouches(&old, &new.issue(now).unwrap()) && vouches(&new, &old.issue(now).unwrap()));
        assert!(!vouches(&Authority::default().renewed(now).unwrap(), &new.issue(now).unwrap()));
    }

    #[test]
    fn a_certificate_for_another_key_is_replaced() {
        let now = OffsetDateTime::now_utc();
        let [one, other] = [(); 2].map(|()| Authority::default().renewed(now).unwrap());
        let repaired = Authority { certificate: other.certificate, ..one.clone() }.renewed(now).unwrap();
        assert!(vouches(&repaired, &one.issue(now).unwrap()));
    }
}
