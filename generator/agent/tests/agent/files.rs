use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::*;

#[test]
fn what_is_written_can_be_read_in_parts_and_listed() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    for (text, append) in [("replaced later", false), ("01234", false), ("56789", true)] {
        let data = BASE64_STANDARD.encode(text);
        agent.ok(
            "write",
            json!({"path": "a/b", "data": data, "append": append, "mode": 0o762}),
        );
    }
    assert_eq!(
        dir.path()
            .join("a/b")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o762
    );
    for (extra, expected) in [
        (json!({}), "0123456789"),
        (json!({"limit": 3, "offset": 2}), "234"),
        (json!({"limit": 3, "tail": true}), "789"),
        (json!({"offset": 8, "tail": true}), "89"),
        (json!({"offset": 50}), ""),
    ] {
        assert_eq!(agent.read("a/b", extra), expected);
    }
    assert_eq!(
        agent.ok("read", json!({"path": "a/b", "limit": 0}))["size"],
        10
    );
    assert!(
        agent
            .read("/proc/self/status", json!({}))
            .contains("tailwatch-agent")
    );

    let entries = agent.ok("list", json!({"path": "."}))["entries"].clone();
    assert_eq!(
        (entries.as_array().unwrap().len(), &entries[0]["name"]),
        (1, &json!("a"))
    );
    assert_eq!(
        agent.ok("list", json!({"path": "absent"})),
        json!({"entries": []})
    );
}

#[test]
fn only_regular_files_of_bounded_size_are_read() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn("p", "mkfifo fifo; truncate -s 6000001 big", json!({}));
    agent.wait("p");
    for (path, code) in [
        ("absent", "not_found"),
        ("fifo", "not_a_file"),
        (".", "not_a_file"),
        ("big", "too_large"),
    ] {
        assert_eq!(
            agent.refused("read", json!({"path": path, "limit": 1 << 30})),
            code
        );
    }
    assert_eq!(
        agent.read("big", json!({"limit": 6_000_000})).len(),
        6_000_000
    );
    assert_eq!(
        agent.refused("write", json!({"path": "fifo", "data": ""})),
        "not_a_file"
    );
    assert_eq!(
        agent.refused("write", json!({"path": "big", "data": "!"})),
        "bad_request"
    );
    assert_eq!(dir.path().join("big").metadata().unwrap().len(), 6_000_001);
}

#[test]
fn remove_follows_no_link_and_spares_the_agents_records() {
    let (dir, outside) = (scratch(), scratch());
    fs::write(outside.path().join("precious"), "").unwrap();
    fs::create_dir(dir.path().join("tree")).unwrap();
    symlink(&outside, dir.path().join("tree/link")).unwrap();
    symlink(&outside, dir.path().join("link")).unwrap();
    let mut agent = Agent::start(&dir, 1);
    for path in ["tree", "link/", "absent"] {
        agent.ok("remove", json!({"path": path}));
    }
    assert_eq!(
        agent.ok("list", json!({"path": "."})),
        json!({"entries": []})
    );
    assert!(outside.path().join("precious").exists());
    for path in ["", ".", ".tailwatch-agent"] {
        assert_eq!(
            agent.refused("remove", json!({"path": path})),
            "bad_request"
        );
    }
}

#[test]
fn an_ordinary_user_can_remove_read_only_directories_and_take_anothers_reservation_file() {
    let dir = scratch();
    fs::set_permissions(&dir, Permissions::from_mode(0o1777)).unwrap();
    Agent::start(&dir, 1).ok("reserve", json!({"timeout_ms": 0}));

    // The build directory may be closed to that user.
    let copy = dir.path().join("agent");
    assert!(
        Command::new("cp")
            .arg(binary().get_program())
            .arg(&copy)
            .status()
            .unwrap()
            .success()
    );
    let mut command = Command::new(copy);
    if is_root() {
        command.uid(12345).gid(12345);
    }
    let home = dir.path().join("home");
    let mut agent = Agent::launch(command, &home, &dir.path().join("reservation")).greeted(1);
    assert_eq!(
        agent.ok("reserve", json!({"timeout_ms": 0}))["reserved"],
        true
    );
    agent.spawn(
        "p",
        "mkdir -p a/b/c && touch a/b/c/d && chmod 0 a/b/c && chmod 500 a/b a",
        json!({}),
    );
    assert_eq!(agent.wait("p")["code"], 0);
    agent.ok("remove", json!({"path": "a"}));
    assert!(!home.join("a").exists());
}
