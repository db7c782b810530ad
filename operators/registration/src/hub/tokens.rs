//! Keeps a member's two tokens valid: the one to join with, and the agent's credential.

use std::time::Duration;

use chrono::{DateTime, Utc};
use pennant_api::registration::{CredentialType, names::CREDENTIAL_SECRET};
use pennant_runtime::Result;

use super::{
    access::Identity,
    context::Context,
    issued_token::{self, IssuedToken},
    observed::Observed,
    registration::Registration,
};
use crate::kubeconfig::Endpoint;

/// The part of its life after which a join token that the hub itself takes to the member is replaced.
pub const JOIN_RENEWAL_PART: f64 = 0.9;

pub struct Tokens<'a> {
    pub context: &'a Context,
    pub registration: &'a Registration,
    pub endpoint: &'a Endpoint,
    /// False while the spec is refused. Then a credential is renewed with the life that it had.
    pub follows_spec: bool,
    pub now: DateTime<Utc>,
}

impl Tokens<'_> {
    /// Publishes the agent's working kubeconfig. There is none while Kubernetes has yet to write a first static token.
    pub async fn ensure_credential(
        &self,
        observed: &Observed,
        epoch: &str,
        account_uid: &str,
    ) -> Result<Option<IssuedToken>> {
        let spec = &self.registration.spec;
        let present = observed.credential.as_ref().filter(|token| token.is_for(account_uid));
        let present = present.map(|token| token.at(self.endpoint));
        let ttl = match &present {
            Some(token) if !self.follows_spec => token.asked,
            _ if spec.credential_type == CredentialType::Static => Duration::ZERO,
            _ => spec.credential_ttl.get(),
        };
        let wanted = if ttl.is_zero() {
            self.static_credential(observed, epoch, present).await?
        } else {
            Some(self.rotating_credential(epoch, present, ttl).await?)
        };
        if let Some(token) = &wanted {
            self.context
                .owned_objects
                .ensure(token.to_secret(&self.registration.namespace(), CREDENTIAL_SECRET, None), epoch)
                .await?;
        }
        Ok(wanted)
    }

    async fn static_credential(
        &self,
        observed: &Observed,
        epoch: &str,
        present: Option<IssuedToken>,
    ) -> Result<Option<IssuedToken>> {
        let secret = issued_token::static_secret(&self.registration.namespace(), &Identity::Agent.account(epoch));
        self.context.owned_objects.ensure(secret, epoch).await?;
        match observed.static_token.clone() {
            Some(token) if present.as_ref().is_none_or(|present| present.kubeconfig.token != token) => {
                Ok(Some(IssuedToken::new(self.registration.name(), self.endpoint, token, Duration::ZERO, self.now)))
            }
            _ => Ok(present),
        }
    }

    async fn rotating_credential(
        &self,
        epoch: &str,
        present: Option<IssuedToken>,
        ttl: Duration,
    ) -> Result<IssuedToken> {
        if let Some(token) = present
            && token.asked.as_secs() == ttl.as_secs()
            && token.renewal(self.context.options.renew_after).is_some_and(|due| self.now < due)
        {
            return Ok(token);
        }
        self.request_token(Identity::Agent, epoch, ttl).await
    }

    async fn request_token(&self, identity: Identity, epoch: &str, ttl: Duration) -> Result<IssuedToken> {
        let account = identity.account(epoch);
        IssuedToken::request(&self.context.cluster, self.registration.name(), &account, self.endpoint, ttl).await
    }

    /// A token that nobody took up stays expired, unless it is the hub itself that takes it to the member.
    pub async fn join_token(&self, observed: &Observed, epoch: &str, account_uid: &str) -> Result<IssuedToken> {
        let spec = &self.registration.spec;
        if let Some(token) = &observed.join_token
            && token.is_for(account_uid)
            && (spec.bootstrap.is_none() || token.after(JOIN_RENEWAL_PART).is_some_and(|due| self.now < due))
        {
            return Ok(token.at(self.endpoint));
        }
        self.request_token(Identity::Join, epoch, spec.join_ttl.get()).await
    }
}
