use tokio::sync::{Semaphore, mpsc};

use super::*;
use crate::{Task, kinds, metrics};

const NEVER: Duration = Duration::from_secs(3600);

fn controller(name: &'static str, concurrency: usize) -> Controller<'static> {
    Controller { name, kind: &kinds::WORK, concurrency }
}

/// A running queue whose runs say that they have started, and end when the test lets them.
struct Gated {
    queue: Queue<&'static str>,
    started: mpsc::UnboundedReceiver<&'static str>,
    gate: Arc<Semaphore>,
    _task: Task,
}

impl Gated {
    fn start(controller: Controller<'static>) -> Self {
        let queue = Queue::default();
        let gate = Arc::new(Semaphore::new(0));
        let (announce, started) = mpsc::unbounded_channel();
        let reconcile = {
            let gate = gate.clone();
            move |key| {
                announce.send(key).unwrap();
                gate.clone()
                    .acquire_owned()
                    .map(|permit| permit.map(|permit| permit.forget()).map(|()| Next::AwaitChange))
            }
        };
        let task = Task::spawn({
            let queue = queue.clone();
            async move { queue.reconcile(controller, reconcile).await }
        });
        Self { queue, started, gate, _task: task }
    }

    async fn next(&mut self) -> &'static str {
        self.started.recv().await.unwrap()
    }
}

#[tokio::test]
async fn a_panic_is_retried_and_the_other_keys_go_on() {
    let queue = Queue::default();
    let (ran, mut runs) = mpsc::unbounded_channel();
    ["bad", "good"].into_iter().for_each(|key| queue.add(key));
    let run = queue.reconcile(controller("test", 1), |key| {
        ran.send(key).unwrap();
        async move { if key == "bad" { panic!("on purpose") } else { Ok::<_, String>(Next::AwaitChange) } }
    });
    let seen = async { [runs.recv().await, runs.recv().await, runs.recv().await] };
    tokio::select! {
        () = run => unreachable!(),
        seen = seen => assert_eq!(seen, [Some("bad"), Some("good"), Some("bad")]),
    }
}

#[tokio::test]
async fn what_waits_for_a_lull_comes_after_every_other_key() {
    let queue = Queue::default();
    let (did, mut deeds) = mpsc::unbounded_channel();
    (0..3).for_each(|key| queue.add(key));
    let run = queue.reconcile(controller("test", 1), |_| {
        let queue = queue.clone();
        let did = did.clone();
        async move {
            did.send("urgent").unwrap();
            queue.lull(NEVER).await;
            did.send("trailing").map(|()| Next::AwaitChange)
        }
    });
    let seen = futures::stream::poll_fn(|context| deeds.poll_recv(context));
    tokio::select! {
        () = run => unreachable!(),
        seen = seen.take(6).collect::<Vec<_>>() => assert_eq!(seen, [["urgent"; 3], ["trailing"; 3]].concat()),
    }
}

#[tokio::test]
async fn a_key_that_changes_while_it_runs_goes_once_more_behind_the_others() {
    let mut gated = Gated::start(controller("test", 1));
    ["a", "a"].into_iter().for_each(|key| gated.queue.add(key));
    assert_eq!(gated.next().await, "a");
    ["a", "a", "b"].into_iter().for_each(|key| gated.queue.add(key));
    gated.gate.add_permits(9);
    assert_eq!([gated.next().await, gated.next().await], ["b", "a"]);
    gated.queue.add("last");
    assert_eq!(gated.next().await, "last");
}

#[tokio::test]
async fn a_key_never_runs_twice_at_a_time() {
    let mut gated = Gated::start(controller("test", 3));
    gated.queue.add("a");
    assert_eq!(gated.next().await, "a");
    gated.queue.add("a");
    gated.queue.add_after("b", Duration::from_millis(10));
    assert_eq!(gated.next().await, "b");
    gated.gate.add_permits(1);
    assert_eq!(gated.next().await, "a");
}

#[tokio::test]
async fn the_earliest_timer_counts() {
    let mut gated = Gated::start(controller("test", 1));
    [NEVER, Duration::from_millis(1), Duration::MAX].into_iter().for_each(|delay| gated.queue.add_after("a", delay));
    assert_eq!(gated.next().await, "a");
}

#[tokio::test]
async fn a_run_cancels_its_timer() {
    let mut gated = Gated::start(controller("test", 1));
    gated.gate.add_permits(9);
    gated.queue.add_after("a", Duration::from_millis(20));
    gated.queue.add("a");
    gated.queue.add_after("later", Duration::from_millis(40));
    assert_eq!([gated.next().await, gated.next().await], ["a", "later"]);
}

#[tokio::test]
async fn the_metrics_show_the_keys_that_wait_and_how_many_have_waited() {
    let mut gated = Gated::start(controller("measured", 1));
    ["a", "b", "c"].into_iter().for_each(|key| gated.queue.add(key));
    gated.next().await;
    let served = metrics::render();
    assert!(served.contains("pennant_queue_depth{controller=\"measured\"} 2\n"), "{served}");
    assert!(served.contains("pennant_queue_delay_seconds_count{controller=\"measured\"} 1\n"), "{served}");
}

#[tokio::test]
async fn the_keys_that_wait_outlast_a_dropped_run() {
    let queue = Queue::default();
    ["a", "b"].into_iter().for_each(|key| queue.add(key));
    let stuck = queue.reconcile(controller("test", 1), |_| std::future::pending::<Result<Next, String>>());
    assert!(stuck.now_or_never().is_none());

    let (ran, mut runs) = mpsc::unbounded_channel();
    let again =
        queue.reconcile(controller("test", 1), |key| std::future::ready(ran.send(key).map(|()| Next::AwaitChange)));
    tokio::select! {
        () = again => unreachable!(),
        key = runs.recv() => assert_eq!(key, Some("b")),
    }
}
