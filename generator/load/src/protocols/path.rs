//! A request's path and query, as they go on the wire.

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

const UNSENDABLE: &AsciiSet = &CONTROLS.add(b' ');

/// Percent-encodes spaces, control characters and all beyond ASCII, and drops a fragment.
/// The rest stays as it is, so `%C3%A9` is not encoded twice.
pub fn encode(path: &[u8]) -> String {
    let path = &path[..memchr::memchr(b'#', path).unwrap_or(path.len())];
    let mut encoded = String::from(if path.starts_with(b"/") { "" } else { "/" });
    encoded.extend(percent_encode(path, UNSENDABLE));
    encoded
}

/// Splits what follows a URL's `://` into its authority and the rest.
pub fn split_authority(url: &[u8]) -> (&[u8], &[u8]) {
    url.split_at(memchr::memchr3(b'/', b'?', b'#', url).unwrap_or(url.len()))
}

/// What follows `http://` or `https://`.
pub fn after_scheme(url: &[u8]) -> Option<&[u8]> {
    ["http://", "https://"].iter().find_map(|scheme| {
        let (start, rest) = url.split_at_checked(scheme.len())?;
        start
            .eq_ignore_ascii_case(scheme.as_bytes())
            .then_some(rest)
    })
}

/// Such as `https://shop.test`: in lower case, without a login or the scheme's usual port.
pub fn origin(url: &[u8]) -> Option<String> {
    let rest = after_scheme(url)?;
    let scheme = String::from_utf8_lossy(&url[..url.len() - rest.len()]).to_lowercase();
    let authority = String::from_utf8_lossy(split_authority(rest).0).to_lowercase();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let usual_port = if scheme == "https://" { ":443" } else { ":80" };
    Some(scheme + host.strip_suffix(usual_port).unwrap_or(host))
}
