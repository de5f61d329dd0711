//! Finds the credentials in a recorded request, by their names and by their form.

use percent_encoding::percent_decode_str;

use super::FeedRequest;
use crate::protocols::path::{self, split_authority};

/// A header whose name holds one of these is left out. A harmless one is seldom missed.
const IN_HEADER_NAMES: [&str; 19] = [
    "assertion",
    "auth",
    "bearer",
    "cookie",
    "credential",
    "csrf",
    "dpop",
    "jwt",
    "key",
    "nonce",
    "oidc",
    "otp",
    "passw",
    "secret",
    "sess",
    "signature",
    "ticket",
    "token",
    "xsrf",
];
/// A parameter changes what a request asks for, so its name must match more closely: `author`
/// and `keyword` stay.
const PARAMETER_WORDS: [&str; 10] = [
    "auth", "hmac", "jwt", "otp", "pass", "pw", "pwd", "sess", "sid", "sig",
];
const PARAMETER_ENDINGS: [&str; 23] = [
    "accesskey",
    "accesskeyid",
    "apikey",
    "appkey",
    "assertion",
    "authorization",
    "credential",
    "credentials",
    "csrf",
    "nonce",
    "passwd",
    "password",
    "privatekey",
    "samlresponse",
    "secret",
    "secretkey",
    "sessid",
    "session",
    "sessionid",
    "sessionkey",
    "signature",
    "token",
    "xsrf",
];
/// These are credentials only when the value is as long as one, unlike `code=US`.
const VAGUE_ENDINGS: [&str; 3] = ["code", "key", "ticket"];
const MIN_SECRET: usize = 16;
/// Tokens that only say where a list goes on.
const PAGING_WORDS: [&str; 4] = ["continuation", "next", "page", "pagination"];

/// Removes them, and returns the name of each header and parameter that went.
pub fn remove(request: &mut FeedRequest) -> Vec<String> {
    let mut removed = Vec::new();
    request.headers.retain_mut(|(name, value)| {
        let lower = name.to_ascii_lowercase();
        if let Some(rest) = path::after_scheme(value.as_bytes()) {
            // Such as Referer, which repeats the address of the page with its query.
            *value = from_url(value, value.len() - rest.len(), &mut removed);
        }
        let is_credential =
            IN_HEADER_NAMES.iter().any(|part| lower.contains(part)) || looks_like_one(value);
        removed.extend(is_credential.then_some(lower));
        !is_credential
    });
    if let Some(path) = &mut request.path {
        *path = from_path(path, &mut removed);
    }
    removed
}

fn from_url(url: &str, scheme_length: usize, removed: &mut Vec<String>) -> String {
    let (scheme, rest) = url.split_at(scheme_length);
    let (authority, path) = rest.split_at(split_authority(rest.as_bytes()).0.len());
    let host = authority.rsplit('@').next().unwrap_or_default();
    removed.extend((host != authority).then(|| "a URL's login".into()));
    let path = path.split('#').next().unwrap_or_default();
    format!("{scheme}{host}{}", from_path(path, removed))
}

fn from_path(target: &str, removed: &mut Vec<String>) -> String {
    if !target.contains('=') {
        return target.into();
    }
    let mut is_kept = |parameter: &&str| {
        let found = parameter.split_once('=');
        let found = found.filter(|(name, value)| is_secret_parameter(name, value));
        removed.extend(found.map(|(name, _)| format!("{name}=")));
        found.is_none()
    };
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    // Servlet containers put the session in the path, as in `/cart;jsessionid=1A2B`.
    let segments = path.split('/').map(|segment| {
        let mut parts = segment.split(';');
        let kept = parts.next().into_iter().chain(parts.filter(&mut is_kept));
        kept.collect::<Vec<_>>().join(";")
    });
    let path = segments.collect::<Vec<_>>().join("/");
    let parameters: Vec<_> = query.split('&').filter(is_kept).collect();
    match parameters.join("&").as_str() {
        "" => path,
        query => format!("{path}?{query}"),
    }
}

fn is_secret_parameter(name: &str, value: &str) -> bool {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
    let name = decoded(name).to_ascii_lowercase();
    let words = || name.split(|character: char| !character.is_ascii_alphanumeric());
    let joined: String = words().collect();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| joined.ends_with(ending));
    let is_paging = PAGING_WORDS.iter().any(|word| joined.starts_with(word));
    let is_named_so = words().any(|word| PARAMETER_WORDS.contains(&word))
        || ends_in(&PARAMETER_ENDINGS)
        || (ends_in(&VAGUE_ENDINGS) && value.len() >= MIN_SECRET);
    (is_named_so && !is_paging) || looks_like_one(&decoded(value))
}

/// The value of an Authorization header, or text that holds a JSON Web Token.
fn looks_like_one(value: &str) -> bool {
    let has_scheme = value.split_once(' ').is_some_and(|(scheme, rest)| {
        let is = |name: &str| scheme.eq_ignore_ascii_case(name);
        (is("bearer") || is("basic")) && rest.len() >= MIN_SECRET && !rest.contains(' ')
    });
    has_scheme
        || value
            .split_once("eyJ")
            .is_some_and(|(_, rest)| rest.contains(".eyJ"))
}
