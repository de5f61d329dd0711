//! Reading, writing, listing and removing files.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::UNIX_EPOCH;

use rustix::fs::{Mode, OFlags};
use serde::Serialize;

use crate::error::{Code, Context, Result, if_present};
use crate::sys;

/// As base64, this much fits in one line of the protocol.
const MAX_READ_BYTES: u64 = 6_000_000;
/// Likewise, even if every name is of the greatest length.
const MAX_ENTRIES: usize = 20_000;

/// Refuses anything but a regular file, without blocking on a FIFO.
fn open_regular(options: &mut OpenOptions, path: &Path) -> Result<File> {
    let not_a_file = || Code::NotAFile.because(format!("{}: not a regular file", path.display()));
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return Err(not_a_file());
    }
    let file = options.custom_flags(libc::O_NONBLOCK).open(path).at(path)?;
    if !file.metadata().at(path)?.is_file() {
        return Err(not_a_file());
    }
    Ok(file)
}

fn create_parents(path: &Path) -> Result<()> {
    path.parent()
        .map_or(Ok(()), |parent| fs::create_dir_all(parent).at(parent))
}

pub fn write(path: &Path, data: &[u8], append: bool, mode: Option<u32>) -> Result<()> {
    if mode.is_some_and(|mode| mode > 0o7777) {
        return Err(Code::BadRequest.because("mode must be between 0 and 4095 (octal 7777)"));
    }
    create_parents(path)?;
    let mut options = OpenOptions::new();
    options.write(true).create(true);
    options.append(append).truncate(!append);
    let mut file = open_regular(options.mode(mode.unwrap_or(0o666)), path)?;
    if let Some(mode) = mode {
        // Before the data, which may be a key, and whatever the umask or the old mode.
        file.set_permissions(Permissions::from_mode(mode))
            .at(path)?;
    }
    file.write_all(data).at(path)
}

/// Opens a regular file as a process sees it, which may be in a container or a sandbox. No link is
/// followed, since the process could have made one to a file that only we may read.
pub fn open_as_seen_by(pid: sys::Pid, path: &Path) -> io::Result<File> {
    let mut file = File::open(format!("/proc/{pid}/root"))?;
    let mut names = path.iter().filter(|name| *name != "/").peekable();
    while let Some(name) = names.next() {
        let access = match names.peek() {
            Some(_) => OFlags::PATH | OFlags::DIRECTORY,
            None => OFlags::RDONLY | OFlags::NONBLOCK,
        };
        let flags = access | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        file = rustix::fs::openat(&file, name, flags, Mode::empty())?.into();
    }
    if !file.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok(file)
}

/// Opens an empty file for a process to append its output to.
pub fn create_output(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options.append(true);
    if path == Path::new("/dev/null") {
        return options.open(path).at(path);
    }
    create_parents(path)?;
    let file = open_regular(options.create(true), path)?;
    if file.metadata().at(path)?.len() > 0 {
        file.set_len(0).at(path)?;
    }
    Ok(file)
}

/// Up to `limit` bytes of what lies past `offset`, its last if `tail`, and the file's size.
pub fn read(path: &Path, limit: u64, offset: u64, tail: bool) -> Result<(Vec<u8>, u64)> {
    let mut file = open_regular(OpenOptions::new().read(true), path)?;
    let size = file.metadata().at(path)?.len();
    let start = if tail {
        offset.max(size.saturating_sub(limit))
    } else {
        offset
    };
    file.seek(SeekFrom::Start(start)).at(path)?;
    // Files in /proc claim to be empty. Others are read only as far as the size that we report.
    let available = if size == 0 {
        u64::MAX
    } else {
        size.saturating_sub(start)
    };
    let mut data = Vec::new();
    let wanted = limit.min(available).min(MAX_READ_BYTES + 1);
    file.take(wanted).read_to_end(&mut data).at(path)?;
    let length = data.len() as u64;
    if length > MAX_READ_BYTES {
        return Err(Code::TooLarge.because(format!(
            "{}: one read returns at most {MAX_READ_BYTES} bytes; read it in parts, with `offset`",
            path.display()
        )));
    }
    let size = if size == 0 && length > 0 {
        start + length
    } else {
        size
    };
    Ok((data, size))
}

#[derive(Serialize)]
pub struct Entry {
    pub name: String,
    modified_unix_ns: u64,
}

pub fn list(path: &Path) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let listing = if_present(fs::read_dir(path)).at(path)?;
    for entry in listing.into_iter().flatten() {
        let entry = entry.at(path)?;
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        let Some(modified) = if_present(modified).at(&entry.path())? else {
            continue;
        };
        if entries.len() == MAX_ENTRIES {
            let message = format!("{}: more than {MAX_ENTRIES} entries", path.display());
            return Err(Code::TooLarge.because(message));
        }
        let since_epoch = modified.duration_since(UNIX_EPOCH).unwrap_or_default();
        entries.push(Entry {
            name: entry.file_name().to_string_lossy().into_owned(),
            modified_unix_ns: since_epoch.as_nanos() as u64,
        });
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

/// Removes a file or a whole directory. Symbolic links are removed, never followed.
pub fn remove(path: &Path) -> Result<()> {
    // A trailing slash would make the kernel follow a link.
    let path = path.components().as_path();
    let removed = match if_present(fs::symlink_metadata(path)).at(path)? {
        None => Ok(()),
        Some(metadata) if !metadata.is_dir() => fs::remove_file(path),
        Some(_) => fs::remove_dir_all(path).or_else(|_| {
            // Go and Bazel leave read-only directories.
            make_directories_writable(path)?;
            fs::remove_dir_all(path)
        }),
    };
    if_present(removed).map(drop).at(path)
}

/// Landlock does not cover modes. It does cover opening the parent, so a confined thread that a
/// link has led astray stops there.
fn make_writable(dir: &Path) -> io::Result<()> {
    let (parent, name) = (dir.parent().zip(dir.file_name())).ok_or(io::ErrorKind::InvalidInput)?;
    let parent = File::options()
        .read(true)
        .custom_flags(libc::O_DIRECTORY)
        .open(parent)?;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let opened = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    let path = format!("/proc/self/fd/{}", opened.as_raw_fd());
    fs::set_permissions(path, Permissions::from_mode(0o700))
}

fn make_directories_writable(root: &Path) -> io::Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(dir) = pending.pop() {
        // Another user's directory may be open to us anyway; if not, the next step says so.
        let _ = make_writable(&dir);
        for entry in fs::read_dir(&dir)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_not_opened_for_a_process_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::write(root.join("file"), "").unwrap();
        std::os::unix::fs::symlink("file", root.join("link")).unwrap();
        std::os::unix::fs::symlink(".", root.join("here")).unwrap();
        let opens = |name| open_as_seen_by(std::process::id() as _, &root.join(name)).is_ok();
        assert_eq!(
            ["file", "link", "here/file"].map(opens),
            [true, false, false]
        );
    }
}
