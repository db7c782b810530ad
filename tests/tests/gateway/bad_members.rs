//! Members whose end of the tunnel misbehaves. They harm no other.

use std::sync::Arc;

use futures::{StreamExt, future::join_all, stream};
use http::{Request, Response};
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use pennant_runtime::Task;
use pennant_testbed::{
    simulated::tunnel::{self, Pieces, whole},
    *,
};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::scene::*;

const LOG: &str = "/api/v1/namespaces/shop/pods/web/log";

fn dial(name: &str) -> hyper::upgrade::Upgraded {
    FLEET.hub.apply(&member(name, "bad", json!({"gateway": "Debug"})));
    let agent = tunnel::as_agent(&FLEET.hub, name).client();
    eventually("the gateway takes the tunnel", || block_on(tunnel::dial(&agent, name, name)))
}

fn play(name: &str, answer: impl Fn(&Request<Incoming>) -> Option<Response<Pieces>> + Send + 'static) -> Task {
    let connection = dial(name);
    let _context = runtime().enter();
    let serving = tunnel::serve(connection, move |request| match request.uri().path() {
        "/version" => Some(Response::new(whole("fine"))),
        _ => answer(request),
    });
    eventually("the tunnel is open", || FLEET.hub.through(name).request("GET", "/version", None));
    serving
}

fn assert_others_are_served(user: &Api) {
    assert_says(&ask(&user.through("eu-1"), "GET /version", &[]).text, "gitVersion");
}

fn get(path: &str) -> Request<kube::client::Body> {
    Request::get(path).body(Vec::new().into()).unwrap()
}

#[test]
fn a_member_sees_no_credential_and_sets_no_cookie_or_redirect() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noted = seen.clone();
    let _member = play("nosy", move |request| {
        noted.lock().extend(request.headers().keys().map(ToString::to_string));
        let code: u16 = request.uri().query().unwrap()["code=".len()..].parse().unwrap();
        let response = Response::builder().status(code).header("location", "/elsewhere").header("set-cookie", "a=b");
        response.header("content-type", "text/html").header("refresh", "0;url=/elsewhere").body(whole("<p>")).ok()
    });
    // By impersonation, so that the request has those headers too.
    let nosy = FLEET.hub.as_user("visitor", &["system:masters"]).through("nosy");
    let answer =
        ask(&nosy, &format!("GET {LOG}?code=200"), &[("cookie", "a=b"), ("accept", "*/*"), ("x-anything", "a")]);
    assert_eq!(*seen.lock(), ["accept"]);
    assert_eq!(
        (answer.text.as_str(), answer.headers["content-type"].to_str().unwrap()),
        ("<p>", "application/octet-stream")
    );
    assert!(["location", "set-cookie", "refresh"].iter().all(|name| !answer.headers.contains_key(*name)), "{answer:?}");
    assert_refused(ask(&nosy, &format!("GET {LOG}?code=307"), &[]), 502, "redirect");
    assert_refused(ask(&nosy, &format!("GET {LOG}?code=401"), &[]), 502, "its agent's credential");
}

#[test]
fn endless_answers_that_nobody_reads_stop_no_other_stream_and_are_bounded() {
    let _member = play("endless", |_| Some(Response::new(stream::repeat(Bytes::from(vec![b'x'; 16 << 10])).boxed())));
    let [sleeper, neighbour] = ["sleeper", "neighbour"].map(|name| FLEET.hub.as_user(name, &["system:masters"]));
    let client = sleeper.through("endless").client();
    let unread = block_on(join_all((0..8).map(|_| client.send(get(LOG)))));
    assert!(unread.iter().all(|response| response.as_ref().unwrap().status() == 200));

    let mut body = block_on(neighbour.through("endless").client().send(get(LOG))).unwrap().into_body();
    let mut read = 0;
    while read < 16 << 20 {
        read += block_on(http_body_util::BodyExt::frame(&mut body)).unwrap().unwrap().into_data().unwrap().len();
    }
    assert_others_are_served(&sleeper);
    // This one is read whole before it is passed on.
    let review = ask(&sleeper.through("endless"), "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &[]);
    assert_refused(review, 502, "cannot be read");
}

#[test]
fn a_member_that_never_answers_takes_only_its_share_and_frees_it() {
    let asked = Arc::new(Mutex::new(0));
    let counted = asked.clone();
    let _member = play("mute", move |_| {
        *counted.lock() += 1;
        None
    });
    let [waiter, neighbour] = ["waiter", "passer-by"].map(|name| FLEET.hub.as_user(name, &["system:masters"]));
    let mute = waiter.through("mute");
    let _context = runtime().enter();
    let wait = |client: kube::Client| Task::spawn(async move { drop(client.send(get(LOG)).await) });
    let waiting: Vec<_> = (0..128).map(|_| wait(mute.client())).collect();
    drop(_context);
    eventually("all have reached the member", || {
        let asked = *asked.lock();
        holds(asked == 128, asked)
    });

    assert_refused(ask(&mute, "GET /version", &[]), 429, "that waiter has on mute are at their limit of 128");
    assert_eq!(ask(&neighbour.through("mute"), "GET /version", &[]).text, "fine");
    assert_others_are_served(&waiter);
    drop(waiting);
    eventually("hanging up frees the places", || mute.request("GET", "/version", None));
}

#[test]
fn a_tunnel_that_carries_nonsense_is_closed() {
    let mut connection = TokioIo::new(dial("babbler"));
    let mut random = fastrand::Rng::with_seed(1);
    let nonsense: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(100_000).collect();
    block_on(async {
        let _ = connection.write_all(&nonsense).await;
        let _ = connection.read_to_end(&mut Vec::new()).await;
    });
    assert_refused(ask(&FLEET.hub.through("babbler"), "GET /version", &[]), 503, "babbler");
    assert_others_are_served(&FLEET.hub);
}

#[test]
fn a_member_cannot_keep_many_tunnels_half_open() {
    let _silent: Vec<_> = (0..4).map(|_| dial("hoarder")).collect();
    let agent = tunnel::as_agent(&FLEET.hub, "hoarder").client();
    // Each of those is closed after some seconds, so a slow machine may get a few more.
    let mut more = Vec::new();
    let refusal = std::iter::repeat_n((), 5)
        .find_map(|()| block_on(tunnel::dial(&agent, "hoarder", "hoarder")).map(|open| more.push(open)).err());
    assert_says(&refusal.unwrap().message, "is opening too many tunnels");
}

#[test]
fn revoking_lowering_or_deleting_ends_open_streams_whatever_the_agent_does() {
    let hub = &FLEET.hub;
    let changes = [
        ("revoked", Some(json!({"reissue": 1}))),
        ("lowered", Some(json!({"agent": {"gateway": "None"}}))),
        ("deleted", None),
    ];
    for (name, spec) in changes {
        let _member = play(name, |_| Some(Response::new(whole("begun").chain(stream::pending()).boxed())));
        let agent = tunnel::as_agent(hub, name).client();
        let open = block_on(hub.through(name).client().send(get(LOG))).unwrap();
        match spec {
            Some(spec) => drop(hub.patch("creg", "", name, &json!({"spec": spec}))),
            None => hub.delete("creg", "", name),
        }
        let reading = runtime().spawn(open.into_body().collect_bytes());
        eventually("the stream ends", || holds(reading.is_finished(), name));
        assert!(block_on(reading).unwrap().is_err(), "a stream that was cut must not look complete");
        assert!(block_on(tunnel::dial(&agent, name, name)).is_err());
    }
}
