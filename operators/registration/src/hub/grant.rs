//! The tokens that the hub hands out: how they are made, stored and aged.

use std::time::Duration;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use pennant_api::registration::names::KUBECONFIG_KEY;
use pennant_runtime::{Cluster, Result, kinds};
use serde_json::{Value, json};

use crate::{
    digest,
    kubeconfig::{Endpoint, Kubeconfig},
    secret,
    token::Token,
};

/// The service-account-token Secret behind a Static credential.
pub const STATIC_SECRET: &str = "pennant-static-token";
const ISSUED_AT: &str = "pennant.dev/issued-at";
const ASKED_SECONDS: &str = "pennant.dev/asked-seconds";
const TOLERATED_SKEW: TimeDelta = TimeDelta::seconds(30);

#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub kubeconfig: Kubeconfig,
    /// By this process's clock, so that an API server's skew cannot make every token look old.
    pub issued_at: DateTime<Utc>,
    /// The life that was asked for, which may be more than was granted. Zero for a static token.
    pub asked: Duration,
}

impl Grant {
    pub fn read(object: &Value) -> Option<Self> {
        let note = |key: &str| object["metadata"]["annotations"][key].as_str();
        Some(Self {
            kubeconfig: Kubeconfig::parse(&secret::text(object, KUBECONFIG_KEY)?).ok()?,
            issued_at: note(ISSUED_AT)?.parse().ok()?,
            asked: Duration::from_secs(note(ASKED_SECONDS)?.parse().ok()?),
        })
    }

    pub fn to_secret(&self, namespace: &str, name: &str, more: Option<(&'static str, String)>) -> Value {
        let mut object =
            secret::new(namespace, name, [(KUBECONFIG_KEY, self.kubeconfig.to_yaml())].into_iter().chain(more));
        object["metadata"]["annotations"] =
            json!({ISSUED_AT: self.issued_at, ASKED_SECONDS: self.asked.as_secs().to_string()});
        object
    }

    pub fn is_for(&self, account_uid: &str) -> bool {
        self.kubeconfig.token.claims().account_uid.as_deref() == Some(account_uid)
    }

    /// The same token, for the address of today.
    pub fn at(&self, endpoint: &Endpoint) -> Self {
        Self { kubeconfig: Kubeconfig { endpoint: endpoint.clone(), ..self.kubeconfig.clone() }, ..self.clone() }
    }

    pub fn expires_at(&self) -> Option<DateTime<Utc>> {
        self.after(1.0)
    }

    /// Up to a tenth before [`Self::after`], so that members that joined together do not renew together. The token
    /// decides how much, and so every hub process agrees.
    pub fn renewal(&self, part: f64) -> Option<DateTime<Utc>> {
        self.after(part * (1.0 - digest::fraction(self.kubeconfig.token.expose()) / 10.0))
    }

    /// When this part of the granted life is over; never, for a static token.
    pub fn after(&self, part: f64) -> Option<DateTime<Utc>> {
        let claims = self.kubeconfig.token.claims();
        let life = (claims.expires_at? - claims.issued_at?).num_seconds();
        // Two seconds at least, since the time of issue is rounded down.
        self.issued_at.checked_add_signed(TimeDelta::try_seconds(((life as f64 * part) as i64).max(2))?)
    }

    pub async fn request(
        hub: &Cluster,
        cluster: &str,
        account: &str,
        endpoint: &Endpoint,
        asked: Duration,
    ) -> Result<Self> {
        let path = kinds::SERVICE_ACCOUNT.named(&pennant_api::names::member_namespace(cluster), account).join("token");
        let request = json!({
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": {"expirationSeconds": asked.as_secs()},
        });
        let answer: Value = hub.create(&path, &request).await?.decode()?;
        let token = Token::new(answer["status"]["token"].as_str().unwrap_or_default());
        Ok(Self::new(cluster, endpoint, token, asked, Utc::now()))
    }

    pub fn new(cluster: &str, endpoint: &Endpoint, token: Token, asked: Duration, now: DateTime<Utc>) -> Self {
        let stated = token.claims().issued_at.filter(|stated| (*stated - now).abs() < TOLERATED_SKEW);
        let kubeconfig = Kubeconfig { cluster: cluster.to_owned(), endpoint: endpoint.clone(), token };
        Self { kubeconfig, issued_at: stated.unwrap_or(now.trunc_subsecs(0)), asked }
    }
}

/// Kubernetes fills this Secret with a token that lasts until the Secret or the account is deleted.
pub fn static_secret(namespace: &str, account: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "kubernetes.io/service-account-token",
        "metadata": {
            "name": STATIC_SECRET,
            "namespace": namespace,
            "annotations": {"kubernetes.io/service-account.name": account},
        },
    })
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::{kubeconfig::tests::kubeconfig, token::tests::token};

    pub fn at(seconds: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(seconds, 0).unwrap()
    }

    /// A token that the API server dated `stated` and let live an hour, though a month was asked for.
    pub fn grant(stated: i64, now: i64) -> Grant {
        let token = token(json!({"iat": stated, "exp": stated + 3600}));
        Grant::new("eu-1", &kubeconfig().endpoint, token, Duration::from_secs(720 * 3600), at(now))
    }

    #[test]
    fn renewal_follows_the_life_that_was_granted() {
        assert_eq!(grant(1000, 1001).after(0.25), Some(at(1900)));
        assert_eq!(grant(1000, 1001).expires_at(), Some(at(4600)));
    }

    #[test]
    fn tokens_of_one_moment_are_renewed_at_different_ones_and_none_late() {
        let renewal = |id: u32| {
            let mut grant = grant(0, 0);
            grant.kubeconfig.token = token(json!({"iat": 0, "exp": 3000, "jti": id}));
            grant.renewal(1.0 / 3.0).unwrap()
        };
        let times: std::collections::BTreeSet<_> = (0..50).map(renewal).collect();
        assert!(times.len() > 25 && times.iter().all(|time| (at(900)..=at(1000)).contains(time)), "{times:?}");
    }

    #[test]
    fn an_api_server_with_another_time_does_not_age_the_token() {
        assert_eq!(grant(1000, 90_000).after(0.25), Some(at(90_900)));
    }

    #[test]
    fn its_secret_is_as_released() {
        let mut grant = grant(1000, 1000);
        grant.kubeconfig.endpoint.authority = crate::authority::tests::fixed_authority();
        let secret = grant.to_secret("pennant-member-eu-1", "join", Some(("agent.yaml", "text".into())));
        let digests = [pennant_runtime::Digest::of_json(&secret).to_string(), grant.kubeconfig.digest()];
        assert_eq!(digests.join(" "), "b969221b0928e224 4713a3503b0a8370");
    }

    #[test]
    fn a_grant_is_read_back_from_its_secret() {
        let grant = grant(1000, 1000);
        assert_eq!(Grant::read(&grant.to_secret("pennant-member-eu-1", "join", None)), Some(grant));
    }
}
