//! Bounds what one user or member can take of this replica: streams, tunnels and access reviews.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use http::StatusCode;
use parking_lot::Mutex;
use pennant_api::metric;
use pennant_runtime::{
    SharedByKey,
    metrics::{self, Gauge},
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{answer::Refusal, tunnel::MOST_STREAMS};

static STREAMS: LazyLock<Gauge> = LazyLock::new(|| metrics::serve(&metric::GATEWAY_STREAMS, Gauge::default()));

/// One is open, and the others are opening or being replaced.
const TUNNELS_OF_A_MEMBER: usize = 4;
const REVIEWS_OF_A_USER: usize = 16;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Share {
    UserOnMember(String, String),
    Member(String),
    User(String),
    All,
}

impl Share {
    /// A user takes half of what they share with others, at most.
    fn limit(&self) -> u32 {
        match self {
            Self::UserOnMember(..) => MOST_STREAMS / 2,
            Self::Member(_) => MOST_STREAMS,
            Self::User(_) => 2048,
            Self::All => 4096,
        }
    }

    fn refusal(&self) -> Refusal {
        let holder = match self {
            Self::UserOnMember(user, member) => format!("{user} has on {member}"),
            Self::Member(member) => format!("all users have on {member}"),
            Self::User(user) => format!("{user} has on all members"),
            Self::All => "the gateway has".into(),
        };
        let message = format!(
            "the requests, watches and sessions that {holder} are at their limit of {}; end some, or follow fewer pods",
            self.limit()
        );
        Refusal::new(StatusCode::TOO_MANY_REQUESTS, message)
    }
}

type OpenStreams = Arc<Mutex<HashMap<Share, u32>>>;

#[derive(Default)]
pub struct Limits {
    streams: OpenStreams,
    tunnels: SharedByKey<String, Semaphore>,
    reviews: SharedByKey<String, Semaphore>,
}

/// One stream's place, until this is dropped.
pub struct Place {
    streams: OpenStreams,
    shares: [Share; 4],
}

impl Limits {
    pub fn take(&self, user: &str, member: &str) -> Result<Place, Refusal> {
        let shares = [
            Share::UserOnMember(user.into(), member.into()),
            Share::Member(member.into()),
            Share::User(user.into()),
            Share::All,
        ];
        let mut open = self.streams.lock();
        if let Some(full) = shares.iter().find(|share| open.get(share).is_some_and(|open| *open >= share.limit())) {
            return Err(full.refusal());
        }
        for share in &shares {
            *open.entry(share.clone()).or_default() += 1;
        }
        STREAMS.inc();
        Ok(Place { streams: self.streams.clone(), shares })
    }

    pub fn take_for_tunnel(&self, member: &str) -> Result<OwnedSemaphorePermit, Refusal> {
        let places = self.tunnels.get_or_start(&member.to_owned(), || Semaphore::new(TUNNELS_OF_A_MEMBER));
        places.try_acquire_owned().map_err(|_| {
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, format!("the member {member} is opening too many tunnels"))
        })
    }

    /// The API server does not throttle a user's requests to a proxy, but it does throttle the gateway's reviews of them.
    pub async fn wait_for_review(&self, user: &str) -> Option<OwnedSemaphorePermit> {
        self.reviews.get_or_start(&user.to_owned(), || Semaphore::new(REVIEWS_OF_A_USER)).acquire_owned().await.ok()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut open = self.streams.lock();
        for share in &self.shares {
            match open.get_mut(share) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(open.remove(share)),
            }
        }
        STREAMS.dec();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_user_leaves_room_on_a_member_and_one_member_leaves_room_for_the_rest() {
        let limits = Limits::default();
        let fill = |user| Vec::from_iter(std::iter::from_fn(|| limits.take(user, "a").ok()));
        let held = ["ana", "ben", "cem"].map(fill);
        assert_eq!(held.each_ref().map(Vec::len), [128, 128, 0]);
        assert!(limits.take("ana", "b").is_ok());
        drop(held);
        assert!(limits.streams.lock().is_empty());
    }
}
