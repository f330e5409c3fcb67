//! Model files on disk.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::base::error::{Error, ErrorKind, Result, ensure, error};
use crate::base::limits::MAX_FILE_BYTES;
use crate::base::{host, memory};
use crate::model::Model;

impl Model {
    /// Writes the model file. Whatever happens, `path` holds either its earlier contents or all the new.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write(path.as_ref(), &self.to_bytes()?)
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_bytes(&read(path, MAX_FILE_BYTES)?).map_err(|error| error.within(path.display()))
    }
}

/// Replaces a file's contents, wholly or not at all.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes).map_err(|cause| error!(Io, "cannot save {}: {cause}", path.display()))
}

/// The contents of a file of at most `limit` bytes.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let name = path.display();
    let failed = |cause: io::Error| {
        let is_memory = cause.kind() == io::ErrorKind::OutOfMemory;
        Error::new(
            if is_memory { ErrorKind::Memory } else { ErrorKind::Io },
            format!("cannot load {name}: {cause}"),
        )
    };
    let len = regular_file(path).map_err(failed)?.len();
    ensure!(len <= limit, Format, "{name}: {len} bytes exceed a model file's limit of {limit}");
    let mut bytes = Vec::new();
    memory::grow(&mut bytes, len as usize, "the file's contents").map_err(|error| error.within(&name))?;
    fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)).map_err(failed)?;
    Ok(bytes)
}

/// Refuses folders, and devices and pipes, which could be read for ever or be replaced by a file.
fn regular_file(path: &Path) -> io::Result<fs::Metadata> {
    let metadata = fs::metadata(path)?;
    if metadata.is_file() { Ok(metadata) } else { Err(io::Error::other("it is not a regular file")) }
}

/// Writes beside the target and renames. An existing target keeps its permissions and the links to it.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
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
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}
