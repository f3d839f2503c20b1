//! Noticing that the path no longer names the file that is open.
//!
//! An open file lives on when it is removed, moved or replaced, and SQLite goes on writing to it.
//! Nobody would ever find those logins.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use crate::sync::lock;

/// A file's device and inode.
type FileId = (u64, u64);

/// Which files the path and its write-ahead log name; `None` for one that is not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Identity {
    pub file: Option<FileId>,
    pub log: Option<FileId>,
}

/// The paths of a database's files.
pub(super) struct Paths {
    /// As the user gave it. It may be a symbolic link.
    pub file: PathBuf,
    pub log: PathBuf,
    pub log_index: PathBuf,
}

impl Paths {
    /// SQLite keeps the other two beside the file that a link leads to.
    pub fn of(file: &Path) -> Self {
        let real = file.canonicalize().unwrap_or_else(|_| file.into());
        let beside = |suffix| {
            let mut path = real.clone().into_os_string();
            path.push(suffix);
            PathBuf::from(path)
        };
        Self { file: file.into(), log: beside("-wal"), log_index: beside("-shm") }
    }

    pub fn identity(&self) -> Identity {
        Identity { file: id_of(&self.file), log: id_of(&self.log) }
    }

    /// Removes the log and its index, which belong to a file that has gone from here. SQLite would
    /// apply them to whichever file comes next.
    pub fn remove_log(&self) {
        for path in [&self.log_index, &self.log] {
            let _ = fs::remove_file(path);
        }
    }
}

/// Lends a handle on a database's file. Closing any handle on a file drops every lock that this process
/// has on it, SQLite's too, so the handle stays open for as long as the file has a name.
pub(super) fn with_handle<T>(
    path: &Path,
    work: impl FnOnce(&fs::File) -> io::Result<T>,
) -> io::Result<T> {
    static HANDLES: Mutex<Vec<fs::File>> = Mutex::new(Vec::new());
    let mut handles = lock(&HANDLES);
    let id = |handle: &fs::File| handle.metadata().ok().and_then(|it| id_if_named(&it));
    handles.retain(|handle| id(handle).is_some());
    if let Some(handle) = handles.iter().find(|handle| id(handle) == id_of(path)) {
        return work(handle);
    }
    handles.push(fs::File::options().read(true).write(true).open(path)?);
    work(&handles[handles.len() - 1])
}

fn id_of(path: &Path) -> Option<FileId> {
    id_if_named(&path.metadata().ok()?)
}

#[cfg(unix)]
fn id_if_named(metadata: &fs::Metadata) -> Option<FileId> {
    use std::os::unix::fs::MetadataExt;

    (metadata.nlink() > 0).then(|| (metadata.dev(), metadata.ino()))
}

/// Windows does not let an open file be moved or replaced.
#[cfg(not(unix))]
fn id_if_named(_: &fs::Metadata) -> Option<FileId> {
    Some((0, 0))
}
