//! Checks the rules of deletion against random histories of three Works that share three objects.

use std::collections::{BTreeMap, BTreeSet};

use pennant_api::work::{AppliedResource, Policy};
use pennant_manifest::Identity;
use proptest::{prelude::*, test_runner::RngSeed};

use super::{
    candidate::{Cause, deletes, rule},
    *,
};
use crate::{member::model::inventory::origin, work_deletion::WorkDeletion};

#[derive(Clone, Debug)]
enum Move {
    Spec(usize, BTreeSet<u8>),
    DeleteWork(usize),
    /// A person makes an object, or replaces the one that is there.
    ByHand(u8),
    /// The agent deals with one object of one Work, and may die before it records the result.
    Reconcile {
        work: usize,
        name: u8,
        dies: bool,
    },
}

#[derive(Default)]
struct Live {
    uid: String,
    by_hand: bool,
    owners: BTreeSet<usize>,
}

fn moves() -> impl Strategy<Value = Move> {
    prop_oneof![
        2 => (0..3usize, prop::collection::btree_set(0..3u8, 0..3)).prop_map(|(work, names)| Move::Spec(work, names)),
        1 => (0..3usize).prop_map(Move::DeleteWork),
        1 => (0..3u8).prop_map(Move::ByHand),
        8 => (0..3usize, 0..3u8, any::<bool>()).prop_map(|(work, name, dies)| Move::Reconcile { work, name, dies }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1500, ..Default::default() })]

    #[test]
    fn no_history_deletes_an_adopted_or_listed_object(history in prop::collection::vec(moves(), 0..80)) {
        let (mut specs, mut deletions) = (vec![BTreeSet::new(); 3], [None; 3]);
        let mut records = vec![BTreeMap::<u8, AppliedResource>::new(); 3];
        let config_map = Identity { kind: "ConfigMap".into(), ..Identity::default() };
        let mut member = BTreeMap::<u8, Live>::new();
        for (turn, next) in history.into_iter().enumerate() {
            let uid = turn.to_string();
            match next {
                Move::Spec(work, names) => (specs[work], deletions[work]) = (names, None),
                Move::DeleteWork(work) => deletions[work] = Some(WorkDeletion::Confirmed),
                Move::ByHand(name) => drop(member.insert(name, Live { uid, by_hand: true, ..Live::default() })),
                Move::Reconcile { work, name, dies } => {
                    let wants = |work: usize| specs[work].contains(&name) && deletions[work].is_none();
                    if wants(work) {
                        let is_new = !member.contains_key(&name);
                        let live = member.entry(name).or_insert(Live { uid, ..Live::default() });
                        if is_new {
                            records[work].insert(name, AppliedResource::default());
                            live.owners.insert(work);
                        }
                        let holder = if live.owners.contains(&work) { Some(&work) } else { live.owners.first() };
                        let origin = Some(origin(holder.and_then(|holder| records[*holder].get(&name)), &live.uid));
                        if !(is_new && dies) {
                            records[work].insert(name, AppliedResource { uid: Some(live.uid.clone()), origin, ..Default::default() });
                            live.owners.insert(work);
                        }
                    } else if let Some(live) = member.get_mut(&name).filter(|live| live.owners.contains(&work)) {
                        let cause = Cause { deletion: deletions[work], is_listed: specs[work].contains(&name), is_inherited: false };
                        let origin = origin(records[work].get(&name), &live.uid);
                        live.owners.remove(&work);
                        let facts = Facts {
                            policy_deletes: deletes(rule(&Policy::default(), cause), &config_map, origin),
                            spared: (0..3).any(wants).then_some(Spared::AsWanted),
                            has_co_owners: !live.owners.is_empty(),
                            ..Facts::default()
                        };
                        let cleared = Guards { hold: None, hub_says: Some(HubSays::Unwanted), is_in_sync_with_hub: true };
                        if decide(&cleared, &Evidence::Read(facts)) == Decision::Delete {
                            prop_assert!(!live.by_hand && !(0..3).any(wants) && live.owners.is_empty());
                            member.remove(&name);
                        }
                        if !dies {
                            records[work].remove(&name);
                        }
                    }
                }
            }
        }
    }
}
