//! Files on disk.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::base::error::{Error, ErrorKind, Result, ensure, error};
use crate::base::{host, memory};

/// Replaces a file's contents, wholly or not at all.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |file| file.write_all(bytes))
}

/// The same, for contents that are made as they are written.
pub(super) fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    replace(path, fill).map_err(|cause| error!(Io, "cannot save {}: {cause}", path.display()))
}

pub(super) struct Opened {
    pub file: fs::File,
    len: u64,
}

/// Refuses a file of more than `limit` bytes.
pub(super) fn open(path: &Path, limit: u64) -> Result<Opened> {
    let len = regular_file(path).map_err(|cause| unreadable(path, cause))?.len();
    ensure!(len <= limit, Format, "{}: {len} bytes exceed such a file's limit of {limit}", path.display());
    Ok(Opened { file: fs::File::open(path).map_err(|cause| unreadable(path, cause))?, len })
}

/// The contents of a file of at most `limit` bytes.
pub(super) fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let (Opened { mut file, len }, mut bytes) = (open(path, limit)?, Vec::new());
    memory::grow(&mut bytes, len as usize, "the file's contents")
        .map_err(|error| error.within(path.display()))?;
    file.read_to_end(&mut bytes).map_err(|cause| unreadable(path, cause))?;
    Ok(bytes)
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    let kind = if cause.kind() == io::ErrorKind::OutOfMemory { ErrorKind::Memory } else { ErrorKind::Io };
    Error::new(kind, format!("cannot load {}: {cause}", path.display()))
}

/// Refuses folders, and devices and pipes, which could be read for ever or be replaced by a file.
fn regular_file(path: &Path) -> io::Result<fs::Metadata> {
    let metadata = fs::metadata(path)?;
    if metadata.is_file() { Ok(metadata) } else { Err(io::Error::other("it is not a regular file")) }
}

/// Writes beside the target and renames. An existing target keeps its permissions and the links to it.
fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let (target, permissions) = match regular_file(path) {
        Ok(existing) => (fs::canonicalize(path)?, Some(existing.permissions())),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => (std::path::absolute(path)?, None),
        Err(cause) => return Err(cause),
    };
    host::stay_loaded();
    // `File::create_new` honours the umask, where a temporary file would be private.
    let mut file = tempfile::Builder::new()
        .make_in(target.parent().unwrap_or(&target), |name| fs::File::create_new(name))?;
    if let Some(permissions) = permissions {
        file.as_file().set_permissions(permissions)?;
    }
    fill(&mut file)?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}
