//! The secret that clients must send.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use http::HeaderMap;
use subtle::ConstantTimeEq;

const MIN_LENGTH: usize = 16;
const MAX_LENGTH: usize = 1024;

#[derive(Clone)]
pub struct Token(Arc<str>);

impl Token {
    pub fn read(path: &Path) -> Result<Self, String> {
        let mut text = String::new();
        File::open(path)
            .and_then(|file| file.take(2 * MAX_LENGTH as u64).read_to_string(&mut text))
            .map_err(|cause| format!("cannot read --serve-token-file {path:?}: {cause}"))?;
        let token = text.trim_start_matches('\u{feff}').trim();
        if !(MIN_LENGTH..=MAX_LENGTH).contains(&token.len())
            || !token.bytes().all(|byte| byte.is_ascii_graphic())
        {
            return Err(format!(
                "the token in {path:?} must be {MIN_LENGTH} to {MAX_LENGTH} ASCII characters with no space"
            ));
        }
        Ok(Self(token.into()))
    }

    pub fn is_in(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(http::header::AUTHORIZATION);
        let given = given.and_then(|value| value.to_str().ok()?.split_once(' '));
        given.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && token.as_bytes().ct_eq(self.0.as_bytes()).into()
        })
    }
}
