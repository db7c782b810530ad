//! Chooses among the versions that a repository or registry offers.

use std::cmp::Reverse;

use super::{address::Address, failure::Failure};
use crate::{
    archive,
    version::{self, Range},
};

const VERSIONS_SHOWN: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Wish<'a> {
    pub chart: &'a str,
    pub range: &'a Range,
    /// The version that the caller has.
    pub present: Option<&'a str>,
}

pub(super) struct Download {
    pub bytes: Vec<u8>,
    pub from: Address,
    pub listed_version: Option<String>,
    pub manifest_digest: Option<String>,
}

impl Wish<'_> {
    /// `None` if there is nothing higher than the present version. A mirror that lags must not downgrade a fleet.
    pub fn choose<'v>(&self, place: &Address, offered: &[&'v str]) -> Result<Option<&'v str>, Failure> {
        let best = self.range.best(offered.iter().copied()).ok_or_else(|| self.missing(place, offered))?;
        Ok(Some(best).filter(|best| self.present.is_none_or(|present| version::parse(best) > version::parse(present))))
    }

    fn missing(&self, place: &Address, offered: &[&str]) -> Failure {
        let mut versions: Vec<_> = offered.iter().filter(|text| version::parse(text).is_some()).collect();
        versions.sort_by_cached_key(|text| Reverse(version::parse(text)));
        let mut shown: Vec<_> = versions.iter().take(VERSIONS_SHOWN).map(|text| format!("{text:.64}")).collect();
        if versions.len() > VERSIONS_SHOWN {
            shown.push(format!("and {} more", versions.len() - VERSIONS_SHOWN));
        }
        let offer = if shown.is_empty() { "none".into() } else { shown.join(", ") };
        Failure::Missing(format!("{place} has no version {} of {}; it has {offer}", self.range.text(), self.chart))
    }
}

impl Download {
    /// `listed` is the digest that the index or manifest gives.
    pub async fn verified(self, listed: String) -> Result<Self, Failure> {
        let verified = tokio::task::spawn_blocking(move || {
            let digest = archive::digest(&self.bytes);
            if digest.eq_ignore_ascii_case(&listed) {
                return Ok(self);
            }
            // That it is a login page, say, explains more than its digest does.
            let flaw = archive::inspect(&self.bytes).err().map(|flaw| format!(", and {flaw}")).unwrap_or_default();
            Err(Failure::Invalid(format!(
                "{} has the digest {digest}, but is listed with {listed:.71}{flaw}; tell the repository's owner",
                self.from
            )))
        });
        verified.await.map_err(|error| Failure::Invalid(format!("the archive could not be checked: {error}")))?
    }
}
