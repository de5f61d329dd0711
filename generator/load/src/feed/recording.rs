//! A recording as text, whatever its compression and encoding, and the entries in it.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::timing::Timestamp;
use super::{FeedRequest, Stop, access_log, har, jsonl};
use crate::options::feed::ReplayFormat;

const GZIP: [u8; 2] = [0x1f, 0x8b];
const BUFFER: usize = 64 << 10;
/// Room for the largest body in base64.
const MAX_LINE_BYTES: usize = 32 << 20;

pub struct Entry {
    pub timestamp: Option<Timestamp>,
    pub request: FeedRequest,
    /// None in JSON Lines, which the user wrote and which is therefore not filtered.
    pub recorded: Option<Recorded>,
}

/// What is known of a request that a browser or a server recorded.
pub struct Recorded {
    /// None if the entry does not say.
    pub origin: Option<String>,
    /// Whether it fetched the page in a browser's tab.
    pub is_page: bool,
}

/// Takes each entry in turn; none stands for one that holds no request that could be sent.
pub type Sink<'a> = &'a mut dyn FnMut(Option<Entry>) -> Result<(), Stop>;

pub struct Recording {
    text: Box<dyn Read>,
    pub format: ReplayFormat,
    folder: PathBuf,
    /// Bytes of text so far, give or take a buffer.
    pub progress: Rc<Cell<u64>>,
}

impl Recording {
    pub fn open(path: &Path, format: Option<ReplayFormat>) -> Result<Self, String> {
        let mut text = decode(path).map_err(|cause| cause.to_string())?;
        let mut start = Vec::new();
        let read = text.by_ref().take(BUFFER as u64).read_to_end(&mut start);
        read.map_err(|cause| format!("cannot read it: {cause}"))?;
        Ok(Self {
            format: format.map_or_else(|| recognise(&start), Ok)?,
            text: Box::new(Cursor::new(start).chain(text)),
            folder: path.parent().unwrap_or(path).into(),
            progress: Rc::default(),
        })
    }

    pub fn read(self, sink: Sink) -> Result<(), Stop> {
        match self.format {
            ReplayFormat::Jsonl => {
                let folder = self.folder.clone();
                self.read_lines(|line| jsonl::entry(line, &folder).map(Some), sink)
            }
            ReplayFormat::Log => self.read_lines(access_log::entry, sink),
            ReplayFormat::Har => har::read(self.text, &self.progress, sink),
        }
    }

    fn read_lines(
        self,
        parse: impl Fn(&[u8]) -> Result<Option<Entry>, String>,
        sink: Sink,
    ) -> Result<(), Stop> {
        let mut text = BufReader::with_capacity(BUFFER, self.text);
        let mut line = Vec::new();
        let mut read_line = || -> Result<bool, Stop> {
            line.clear();
            let mut limited = text.by_ref().take(MAX_LINE_BYTES as u64 + 1);
            let length = limited.read_until(b'\n', &mut line);
            let length = length.map_err(|cause| format!("cannot read it: {cause}"))?;
            if length > MAX_LINE_BYTES {
                return Err("it is over the limit of 32 MiB".into());
            }
            self.progress.update(|bytes| bytes + length as u64);
            // Files that were joined keep their byte order marks.
            let content = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            if !content.trim_ascii().is_empty() {
                sink(parse(content.trim_ascii_end())?)?;
            }
            Ok(length > 0)
        };
        let mut number = 1u64;
        while read_line().map_err(|stop| stop.at(format_args!("line {number}")))? {
            number += 1;
        }
        Ok(())
    }
}

fn decode(path: &Path) -> io::Result<impl Read + use<>> {
    // Asked first, since opening a pipe would wait for its writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other(
            "it must be a regular file, since it is read more than once",
        ));
    }
    let mut file = BufReader::with_capacity(BUFFER, File::open(path)?);
    let bytes: Box<dyn Read> = if file.fill_buf()?.starts_with(&GZIP) {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(decoder.utf8_passthru(true).strip_bom(true).build(bytes))
}

fn recognise(start: &[u8]) -> Result<ReplayFormat, &'static str> {
    let Some((first, rest)) = start.trim_ascii_start().split_first() else {
        return Ok(ReplayFormat::Jsonl);
    };
    match (first, rest.trim_ascii_start()) {
        _ if start.iter().take(4).any(|&byte| byte == 0) => {
            Err("it is not UTF-8, or UTF-16 with a byte order mark")
        }
        (b'{', rest) if rest.starts_with(b"\"log\"") => Ok(ReplayFormat::Har),
        (b'{', _) => Ok(ReplayFormat::Jsonl),
        (b'[', [b'{' | b']', ..]) => Err("it is a JSON list: put one object on each line instead"),
        _ if memchr::memmem::find(start, b"] \"").is_some() => Ok(ReplayFormat::Log),
        _ => Err("line 1: it begins like none of JSON Lines, HAR and a common or combined log"),
    }
}
