use serde_json::json;

use crate::support::*;

fn reserve(agent: &mut Agent, timeout_ms: u64) -> bool {
    agent.ok("reserve", json!({"timeout_ms": timeout_ms}))["reserved"] == true
}

#[test]
fn a_holder_that_asks_again_goes_behind_the_waiter() {
    let dir = scratch();
    let (mut holder, mut waiter) = (Agent::start(&dir, 1), Agent::start(&dir, 1));
    assert!(reserve(&mut holder, 0) && reserve(&mut holder, 0));
    for _ in 0..10 {
        let waiting = waiter.send("reserve", json!({"timeout_ms": PATIENCE_MS}));
        let turnstile = std::fs::File::open(dir.path().join("reservation.queue")).unwrap();
        eventually("the waiter queues", || {
            turnstile.try_lock().map(|()| turnstile.unlock()).is_err()
        });
        holder.ok("release", json!({}));
        let again = holder.send("reserve", json!({"timeout_ms": PATIENCE_MS}));
        assert_eq!(waiter.reply(waiting)["ok"]["reserved"], true);
        waiter.ok("release", json!({}));
        assert_eq!(holder.reply(again)["ok"]["reserved"], true);
    }
}

#[test]
fn a_waiter_that_gave_up_does_not_keep_the_machine() {
    let dir = scratch();
    let (mut holder, mut waiter) = (Agent::start(&dir, 1), Agent::start(&dir, 1));
    assert!(reserve(&mut holder, 0));
    assert!(!reserve(&mut waiter, 20));
    holder.ok("release", json!({}));
    assert!(reserve(&mut holder, PATIENCE_MS));
}

#[test]
fn it_is_freed_by_death_even_if_a_child_lives_on() {
    let dir = scratch();
    let (mut holder, mut waiter) = (Agent::start(&dir, 1), Agent::start(&dir, 1));
    assert!(reserve(&mut holder, 0));
    holder.spawn("build", "sleep 100", json!({"detached": true}));
    holder.process.kill().unwrap();
    assert!(reserve(&mut waiter, PATIENCE_MS));
    assert_eq!(
        waiter.ok("stop", json!({"name": "build", "grace_ms": PATIENCE_MS}))["signal"],
        15
    );
}

#[test]
fn it_is_freed_by_a_newer_epoch() {
    let dir = scratch();
    let mut old = Agent::start(&dir, 1);
    assert!(reserve(&mut old, 0));
    assert!(reserve(&mut Agent::start(&dir, 2), PATIENCE_MS));
}
