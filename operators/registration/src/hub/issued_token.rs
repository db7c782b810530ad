//! The tokens that the hub hands out: how they are made, stored and aged.

use std::time::Duration;

use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};
use k8s_openapi::{
    api::{
        authentication::v1::{TokenRequest, TokenRequestSpec},
        core::v1::Secret,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use pennant_api::{names::member_namespace, registration::names::KUBECONFIG_KEY};
use pennant_runtime::{Cluster, Digest, Result, kinds};
use serde_json::Value;

use crate::{
    kubeconfig::{Endpoint, Kubeconfig},
    object::{self, to_json},
    secret,
    token::Token,
};

/// The service-account-token Secret behind a Static credential.
pub const STATIC_SECRET: &str = "pennant-static-token";
const ISSUED_AT: &str = "pennant.dev/issued-at";
const ASKED_SECONDS: &str = "pennant.dev/asked-seconds";
const TOLERATED_SKEW: TimeDelta = TimeDelta::seconds(30);

#[derive(Clone, Debug, PartialEq)]
pub struct IssuedToken {
    pub kubeconfig: Kubeconfig,
    /// By this process's clock, so that an API server's skew cannot make every token look old.
    pub issued_at: DateTime<Utc>,
    /// The life that was asked for, which may be more than was granted. Zero for a static token.
    pub asked: Duration,
}

impl IssuedToken {
    pub fn read(secret: &Value) -> Option<Self> {
        let annotation = |key: &str| secret["metadata"]["annotations"][key].as_str();
        Some(Self {
            kubeconfig: Kubeconfig::parse(&secret::text(secret, KUBECONFIG_KEY)?).ok()?,
            issued_at: annotation(ISSUED_AT)?.parse().ok()?,
            asked: Duration::from_secs(annotation(ASKED_SECONDS)?.parse().ok()?),
        })
    }

    /// `more` is a further key of the Secret, with its text.
    pub fn to_secret(&self, namespace: &str, name: &str, more: Option<(&'static str, String)>) -> Value {
        let texts = [(KUBECONFIG_KEY, self.kubeconfig.to_yaml())].into_iter().chain(more);
        let mut secret = secret::new(namespace, name, texts);
        let annotations = [
            (ISSUED_AT.into(), self.issued_at.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            (ASKED_SECONDS.into(), self.asked.as_secs().to_string()),
        ];
        secret.metadata.annotations = Some(annotations.into());
        to_json(&secret)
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
        let jitter = Digest::of(self.kubeconfig.token.expose()).fraction() / 10.0;
        self.after(part * (1.0 - jitter))
    }

    /// The life that was granted, if it is less than was asked for.
    pub fn shortened_life(&self) -> Option<pennant_api::Duration> {
        let granted = u64::try_from(self.granted_seconds()?).ok()?;
        if granted < self.asked.as_secs() { Some(pennant_api::Duration::from_secs(granted)) } else { None }
    }

    fn granted_seconds(&self) -> Option<i64> {
        let claims = self.kubeconfig.token.claims();
        Some((claims.expires_at? - claims.issued_at?).num_seconds())
    }

    /// When this part of the granted life is over; never, for a static token.
    pub fn after(&self, part: f64) -> Option<DateTime<Utc>> {
        let life = self.granted_seconds()?;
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
        let path = kinds::SERVICE_ACCOUNT.named(&member_namespace(cluster), account).join("token");
        let spec = TokenRequestSpec { expiration_seconds: Some(asked.as_secs() as i64), ..TokenRequestSpec::default() };
        let answer: TokenRequest =
            hub.create(&path, &TokenRequest { spec, ..TokenRequest::default() }).await?.decode()?;
        let token = Token::new(answer.status.map(|status| status.token).unwrap_or_default());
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
    let metadata = ObjectMeta {
        annotations: Some([("kubernetes.io/service-account.name".into(), account.into())].into()),
        ..object::namespaced(namespace, STATIC_SECRET)
    };
    to_json(&Secret { metadata, type_: Some("kubernetes.io/service-account-token".into()), ..Secret::default() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{kubeconfig::tests::kubeconfig, token::tests::token};

    fn at(seconds: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(seconds, 0).unwrap()
    }

    /// A token that the API server dated `stated` and let live an hour, though a month was asked for.
    fn issued(stated: i64, now: i64) -> IssuedToken {
        let token = token(json!({"iat": stated, "exp": stated + 3600}));
        IssuedToken::new("eu-1", &kubeconfig().endpoint, token, Duration::from_secs(720 * 3600), at(now))
    }

    #[test]
    fn renewal_follows_the_life_that_was_granted() {
        assert_eq!(issued(1000, 1001).after(0.25), Some(at(1900)));
        assert_eq!(issued(1000, 1001).expires_at(), Some(at(4600)));
    }

    #[test]
    fn tokens_of_one_moment_are_renewed_at_different_ones_and_none_late() {
        let renewal = |id: u32| {
            let mut issued = issued(0, 0);
            issued.kubeconfig.token = token(json!({"iat": 0, "exp": 3000, "jti": id}));
            issued.renewal(1.0 / 3.0).unwrap()
        };
        let times: std::collections::BTreeSet<_> = (0..50).map(renewal).collect();
        assert!(times.len() > 25 && times.iter().all(|time| (at(900)..=at(1000)).contains(time)), "{times:?}");
    }

    #[test]
    fn an_api_server_with_another_time_does_not_age_the_token() {
        assert_eq!(issued(1000, 90_000).after(0.25), Some(at(90_900)));
    }

    #[test]
    fn its_secret_is_as_released() {
        let mut issued = issued(1000, 1000);
        issued.kubeconfig.endpoint.authority = crate::authority::tests::fixed_authority();
        let secret = issued.to_secret("pennant-member-eu-1", "join", Some(("agent.yaml", "text".into())));
        let digests = [pennant_runtime::Digest::of_json(&secret).to_string(), issued.kubeconfig.digest()];
        assert_eq!(digests.join(" "), "b969221b0928e224 4713a3503b0a8370");
    }

    #[test]
    fn a_token_is_read_back_from_its_secret() {
        let issued = issued(1000, 1000);
        assert_eq!(IssuedToken::read(&issued.to_secret("pennant-member-eu-1", "join", None)), Some(issued));
    }
}
