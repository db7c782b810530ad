//! Changes Works, placements, releases and queries while everything beneath them fails, and checks the promises throughout.
//!
//! A round meets every fault once, in a seeded order. CI runs one round; `hack/soak` runs many.

mod changes;
mod faults;
mod promises;
mod proxy;
mod releases;
mod world;

use std::thread;

use fastrand::Rng;

use crate::{changes::Changes, faults::Fault, promises::Promises, releases::Releases, world::World};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn promises_hold_through_faults_and_everything_converges() {
    let seed = setting("PENNANT_SOAK_SEED", 1);
    let rounds = setting("PENNANT_SOAK_ROUNDS", 1);
    let mut random = Rng::with_seed(seed);
    let world = World::start(seed);
    let mut changes = Changes::begin(&world, random.fork());
    let mut releases = Releases::begin(&world, random.fork());
    let promises = Promises::note(&world);

    let mut round = |faults: &[Fault]| {
        let mut faults = faults.to_vec();
        random.shuffle(&mut faults);
        for fault in faults {
            println!("seed {seed}: {fault:?}");
            fault.inflict(&world, &mut random, || {
                changes.make_some();
                releases.make_one();
            });
        }
        releases.finish();
        changes.settle();
        releases.wait_until_converged();
    };
    let mut all_rounds = || {
        (0..rounds).for_each(|_| round(&Fault::ALL));
        // Memory can only be followed in processes that live on.
        for number in 1..rounds {
            round(&Fault::SURVIVABLE);
            println!("memory after round {number} without kills: {}", world.memory());
        }
    };
    let checks = thread::scope(|scope| {
        let story = scope.spawn(&mut all_rounds);
        promises.watch_until(|| story.is_finished())
    });
    println!("seed {seed}: {checks:?}");
    checks.assert_each_ran();
    world.assert_no_panic();
}
