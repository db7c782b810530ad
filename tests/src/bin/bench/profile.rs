//! Which process the processor time of a step goes to.

use std::{fmt, time::Duration};

use pennant_testbed::{Cluster, Fleet, Process};

/// Processor time by process, with `pennant hub` first.
pub struct Profile(Vec<Share>);

struct Share {
    process: String,
    time: Duration,
}

impl Profile {
    /// What the fleet's processes have used so far.
    pub fn of(fleet: &Fleet) -> Self {
        let mut profile = Self(Vec::new());
        profile.add("pennant hub", &fleet.operator);
        for member in &fleet.members {
            profile.add("pennant agent", &member.agent);
        }
        profile.add_control_plane("hub", &fleet.hub);
        for member in &fleet.members {
            profile.add_control_plane("member", &member.cluster);
        }
        profile
    }

    fn add_control_plane(&mut self, role: &str, cluster: &Cluster) {
        self.add(&format!("{role}'s API server"), cluster.api_server());
        self.add(&format!("{role}'s etcd"), cluster.etcd());
        self.add(&format!("{role}'s controllers"), cluster.controllers());
    }

    fn add(&mut self, name: &str, process: &Process) {
        if process.is_running() {
            self.0.push(Share { process: name.to_owned(), time: process.cpu_time() });
        }
    }

    /// What they have used since this was taken.
    pub fn until_now(&self, fleet: &Fleet) -> Self {
        let mut used = Self::of(fleet);
        for (share, before) in used.0.iter_mut().zip(&self.0) {
            share.time = share.time.saturating_sub(before.time);
        }
        used
    }

    pub fn mean(rounds: &[Self]) -> Self {
        let mut shares = Vec::new();
        for (index, first) in rounds[0].0.iter().enumerate() {
            let total: Duration = rounds.iter().map(|round| round.0[index].time).sum();
            shares.push(Share { process: first.process.clone(), time: total / rounds.len() as u32 });
        }
        Self(shares)
    }

    /// The share of `pennant hub`.
    pub fn hub(&self) -> Duration {
        self.0[0].time
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let shares: Vec<_> =
            self.0.iter().map(|share| format!("{} {:.2} s", share.process, share.time.as_secs_f64())).collect();
        write!(f, "processor: {}", shares.join(", "))
    }
}
