//! A chart as helm loads it: in memory, with its subcharts' archives opened.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};

use super::Chart;
use super::files::{self, Files, Listing, MAX_NESTING};
use crate::diagnostic::{Diagnostic, Result};

const MAX_FILE_BYTES: usize = 5 << 20;

/// Files by their paths, in the order in which helm reads them.
#[derive(Clone, Default)]
pub struct Tree {
    pub files: Vec<(String, Arc<[u8]>)>,
    pub subcharts: Vec<Tree>,
}

pub struct Package {
    pub tree: Tree,
    /// Why helm would not load it.
    pub refusal: Option<Diagnostic>,
    digest: OnceLock<String>,
    on_disk: OnceLock<Result<Chart>>,
    /// Of a chart that rrun has made, until helm needs it.
    unwritten: Files,
}

impl Package {
    pub fn read(chart: &Chart) -> Result<Self> {
        let mut package = Self::new(files::list(&chart.path)?, Files::default())?;
        if let Ok(rules) = std::fs::read_to_string(chart.path.join(".helmignore")) {
            package.refusal = package.refusal.or(super::ignore::check(&rules).err());
        }
        package.on_disk = Ok(chart.clone()).into();
        Ok(package)
    }

    pub(super) fn of_files(files: Files) -> Result<Self> {
        let mut listing = Vec::from_iter(files.0.clone());
        listing.sort_by(|(one, _), (other, _)| Path::new(one).cmp(Path::new(other)));
        Self::new(listing, files)
    }

    /// `like`, with these in place of its own templates, values and files.
    pub fn with_files(like: &Self, files: Listing) -> Self {
        let kept =
            like.tree.files.iter().filter(|(name, _)| ["Chart.yaml", "requirements.yaml"].contains(&&**name));
        let files = files.into_iter().map(|(name, content)| (name, content.into()));
        let tree =
            Tree { files: files.chain(kept.cloned()).collect(), subcharts: like.tree.subcharts.clone() };
        Self {
            tree,
            refusal: None,
            digest: OnceLock::new(),
            on_disk: OnceLock::new(),
            unwritten: Files::default(),
        }
    }

    fn new(listing: Listing, unwritten: Files) -> Result<Self> {
        let mut refusal = None;
        let tree = Tree::of(listing, 0, &mut refusal)?;
        Ok(Self { tree, refusal, digest: OnceLock::new(), on_disk: OnceLock::new(), unwritten })
    }

    /// Of its files' names and contents.
    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| {
            let mut digest = Sha256::new();
            self.tree.add_to(&mut digest);
            hex::encode(digest.finalize())
        })
    }

    /// For helm.
    pub fn on_disk(&self) -> Result<&Chart> {
        self.on_disk.get_or_init(|| Chart::temporary(&self.unwritten)).as_ref().map_err(Clone::clone)
    }
}

impl Tree {
    fn of(listing: Listing, depth: usize, refusal: &mut Option<Diagnostic>) -> Result<Self> {
        if depth > MAX_NESTING {
            return Err(Diagnostic::new(format!("subcharts nest more than {MAX_NESTING} levels deep")));
        }
        let (mut tree, mut inner) = (Self::default(), std::collections::BTreeMap::<String, Listing>::new());
        for (name, content) in listing {
            if content.len() > MAX_FILE_BYTES {
                *refusal = Some(Diagnostic::new(format!("{name} is larger than the 5 MiB that helm loads")));
            }
            match name.strip_prefix("charts/").filter(|_| !name.ends_with(".prov")) {
                None => {
                    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content).into();
                    tree.files.push((name, content));
                }
                Some(inside) if inside.starts_with(['_', '.']) => {}
                Some(inside) => match inside.split_once('/') {
                    Some((folder, rest)) => {
                        inner.entry(folder.into()).or_default().push((rest.into(), content))
                    }
                    None if inside.ends_with(".tgz") => {
                        let listing = files::list_archive(content.as_slice(), None)
                            .map_err(|error| Diagnostic::io("unpack", name.as_ref(), &error))?;
                        inner.insert(inside.into(), listing);
                    }
                    None => *refusal = Some(Diagnostic::new(format!("{name} is not a chart"))),
                },
            }
        }
        tree.subcharts =
            inner.into_values().map(|one| Self::of(one, depth + 1, refusal)).collect::<Result<_>>()?;
        Ok(tree)
    }

    pub fn file(&self, name: &str) -> Option<&Arc<[u8]>> {
        self.files.iter().rfind(|(own, _)| own == name).map(|(_, content)| content)
    }

    /// Its own and its subcharts', each by its path in its own chart.
    pub fn all_files(&self) -> Vec<&(String, Arc<[u8]>)> {
        self.files.iter().chain(self.subcharts.iter().flat_map(Self::all_files)).collect()
    }

    pub fn has_crds_folder(&self) -> bool {
        self.files.iter().any(|(name, _)| name.starts_with("crds/"))
            || self.subcharts.iter().any(Self::has_crds_folder)
    }

    fn add_to(&self, digest: &mut Sha256) {
        // A lock file holds the time at which it was made, and no template can read it.
        let mut files: Vec<_> = self.files.iter().filter(|(name, _)| name != "Chart.lock").collect();
        files.sort_by_key(|(name, _)| name);
        digest.update(format!("{} {}\0", files.len(), self.subcharts.len()));
        for (name, content) in files {
            digest.update(format!("{name}\0{}\0", content.len()));
            digest.update(content);
        }
        self.subcharts.iter().for_each(|subchart| subchart.add_to(digest));
    }
}
