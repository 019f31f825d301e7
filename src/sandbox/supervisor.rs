//! `rrun sandbox serve`: the process that owns a sandbox's control planes.
//!
//! It prints one reply once the kubeconfig exists. Each line of stdin is then a JSON list of contexts, and is
//! answered once they are all ready.

use std::io::Write;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::folder::{self, Folder};
use super::plane::{self, Plane, Programs};
use super::{DEFAULT_CONTEXT, POLL, lines_of};
use crate::diagnostic::{Diagnostic, Result};
use crate::{process, runtime};

pub type Reply = Result<(), String>;

const IDLE_POLL: Duration = Duration::from_millis(200);

struct Supervisor<'a> {
    folder: &'a Folder,
    programs: Programs,
    planes: Vec<Plane>,
    written_kubeconfig: String,
}

pub fn serve(folder: Folder) -> Result<()> {
    stop_on_signals();
    let _alive = folder.create().inspect_err(|error| reply(Err(error)))?;
    match Supervisor::start(&folder) {
        Ok(mut supervisor) => {
            reply(Ok(()));
            supervisor.answer(&lines_of(std::io::stdin()));
            // After a failure the folder stays, for its logs and to tell the next `up` or `down`.
            supervisor.stay_while_kept()?;
        }
        Err(error) => {
            reply(Err(&error));
            return folder.remove().and(Err(error));
        }
    }
    folder.remove()
}

impl<'a> Supervisor<'a> {
    fn start(folder: &'a Folder) -> Result<Self> {
        let programs = Programs::find()?;
        let mut supervisor = Self { folder, programs, planes: vec![], written_kubeconfig: String::new() };
        supervisor.add(&[DEFAULT_CONTEXT.into()])?;
        supervisor.write_kubeconfig()?;
        Ok(supervisor)
    }

    /// Boots and answers in turn, so that a closed stdin is noticed in the middle of a boot too.
    fn answer(&mut self, requests: &Receiver<String>) {
        let mut unanswered = 0;
        let mut failure = None;
        while process::interrupted().is_none() {
            let ready = failure.is_none()
                && self.advance().unwrap_or_else(|error| {
                    failure = Some(error);
                    false
                });
            let settled = ready || failure.is_some();
            if settled {
                (0..std::mem::take(&mut unanswered))
                    .for_each(|_| reply(failure.as_ref().map_or(Ok(()), Err)));
            }
            match requests.recv_timeout(if settled { IDLE_POLL } else { POLL }) {
                Ok(request) => {
                    unanswered += 1;
                    let contexts = serde_json::from_str::<Vec<String>>(&request)
                        .map_err(|error| Diagnostic::new(format!("expected a list of contexts: {error}")));
                    failure = failure.or_else(|| contexts.and_then(|contexts| self.add(&contexts)).err());
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn stay_while_kept(&mut self) -> Result<()> {
        while self.folder.kept_contexts().is_some() && process::interrupted().is_none() {
            self.advance()?;
            let _ = crate::wait::pause(IDLE_POLL);
        }
        Ok(())
    }

    fn add(&mut self, contexts: &[String]) -> Result<()> {
        for context in contexts.iter().filter(|context| !context.is_empty()) {
            if self.planes.iter().all(|plane| plane.context() != context) {
                // A context's name is any text, so it is no part of a path.
                let dir = self.folder.path().join(self.planes.len().to_string());
                self.planes.push(Plane::start(context, dir, &self.programs)?);
            }
        }
        Ok(())
    }

    /// Takes each control plane a step further, and says whether all are ready.
    fn advance(&mut self) -> Result<bool> {
        let mut ready = true;
        for plane in &mut self.planes {
            ready &= plane.advance(&self.programs)?;
        }
        self.write_kubeconfig()?;
        Ok(ready)
    }

    /// Writes only for a new control plane or port, so that `kubectl config` changes last otherwise.
    fn write_kubeconfig(&mut self) -> Result<()> {
        let text = plane::kubeconfig(&self.planes);
        if text != self.written_kubeconfig {
            folder::write(&self.folder.kubeconfig(), &text)?;
            self.written_kubeconfig = text;
        }
        Ok(())
    }
}

fn reply(outcome: Result<(), &Diagnostic>) {
    let reply: Reply = outcome.map_err(|error| error.message().to_owned());
    // Whoever asked may be dead by now, and there is still cleaning up to do.
    let _ = writeln!(std::io::stdout(), "{}", json!(reply));
}

fn stop_on_signals() {
    let _inside = runtime::get().enter();
    for number in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        if let Ok(mut arrivals) = signal(SignalKind::from_raw(number)) {
            tokio::spawn(async move {
                arrivals.recv().await;
                process::interrupt(number);
            });
        }
    }
}
