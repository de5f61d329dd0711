//! Checks that are made before any connection is opened.

use tailwatch_common::os;

use super::endpoints;
use crate::net::system;
use crate::settings::Settings;

/// Kept for the standard streams, the wake-up descriptor and files that are opened briefly.
const SPARE_DESCRIPTORS: usize = 32;

pub fn target(settings: &Settings) -> Result<(), String> {
    if endpoints(settings).is_empty() {
        return Err("handshakes and idle connections use TCP, so they cannot be HTTP/3".into());
    }
    if settings.flags.connection_load.handshakes && settings.targets[0].endpoints[0].tls.is_none() {
        return Err("--handshakes needs an https URL".into());
    }
    Ok(())
}

/// Makes room for `idle` connections in each worker, beside those of the rest of the load.
pub fn descriptors(settings: &Settings, idle: usize) -> Result<(), String> {
    let busy = if settings.flags.is_only_idle() {
        0
    } else {
        settings.targets[0].by_protocol().count() * settings.limits.connections + 1
    };
    let needed = settings.workers * (idle + 1 + busy) + SPARE_DESCRIPTORS;
    let limit = os::descriptor_limit();
    if needed as u64 > limit {
        return Err(format!(
            "{} idle connections need {needed} file descriptors, and the limit is {limit}; \
             raise it with `ulimit -n {needed}`",
            settings.workers * idle
        ));
    }
    system::reserve_descriptors(needed);
    Ok(())
}

/// Each pair of a source and a destination has the kernel's range of ports to itself.
pub fn ports(settings: &Settings, idle: usize) -> Result<(), String> {
    let (Some(ports), None) = (
        os::ephemeral_ports(),
        &settings.flags.connection.unix_socket,
    ) else {
        return Ok(());
    };
    let range = ports.len();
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
