//! What goes wrong.

use std::{thread::sleep, time::Duration};

use fastrand::Rng;

use crate::world::World;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    KillHub,
    KillAgent,
    PauseHub,
    PauseAgent,
    KillApiServer,
    PauseApiServer,
    KillEtcd,
    PauseEtcd,
    Cut,
    BlackHole,
    Errors,
    ExpireWatches,
}

use Fault::*;

impl Fault {
    pub const ALL: [Self; 12] = [
        KillHub,
        KillAgent,
        PauseHub,
        PauseAgent,
        KillApiServer,
        PauseApiServer,
        KillEtcd,
        PauseEtcd,
        Cut,
        BlackHole,
        Errors,
        ExpireWatches,
    ];
    /// Those that are too short to cost an operator its Lease.
    pub const SURVIVABLE: [Self; 5] = [PauseHub, PauseAgent, Cut, Errors, ExpireWatches];

    /// Strikes while the operators are busy with what `change` did. Where the hub can still be written to, changes go
    /// on during the fault.
    pub fn inflict(self, world: &World, random: &mut Rng, mut change: impl FnMut()) {
        let operators = world.fleet.operators();
        let clusters = world.clusters();
        let operator =
            if matches!(self, KillHub | PauseHub) { operators[0] } else { operators[random.usize(1..operators.len())] };
        let which = random.usize(..clusters.len());
        let cluster = clusters[which];
        let proxy = &world.proxies[which];
        let server = if matches!(self, KillEtcd | PauseEtcd) { cluster.etcd() } else { cluster.api_server() };
        let lead = Duration::from_millis(random.u64(0..300));
        let length = Duration::from_millis(random.u64(500..2500));

        change();
        sleep(lead);
        let mut go_on = || {
            change();
            sleep(length);
        };
        match self {
            KillHub | KillAgent => {
                operator.kill();
                go_on();
                operator.restart();
            }
            PauseHub | PauseAgent => {
                operator.pause();
                go_on();
                operator.resume();
            }
            KillApiServer | KillEtcd => {
                server.kill();
                sleep(length);
                cluster.start_again();
            }
            PauseApiServer | PauseEtcd => {
                server.pause();
                sleep(length);
                server.resume();
            }
            Cut => {
                world.proxies.iter().for_each(|proxy| proxy.cut());
                go_on();
            }
            BlackHole => {
                proxy.black_hole();
                go_on();
            }
            Errors => {
                world.proxies.iter().for_each(|proxy| proxy.fail(0.3));
                go_on();
                go_on();
                world.proxies.iter().for_each(|proxy| proxy.fail(0.0));
            }
            ExpireWatches => {
                world.proxies.iter().for_each(|proxy| proxy.expire_watches());
                go_on();
            }
        }
    }
}
