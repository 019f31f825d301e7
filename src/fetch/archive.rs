//! Unpacks archives without letting them write outside their folder.

use std::fs;
use std::io::{self, Cursor, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};

use crate::diagnostic::{Diagnostic, Result};

const MAX_UNPACKED_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Tar,
    TarGz,
    Zip,
}

impl Format {
    pub fn of(name: &str) -> Option<Self> {
        let endings =
            [(".tar", Self::Tar), (".tar.gz", Self::TarGz), (".tgz", Self::TarGz), (".zip", Self::Zip)];
        endings.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, format)| format)
    }
}

/// `name` is what errors call the archive.
pub fn unpack(name: &str, format: Format, bytes: &[u8], folder: &Path) -> Result<()> {
    let mut target = Target { folder, room: MAX_UNPACKED_BYTES };
    match format {
        Format::Tar => target.untar(bytes),
        Format::TarGz => target.untar(flate2::read::MultiGzDecoder::new(bytes)),
        Format::Zip => target.unzip(bytes),
    }
    .map_err(|error| Diagnostic::new(format!("cannot unpack {name}: {error}")))
}

struct Target<'a> {
    folder: &'a Path,
    room: u64,
}

impl Target<'_> {
    fn untar(&mut self, reader: impl Read) -> io::Result<()> {
        for entry in tar::Archive::new(reader).entries()? {
            let entry = entry?;
            let (kind, path) = (entry.header().entry_type(), entry.path()?.into_owned());
            if kind.is_file() {
                self.write(&path, entry.header().mode().unwrap_or(0), entry)?;
            } else if !kind.is_dir() && !kind.is_pax_global_extensions() {
                return Err(not_a_file(&path));
            }
        }
        Ok(())
    }

    fn unzip(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            if entry.is_symlink() {
                return Err(not_a_file(Path::new(&name)));
            } else if !entry.is_dir() {
                self.write(Path::new(&name), entry.unix_mode().unwrap_or(0), entry)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, name: &Path, mode: u32, content: impl Read) -> io::Result<()> {
        if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(io::Error::other(format!("`{}` leads out of the archive", name.display())));
        }
        let path = self.folder.join(name);
        fs::create_dir_all(crate::paths::parent(&path))?;
        let mut file = fs::File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o644 | mode & 0o111)
            .open(path)?;
        self.room -= io::copy(&mut content.take(self.room), &mut file)?;
        if self.room == 0 {
            return Err(io::Error::other(format!("it holds more than {} GiB", MAX_UNPACKED_BYTES >> 30)));
        }
        Ok(())
    }
}

fn not_a_file(path: &Path) -> io::Error {
    io::Error::other(format!("`{}` is a link or a device, and only files are unpacked", path.display()))
}
