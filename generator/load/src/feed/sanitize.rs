//! Makes recorded requests safe to send. Errors never repeat a value, which may be a credential.

use std::collections::HashSet;

use http::{HeaderName, HeaderValue, Method};

use crate::protocols::path;

pub const MAX_BODY_BYTES: u64 = 16 << 20;
pub const BODY_TOO_LARGE: &str = "the body is over the limit of 16 MiB";
const MAX_PATH_BYTES: usize = 64 << 10;
const MAX_HEADERS_BYTES: usize = 64 << 10;
const MAX_NAME_BYTES: usize = 200;
const MAX_METHOD_BYTES: usize = 32;
/// These describe the recorded connection and its framing, not the request.
const DROPPED: [&str; 12] = [
    "connection",
    "content-length",
    "expect",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub fn method(text: &str) -> Result<String, &'static str> {
    let method = text.to_ascii_uppercase();
    if method == "CONNECT" {
        Err("CONNECT cannot be replayed")
    } else if method.len() > MAX_METHOD_BYTES || method.parse::<Method>().is_err() {
        Err("the method is not a valid token of up to 32 characters")
    } else {
        Ok(method)
    }
}

/// The path and query of a path or a URL, with what cannot be sent percent-encoded.
pub fn path(target: &[u8]) -> Result<String, &'static str> {
    let encoded = path::encode(match path::after_scheme(target) {
        Some(rest) => path::split_authority(rest).1,
        None if target.starts_with(b"/") => target,
        None => return Err("the path must start with /, http:// or https://"),
    });
    if encoded.len() > MAX_PATH_BYTES {
        return Err("the path is over the limit of 64 KiB");
    }
    Ok(encoded)
}

pub fn is_header_value(value: &str) -> bool {
    HeaderValue::from_bytes(value.as_bytes()).is_ok()
}

/// Leaves out Host, pseudo-headers and hop-by-hop headers.
pub fn headers(recorded: Vec<(String, String)>) -> Result<Vec<(String, String)>, String> {
    // Four more for the colon, the space and the line's end.
    let sizes = recorded
        .iter()
        .map(|(name, value)| name.len() + value.len() + 4);
    headers_size(sizes.sum())?;
    let named_by_connection: HashSet<_> = recorded
        .iter()
        .filter(|(name, _)| name.eq_ignore_ascii_case("connection"))
        .flat_map(|(_, value)| value.split(','))
        .map(|name| name.trim().to_ascii_lowercase())
        .collect();
    let mut kept: Vec<(String, String)> = Vec::with_capacity(recorded.len());
    let mut cookie: Option<usize> = None;
    for (name, value) in recorded {
        if name.starts_with(':') {
            continue;
        }
        let lower = name.parse::<HeaderName>();
        let lower = lower.map_err(|_| "a header's name is not a valid token")?;
        let is_hop =
            DROPPED.contains(&lower.as_str()) || named_by_connection.contains(lower.as_str());
        // gRPC servers refuse a call without this, and every version of HTTP allows it.
        let asks_for_trailers = lower == http::header::TE && value.trim() == "trailers";
        if is_hop && !asks_for_trailers {
            continue;
        }
        if !is_header_value(&value) {
            return Err(format!("the header {name} has a control character"));
        }
        let value = value.trim_matches([' ', '\t']);
        if lower == http::header::COOKIE {
            // HTTP/2 may split the cookies over several headers, which HTTP/1.1 forbids.
            if let Some(first) = cookie {
                kept[first].1.extend(["; ", value]);
                continue;
            }
            cookie = Some(kept.len());
        }
        kept.push((name, value.into()));
    }
    Ok(kept)
}

pub fn headers_size(size: usize) -> Result<(), &'static str> {
    if size > MAX_HEADERS_BYTES {
        return Err("the headers are over the limit of 64 KiB");
    }
    Ok(())
}

pub fn body(bytes: Vec<u8>) -> Result<Vec<u8>, &'static str> {
    if bytes.len() as u64 > MAX_BODY_BYTES {
        return Err(BODY_TOO_LARGE);
    }
    Ok(bytes)
}

/// The same filling as `--request-body-size` has.
pub fn filler(size: u64) -> Result<Vec<u8>, &'static str> {
    if size > MAX_BODY_BYTES {
        return Err(BODY_TOO_LARGE);
    }
    Ok(vec![b'a'; size as usize])
}

pub fn name(name: String) -> Result<String, &'static str> {
    if name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err("a name may have up to 200 bytes, and no control character");
    }
    Ok(name)
}

pub fn status(status: u32) -> Result<u16, &'static str> {
    match status {
        200..=599 => Ok(status as u16),
        _ => Err("the expected status must be from 200 to 599"),
    }
}
