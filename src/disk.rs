//! Reading and writing files, with errors that name the path.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use crate::diagnostic::{Diagnostic, Result};
use crate::paths;

const PRIVATE: u32 = 0o600;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| Diagnostic::io("read", path, &error))
}

/// Makes the folders that lead to `path` too.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let written = fs::create_dir_all(paths::parent(path)).and_then(|()| fs::write(path, content));
    written.map_err(|error| Diagnostic::io("write", path, &error))
}

/// For what may hold secrets: only the owner can read it, also if the file was there before.
pub fn write_private(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        fs::create_dir_all(paths::parent(path))?;
        let mut file =
            fs::File::options().write(true).create(true).truncate(true).mode(PRIVATE).open(path)?;
        // A path such as /dev/stdout is not rrun's to change.
        if file.metadata()?.is_file() {
            file.set_permissions(Permissions::from_mode(PRIVATE))?;
        }
        file.write_all(content.as_ref())
    };
    write().map_err(|error| Diagnostic::io("write", path, &error))
}

/// The `outcome` of removing `path`, for which it is no error to be gone already.
pub fn removed(path: &Path, outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Diagnostic::io("remove", path, &error)),
        _ => Ok(()),
    }
}

/// A reader sees all of the old content or all of the new. The umask applies to `mode`.
pub fn write_atomically(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    let write = || {
        let permissions = Permissions::from_mode(mode);
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(paths::parent(path))?;
        file.write_all(content)?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| Diagnostic::io("write", path, &error))
}
