//! Calls that are answered with 429.

use std::time::Duration;

use pennant_runtime::kinds::NAMESPACE;
use pennant_testbed::*;

use crate::{
    CLUSTER,
    balancer::{Balancer, PATIENT},
};

#[test]
fn the_pause_after_a_429_is_kept_and_does_not_count_against_the_deadline() {
    let balancer = Balancer::start(&CLUSTER, PATIENT);
    balancer.throttle(2, 10);
    let client = balancer.client.with_deadline(Duration::from_secs(15));
    assert!(block_on(client.get(&NAMESPACE.named("", "default"))).unwrap().is_some());
    let times = balancer.requests("/default");
    assert_eq!(times.len(), 3);
    assert!(times.windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(10)), "{times:?}");
}

#[test]
fn a_pause_beyond_the_deadline_is_a_429_and_no_time_out() {
    let balancer = Balancer::start(&CLUSTER, PATIENT);
    balancer.throttle(3, 10);
    let client = balancer.client.with_deadline(Duration::from_secs(8));
    assert_eq!(block_on(client.get(&NAMESPACE.named("", "default"))).unwrap_err().code(), Some(429));
    assert_eq!(balancer.requests("/default").len(), 1);
}
