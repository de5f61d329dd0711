//! The common and combined log formats, as nginx and Apache write them.

use std::sync::LazyLock;

use memchr::{memchr, memmem, memrchr};
use time::OffsetDateTime;
use time::format_description::{self, BorrowedFormatItem};

use super::recording::{Entry, Recorded};
use super::timing::Timestamp;
use super::{FeedRequest, sanitize};
use crate::protocols::path;

const EXPECTED: &str = "expected an access log's line, such as \
    10.0.0.1 - - [31/Jan/2026:12:00:00 +0000] \"GET / HTTP/1.1\" 200 5";

static LOCAL_TIME: LazyLock<Vec<BorrowedFormatItem>> = LazyLock::new(|| {
    let layout = "[day]/[month repr:short case_sensitive:false]/[year]:[hour]:[minute]:[second] \
        [offset_hour sign:mandatory][offset_minute]";
    format_description::parse_borrowed::<2>(layout).expect("the layout is valid")
});

/// None for what servers log of clients that sent no usable request, such as `"-"`.
pub fn entry(line: &[u8]) -> Result<Option<Entry>, String> {
    let close = memmem::find(line, b"] \"").ok_or(EXPECTED)?;
    let open = memrchr(b'[', &line[..close]).ok_or(EXPECTED)?;
    let timestamp = str::from_utf8(&line[open + 1..close])
        .ok()
        .and_then(timestamp);
    let timestamp = timestamp.ok_or("expected a time such as [31/Jan/2026:12:00:00 +0000]")?;
    let (request_line, rest) = quoted(&line[close + 2..]).ok_or(EXPECTED)?;
    // Otherwise a file whose lines end in CR alone would pass for its first request.
    if memchr(b'\r', rest).is_some() {
        return Err("lines must end in LF or CRLF".into());
    }
    let Some((method, target)) = method_and_target(&request_line) else {
        return Ok(None);
    };
    let Ok(path) = sanitize::path(target) else {
        return Ok(None);
    };
    Ok(Some(Entry {
        timestamp: Some(timestamp),
        recorded: Some(Recorded {
            origin: path::origin(target).or_else(|| virtual_host(&line[..open])),
            is_page: false,
        }),
        request: FeedRequest {
            method: Some(method),
            path: Some(path),
            headers: sanitize::headers(combined_headers(rest).unwrap_or_default())?,
            ..FeedRequest::default()
        },
    }))
}

fn timestamp(text: &str) -> Option<Timestamp> {
    let timestamp = match OffsetDateTime::parse(text, &*LOCAL_TIME) {
        Ok(time) => Timestamp::from_time(time),
        Err(_) => Timestamp::from_text(text),
    }?;
    Some(Timestamp {
        whole_second: !text.contains('.'),
        ..timestamp
    })
}

/// From Apache's `vhost_combined` format, whose lines start with `HOST:PORT CLIENT IDENTITY USER`.
fn virtual_host(before_time: &[u8]) -> Option<String> {
    let mut fields = str::from_utf8(before_time).ok()?.split_ascii_whitespace();
    let (host, port) = fields.next()?.split_once(':')?;
    let is_name = host.contains(|character: char| character.is_ascii_alphabetic());
    (is_name && port.parse::<u16>().is_ok() && fields.count() >= 3)
        .then(|| host.to_ascii_lowercase())
}

fn method_and_target(request_line: &[u8]) -> Option<(String, &[u8])> {
    let (method, rest) = request_line.split_at(memchr(b' ', request_line)?);
    let target = &rest[..memmem::rfind(rest, b" HTTP/").unwrap_or(rest.len())];
    let method = sanitize::method(str::from_utf8(method).ok()?).ok()?;
    Some((method, target.trim_ascii()))
}

/// From ` STATUS SIZE "REFERER" "USER-AGENT"`. Other quoted fields could be anything.
fn combined_headers(rest: &[u8]) -> Option<Vec<(String, String)>> {
    let fields = rest.trim_ascii_start().splitn(3, |&byte| byte == b' ');
    let (referer, rest) = quoted(fields.last()?)?;
    let (agent, _) = quoted(rest.trim_ascii_start())?;
    let header = |(name, value): (&str, Vec<u8>)| {
        let value = String::from_utf8(value).ok()?;
        let was_sent = !matches!(&*value, "" | "-") && sanitize::is_header_value(&value);
        was_sent.then(|| (name.into(), value))
    };
    let fields = [("Referer", referer), ("User-Agent", agent)];
    Some(fields.into_iter().filter_map(header).collect())
}

/// Undoes nginx's `\x22` and Apache's `\"`, and returns what follows the closing quote too.
fn quoted(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut rest = text.strip_prefix(b"\"")?;
    let mut field = Vec::new();
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    loop {
        let (plain, special) = rest.split_at(memchr::memchr2(b'"', b'\\', rest)?);
        field.extend_from_slice(plain);
        let (byte, length) = match special {
            [b'"', after @ ..] => return Some((field, after)),
            [_, b'x', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                ((digit(high)? * 16 + digit(low)?) as u8, 4)
            }
            [_, byte @ (b'"' | b'\\'), ..] => (*byte, 2),
            [_, b't', ..] => (b'\t', 2),
            [_, b'n', ..] => (b'\n', 2),
            [_, b'r', ..] => (b'\r', 2),
            _ => (b'\\', 1),
        };
        field.push(byte);
        rest = &special[length..];
    }
}
