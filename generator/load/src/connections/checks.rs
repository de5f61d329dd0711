//! What is refused before any connection is made.

use super::{endpoints, is_only_idle};
use crate::config::settings::Settings;
use crate::net::system;
use crate::pacing::Arrival;

/// For the standard streams, the alarm and files that are read in passing.
const SPARE_DESCRIPTORS: usize = 32;

pub fn flags(settings: &Settings) -> Result<(), String> {
    let flags = &settings.flags;
    let options = &flags.connection_load;
    if options.wanted() && endpoints(settings).is_empty() {
        return Err("handshakes and idle connections use TCP, so they cannot be HTTP/3".into());
    }
    if options.handshakes {
        if settings.targets[0].endpoints[0].tls.is_none() {
            return Err("--handshakes needs an https URL".into());
        }
        if is_only_idle(settings) {
            return Err("--handshakes needs a rate above zero, or --rps max".into());
        }
        return refuse(&about_requests(settings), "--handshakes sends no requests");
    }
    if is_only_idle(settings) {
        let pacing = [
            ("--open-loop", flags.open_loop),
            ("--arrival poisson", flags.arrival == Arrival::Poisson),
            ("--burst-size", flags.burst_size > 1),
            ("--jitter-uniform", flags.jitter_uniform > 0),
        ];
        let given = [&about_requests(settings)[..], &pacing].concat();
        return refuse(&given, "--rps 0 sends no requests");
    }
    Ok(())
}

/// Headers are not among them, since Host names the server in TLS.
fn about_requests(settings: &Settings) -> Vec<(&'static str, bool)> {
    let flags = &settings.flags;
    vec![
        ("--simple-warmup", flags.simple_warmup),
        ("--prefetch-connections", flags.prefetch_connections),
        ("--max-pending-requests", flags.max_pending_requests > 0),
        ("--max-active-requests", flags.max_active_requests.is_some()),
        (
            "--max-concurrent-streams",
            flags.max_concurrent_streams.is_some(),
        ),
        (
            "--max-requests-per-connection",
            flags.max_requests_per_connection.is_some(),
        ),
        ("--request-method", flags.request_method != "GET"),
        ("--request-body-size", flags.request_body_size.is_some()),
        ("--request-chunk-size", flags.request_chunk_size.is_some()),
        ("--request-body-file", flags.request_body_file.is_some()),
        (
            "--latency-response-header-name",
            flags.latency_response_header_name.is_some(),
        ),
        ("--reply-clock", flags.reply_clock.is_some()),
    ]
}

fn refuse(flags: &[(&str, bool)], reason: &str) -> Result<(), String> {
    match flags.iter().find(|(_, given)| *given) {
        Some((flag, _)) => Err(format!("{reason}, so it cannot take {flag}")),
        None => Ok(()),
    }
}

/// Makes room for `idle` connections in each worker, beside those of the rest of the load.
pub fn descriptors(settings: &Settings, idle: usize) -> Result<(), String> {
    let busy = if is_only_idle(settings) {
        0
    } else {
        settings.targets[0].by_protocol().count() * settings.limits.connections + 1
    };
    let needed = settings.workers * (idle + 1 + busy) + SPARE_DESCRIPTORS;
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `limit` is a valid place to write to.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    if needed as libc::rlim_t > limit.rlim_max {
        return Err(format!(
            "{} idle connections need {needed} file descriptors, and the limit is {}; \
             raise it with `ulimit -n {needed}`",
            settings.workers * idle,
            limit.rlim_max
        ));
    }
    system::reserve_descriptors(needed);
    Ok(())
}

/// Each pair of a source and a destination has the kernel's range of ports to itself.
pub fn ports(settings: &Settings, idle: usize) -> Result<(), String> {
    let Some(range) = port_range().filter(|_| settings.flags.unix_socket.is_none()) else {
        return Ok(());
    };
    let pairs = endpoints(settings)
        .iter()
        .map(|endpoint| endpoint.sources.count());
    let available = range * pairs.sum::<usize>();
    let needed = settings.workers * idle;
    if needed > available {
        return Err(format!(
            "{needed} idle connections need a port each, and there are {available}; add a \
             --source-address for every {range}, or widen net.ipv4.ip_local_port_range"
        ));
    }
    Ok(())
}

/// How many ports it holds. IPv6 uses the same setting.
fn port_range() -> Option<usize> {
    let text = std::fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok()?;
    let mut ends = text.split_whitespace().flat_map(str::parse::<usize>);
    let (first, last) = (ends.next()?, ends.next()?);
    (last + 1).checked_sub(first)
}
