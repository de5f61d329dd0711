//! Keeps a chatty command from filling the disk. It writes straight to its files, since a pipe
//! would cost a wake-up of ours for each line it logs.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::{Duration, Instant};

use crate::sys;

const QUIET_INTERVAL: Duration = Duration::from_secs(2);
/// For a command that is over its allowance and still writing fast.
const FLOOD_INTERVAL: Duration = Duration::from_millis(100);

pub struct OutputCap {
    /// Each file, with the offset at which its kept part starts.
    files: Vec<(File, u64)>,
    keep_bytes: u64,
    pub next_check: Instant,
}

impl OutputCap {
    /// `None` if neither standard output nor standard error is a file.
    pub fn new(keep_bytes: u64) -> Option<Self> {
        let streams = [
            io::stdout().as_fd().try_clone_to_owned(),
            io::stderr().as_fd().try_clone_to_owned(),
        ];
        let mut files: Vec<_> = (streams.into_iter().flatten().map(File::from))
            .filter(|file| file.metadata().is_ok_and(|metadata| metadata.is_file()))
            .map(|file| (file, 0))
            .collect();
        files.dedup_by_key(|(file, _)| file.metadata().map(|it| (it.dev(), it.ino())).ok());
        (!files.is_empty()).then(|| Self {
            files,
            keep_bytes,
            // A flood most often starts with the command.
            next_check: Instant::now() + FLOOD_INTERVAL,
        })
    }

    pub fn trim(&mut self) {
        let mut interval = QUIET_INTERVAL;
        for (file, kept_from) in &mut self.files {
            let size = file.metadata().map_or(0, |metadata| metadata.len());
            let excess = size.saturating_sub(self.keep_bytes);
            if excess.saturating_sub(*kept_from) > self.keep_bytes / 64 {
                interval = FLOOD_INTERVAL;
            }
            if excess == *kept_from || excess == 0 || sys::punch_hole(file, excess).is_ok() {
                *kept_from = excess;
            } else {
                // A full or failing disk is the command's to report.
                let _ = move_tail_to_start(file, size - self.keep_bytes / 2);
            }
        }
        self.next_check = Instant::now() + interval;
    }
}

/// For file systems without holes. What is written during the move is lost.
fn move_tail_to_start(file: &File, tail_start: u64) -> io::Result<()> {
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    let mut file = File::options().read(true).write(true).open(path)?;
    let length = file.metadata()?.len().saturating_sub(tail_start);
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(tail_start))?;
    (&file).take(length).read_to_end(&mut tail)?;
    file.write_all_at(&tail, 0)?;
    file.set_len(tail.len() as u64)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn without_holes_the_tail_is_kept_and_appended_to() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut file = File::options().append(true).open(log.path()).unwrap();
        file.write_all(b"old old new").unwrap();
        move_tail_to_start(&file, 8).unwrap();
        file.write_all(b"er").unwrap();
        assert_eq!(std::fs::read(log.path()).unwrap(), b"newer");
    }
}
