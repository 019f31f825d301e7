//! Answers what a chart asks about its cluster, and notes each question.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use super::capabilities::Capabilities;
use super::chart::CrdFile;
use super::{Request, values};
use crate::cluster::Query;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::object::crd;
use crate::render::uses::Uses;
use crate::template::chart::{Dict, Element, Object, Surroundings};

pub struct Recorder<'a> {
    request: &'a Request<'a>,
    capabilities: &'a Capabilities,
    crds: &'a [(String, Arc<CrdFile>)],
    coming: OnceCell<Vec<String>>,
    uses: RefCell<Uses>,
}

impl<'a> Recorder<'a> {
    pub fn new(
        request: &'a Request,
        capabilities: &'a Capabilities,
        crds: &'a [(String, Arc<CrdFile>)],
    ) -> Self {
        Self { request, capabilities, crds, coming: OnceCell::new(), uses: RefCell::default() }
    }

    pub fn finish(self, has_read_all_versions: bool) -> Result<Uses> {
        let mut uses = self.uses.take();
        if let Some(cluster) = self.request.cluster.filter(|_| has_read_all_versions) {
            uses.all_api_versions = Some(cluster.api_versions()?.digest());
        }
        uses.has_asked |= has_read_all_versions;
        Ok(uses)
    }

    /// An install applies the chart's `crds/` before it renders, so the chart finds them served.
    fn is_coming(&self, name: &str) -> bool {
        let coming = || {
            let documents = self.crds.iter().flat_map(|(_, file)| file.documents());
            let kinds =
                documents.filter(|one| crd::is_crd(&one.object)).flat_map(|one| crd::kinds(&one.object));
            kinds.flat_map(|kind| [kind.to_string(), kind.api_version]).collect()
        };
        self.request.cluster.is_some_and(|cluster| cluster.installs_crds)
            && self.request.moment.is_install
            && self.coming.get_or_init(coming).iter().any(|one| one == name)
    }
}

impl Surroundings for Recorder<'_> {
    fn has_api_version(&self, name: &str) -> Result<bool> {
        let is_served = self.capabilities.api_versions.iter().any(|one| one.as_str() == Some(name));
        let mut uses = self.uses.borrow_mut();
        uses.has_asked = true;
        uses.api_versions.insert(name.into(), is_served);
        Ok(is_served || self.is_coming(name))
    }

    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Object> {
        self.uses.borrow_mut().has_asked = true;
        let nothing = || Ok(Dict::new(Element::Any).into());
        let Some(cluster) = self.request.cluster else { return nothing() };
        let query = Query::new(api_version, kind, namespace, name);
        let found = match cluster.lookup(&query) {
            Err(error) if error.is(ErrorKind::MissingKind) && self.is_coming(api_version) => {
                return self.has_api_version(api_version).and_then(|_| nothing());
            }
            found => found?,
        };
        self.uses.borrow_mut().note_lookup(query, found.version);
        found.value.as_ref().map_or_else(nothing, |value| Ok(values::to_object(value)))
    }

    fn host_by_name(&self, _: &str) -> Result<String> {
        match self.request.flags.enable_dns {
            true => Err(Diagnostic::new("the native renderer does not look up host names")),
            false => Ok(String::new()),
        }
    }
}
