use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};

use crate::support::*;

/// Gives each connection the next reply; an empty one hangs. Returns the last request.
fn serve(replies: &'static [&str]) -> (u16, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = thread::spawn(move || {
        let (mut request, mut open) = (String::new(), Vec::new());
        for reply in replies {
            let (mut stream, _) = listener.accept().unwrap();
            let mut buffer = [0; 1024];
            let length = stream.read(&mut buffer).unwrap();
            request = String::from_utf8_lossy(&buffer[..length]).into_owned();
            stream.write_all(reply.as_bytes()).unwrap();
            open.push(stream);
        }
        request
    });
    (port, server)
}

fn ready(script: &str, port: u16, extra: Value) -> Value {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn("p", script, json!({}));
    let request = json!({"name": "p", "host": "127.0.0.1", "port": port, "path": "/", "timeout_ms": PATIENCE_MS});
    agent.ok("ready", merged(request, extra))
}

#[test]
fn it_keeps_trying_through_errors_nonsense_and_a_hang() {
    let (port, server) = serve(&[
        "HTTP/1.1 503 No\r\n\r\n",
        "SSH-2.0-Other\r\n",
        "",
        "HTTP/1.0 404 Not Found\r\n\r\n",
    ]);
    let reply = ready("sleep 100", port, json!({"path": "/a b\r\nc"}));
    assert_eq!(
        (&reply["state"], &reply["detail"]),
        (&json!("ready"), &json!("answered 404"))
    );
    assert!(reply["startup_ns"].as_u64().unwrap() >= 1_000_000_000);
    assert!(
        server
            .join()
            .unwrap()
            .starts_with("GET /a%20b%0D%0Ac HTTP/1.1\r\nHost: 127.0.0.1:")
    );
}

#[test]
fn a_server_that_only_accepts_is_ready_only_without_a_path() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let reply = ready("sleep 100", port, json!({"timeout_ms": 200}));
    assert_eq!(reply["state"], "timeout");
    assert_eq!(reply["detail"], "connected, but got no answer");
    assert_eq!(
        ready("sleep 100", port, json!({"path": null}))["state"],
        "ready"
    );
    assert_eq!(ready("sleep 0.1", port, json!({}))["state"], "exited");
}

#[test]
fn a_closed_port_times_out_as_refused() {
    // The local end of a connection holds a port that nothing listens on.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let reply = ready(
        "sleep 100",
        holder.local_addr().unwrap().port(),
        json!({"timeout_ms": 50}),
    );
    assert_eq!(reply["state"], "timeout");
    assert_eq!(reply["detail"], "connection refused");
}
