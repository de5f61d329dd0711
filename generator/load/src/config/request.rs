//! The request that the flags describe, checked once for every endpoint.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method};

use super::flags::{Flags, Protocol};
use super::target::Endpoint;
use crate::protocol::{Message, Request};

const LARGEST_BODY: u64 = 1 << 30;
const LARGEST_HEADER_FILE: u64 = 1 << 20;
/// RFC 9113 forbids these in HTTP/2.
const HOP_BY_HOP: [&str; 4] = ["connection", "keep-alive", "proxy-connection", "upgrade"];

pub struct Template {
    pub protocol: Protocol,
    /// From a Host or :authority header.
    pub host: Option<String>,
    method: String,
    headers: Vec<(String, String)>,
    body: Bytes,
    pub latency_header: Option<String>,
}

impl Template {
    pub fn new(
        flags: &Flags,
        protocol: Protocol,
        header_file: Option<&Path>,
    ) -> Result<Self, String> {
        let method = flags.request_method.to_ascii_uppercase();
        if method.parse::<Method>().is_err() || method == "CONNECT" {
            return Err(format!("bad --request-method {:?}", flags.request_method));
        }
        let latency_header = flags.latency_response_header_name.as_ref().map(|name| {
            let parsed = name.parse::<HeaderName>().map(|name| name.to_string());
            parsed.map_err(|_| format!("bad --latency-response-header-name {name:?}"))
        });
        let mut template = Self {
            protocol,
            host: None,
            method,
            headers: Vec::new(),
            body: body(flags)?.into(),
            latency_header: latency_header.transpose()?,
        };
        for header in &flags.request_header {
            let added = template.add_header(header);
            added.map_err(|cause| format!("bad --request-header {header:?}: {cause}"))?;
        }
        if let Some(path) = header_file {
            let added = template.add_header_file(path);
            added.map_err(|cause| format!("bad header file {path:?}: {cause}"))?;
        }
        if !template.body.is_empty() || ["POST", "PUT", "PATCH"].contains(&&*template.method) {
            template
                .headers
                .push(("Content-Length".into(), template.body.len().to_string()));
        }
        Ok(template)
    }

    /// Its errors never repeat a line, which may hold a credential.
    fn add_header_file(&mut self, path: &Path) -> Result<(), String> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(LARGEST_HEADER_FILE + 1).read_to_end(&mut bytes))
            .map_err(|cause| cause.to_string())?;
        if bytes.len() as u64 > LARGEST_HEADER_FILE {
            return Err("it is over the limit of 1 MiB".into());
        }
        let text = str::from_utf8(&bytes).map_err(|_| "it is not UTF-8")?;
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            if !line.trim().is_empty() {
                let added = self.add_header(line);
                added.map_err(|cause| format!("line {}: {cause}", index + 1))?;
            }
        }
        Ok(())
    }

    fn add_header(&mut self, header: &str) -> Result<(), &'static str> {
        let header = header
            .strip_prefix(":authority")
            .map_or(header.into(), |v| format!("host{v}"));
        if header.starts_with(':') {
            return Err("set the method with --request-method, and the path in the URL");
        }
        let (name, value) = header.split_once(':').ok_or("expected 'Name: value'")?;
        let value = value.trim_matches([' ', '\t']);
        let lower = name
            .parse::<HeaderName>()
            .map_err(|_| "the name is not a valid token")?;
        HeaderValue::from_bytes(value.as_bytes())
            .map_err(|_| "the value has a control character")?;
        match lower.as_str() {
            "host" => self.host = Some(value.into()),
            "content-length" if value.parse() == Ok(self.body.len()) => {}
            "content-length" => return Err("it is not the length of the body"),
            "transfer-encoding" => return Err("bodies are always sent with a Content-Length"),
            name if self.protocol != Protocol::Http1 && HOP_BY_HOP.contains(&name) => {
                return Err("HTTP/2 forbids it");
            }
            _ => self.headers.push((name.into(), value.into())),
        }
        Ok(())
    }

    pub fn encode(&self, endpoint: &Endpoint) -> Request {
        let message = Message {
            method: &self.method,
            scheme: endpoint.scheme,
            authority: &endpoint.authority,
            path: &endpoint.path,
            headers: &self.headers,
            body: &self.body,
            expected_text: None,
            repeated: true,
        };
        Request::encode(&message, self.protocol)
    }
}

fn body(flags: &Flags) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    if let Some(path) = &flags.request_body_file {
        File::open(path)
            .and_then(|file| file.take(LARGEST_BODY + 1).read_to_end(&mut body))
            .map_err(|cause| format!("cannot read --request-body-file {path:?}: {cause}"))?;
    }
    let size = flags.request_body_size.unwrap_or(body.len() as u64);
    if size > LARGEST_BODY {
        return Err("the largest request body is 1 GiB".into());
    }
    body.resize(size as usize, b'a');
    Ok(body)
}
