//! Comma-separated header values, such as that of `Connection`.

#[inline]
pub fn tokens(value: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    value.split(|&byte| byte == b',').map(<[u8]>::trim_ascii)
}

#[inline]
pub fn has_token(value: &[u8], token: &str) -> bool {
    tokens(value).any(|found| found.eq_ignore_ascii_case(token.as_bytes()))
}

/// Headers that only HTTP/1 allows. RFC 9113 and RFC 9114 forbid them in HTTP/2 and HTTP/3.
pub const CONNECTION_HEADERS: [&str; 4] =
    ["connection", "keep-alive", "proxy-connection", "upgrade"];
