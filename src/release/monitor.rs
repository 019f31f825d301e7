//! Follows a rollout while helm waits for it, and puts the cause before helm's error if it fails.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Destination, Revision, Writer};
use crate::cluster::Target;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::helm::Status;
use crate::object::{self, Document, ObjectId};
use crate::process::{self, Handle};
use crate::rollout::logs::Logs;
use crate::rollout::{self, Look, Rollout, State, View};
use crate::{log, runtime};

/// A helm that ends sooner is not waiting, and costs no request.
const DELAY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(250);

/// One run of helm that makes a revision.
#[derive(Clone, Copy)]
pub(super) struct Operation<'a> {
    /// The new revision has this number, or a higher one.
    pub coming: u32,
    pub is_rollback: bool,
    /// What it is expected to hold, until its record says.
    pub documents: &'a [Document],
    pub handle: &'a Handle,
}

struct Monitor<'a> {
    writer: Writer<'a>,
    operation: Operation<'a>,
    rollout: Rollout,
    revision: Option<u32>,
    logs: Logs,
    line: String,
    /// What helm was last seen waiting for.
    evidence: Vec<State>,
    /// When the objects could last have been put right: by the revision itself, or by one of its hooks.
    since: Timestamp,
    hopeless_since: Option<Instant>,
    has_stopped: bool,
}

pub(super) fn follow(writer: Writer, operation: Operation, helm: impl FnOnce() -> Result<()>) -> Result<()> {
    let Destination { release, helm: program, cluster, namespace } = writer.destination;
    let waits = program.settings(release).waits();
    let runs_pods =
        |one: &Document| one.is_hook() && !one.is_test() && ObjectId::of(&one.object, "").runs_once();
    let may_wait =
        waits.objects || operation.documents.is_empty() || operation.documents.iter().any(runs_pods);
    let Some(cluster) = cluster.clone().filter(|_| may_wait) else { return helm() };
    let started = Timestamp::from_second(cluster.now().as_second()).unwrap_or_default();
    let (namespace, documents) = (namespace.clone(), operation.documents.to_vec());
    let mut monitor = Monitor {
        writer,
        operation,
        rollout: Rollout { cluster, namespace, documents, started, waits, is_pending: true },
        revision: None,
        logs: Logs::default(),
        line: String::new(),
        evidence: vec![],
        since: started,
        hopeless_since: None,
        has_stopped: false,
    };
    let result = std::thread::scope(|scope| {
        let ((_running, ended), monitor) = (mpsc::channel::<()>(), &mut monitor);
        let thread = std::thread::Builder::new().stack_size(runtime::STACK_BYTES);
        // Without the thread, a failure is still explained at the end.
        let _ = thread.spawn_scoped(scope, move || {
            monitor.watch(|| ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout))
        });
        helm()
    });
    result.map_err(|error| monitor.explain(error))
}

impl Monitor<'_> {
    fn fails_fast(&self) -> bool {
        self.writer.destination.helm.flags().fail_fast && !self.operation.is_rollback
    }

    fn watch(&mut self, is_running: impl Fn() -> bool) {
        let (view, mut ticks) = (View::watched(), 0);
        while is_running() && process::interrupted().is_none() {
            if self.operation.handle.running_for().is_none_or(|time| time < DELAY) {
                continue;
            }
            // Until helm has made its record, each tick costs a request.
            ticks += 1;
            if self.revision.is_none() && ticks % 4 != 1 {
                continue;
            }
            match self.tick(&view) {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) if error.is(ErrorKind::Forbidden) => {
                    if self.fails_fast() {
                        let name = &self.writer.reporter.name;
                        log::warn(
                            &Diagnostic::new(format!(
                                "{name}: --fail-fast cannot follow the rollout, so helm waits for its timeout"
                            ))
                            .help("allow `list` and `watch` on pods, events and workloads"),
                        );
                    }
                    return;
                }
                Err(error) => log::debug(|| error.to_string()),
            }
        }
    }

    /// Says whether to go on.
    fn tick(&mut self, view: &View) -> Result<bool> {
        if self.revision.is_none() {
            match self.writer.destination.latest()?.filter(|latest| self.is_own(latest)) {
                Some(pending) => self.adopt(&pending)?,
                None => return Ok(true),
            }
        }
        let look = self.look(view)?;
        let (mut awaited, in_hook) =
            (look.awaited(), look.states.iter().any(|one| one.is_hook && !one.is_ready));
        if in_hook {
            self.since = self.rollout.cluster.now();
        }
        let patience = rollout::patience(&look, if in_hook { self.rollout.started } else { self.since });
        self.hopeless_since = patience.map(|_| self.hopeless_since.unwrap_or_else(Instant::now));
        let is_hopeless =
            self.hopeless_since.zip(patience).is_some_and(|(since, patience)| since.elapsed() >= patience);
        if awaited.is_empty() {
            return Ok(true);
        }
        self.complete(&mut awaited);
        let (line, stops) = (rollout::waiting_for(&awaited), is_hopeless && self.fails_fast());
        if line == self.line && rollout::explain(&awaited) == rollout::explain(&self.evidence) && !stops {
            return Ok(true);
        }
        // Helm records a failure before it takes anything back, so what was seen before this answer is evidence.
        let latest = self.writer.destination.latest()?;
        if !latest.as_ref().is_some_and(|latest| self.is_own(latest)) {
            if latest.is_some_and(|latest| latest.status.is_pending()) {
                self.writer.reporter.enter("rollback");
            }
            return Ok(false);
        }
        self.evidence = awaited;
        if line != self.line {
            self.writer.reporter.enter(&line);
            self.line = line;
        }
        if stops {
            self.stop();
        }
        Ok(!stops)
    }

    fn is_own(&self, latest: &Revision) -> bool {
        let is_at_work = match latest.status {
            Status::PendingInstall | Status::PendingUpgrade => !self.operation.is_rollback,
            status => status == Status::PendingRollback && self.operation.is_rollback,
        };
        is_at_work && latest.number >= self.operation.coming
    }

    fn adopt(&mut self, revision: &Revision) -> Result<()> {
        self.rollout.documents = revision.record()?.documents().to_vec();
        self.rollout.started = revision.created().unwrap_or(self.rollout.started);
        (self.revision, self.since) = (Some(revision.number), self.rollout.started);
        Ok(())
    }

    fn look(&self, view: &View) -> Result<Look> {
        let look = self.rollout.look(view)?;
        if look.is_blind {
            Err(Diagnostic::new("cannot read pods").with_kind(ErrorKind::Forbidden))
        } else {
            Ok(look)
        }
    }

    /// Adds the logs, and the causes whose pods are gone: a Job that gives up deletes those that it restarts.
    fn complete(&self, states: &mut [State]) {
        self.logs.add_to(states, &self.rollout.cluster);
        for state in states.iter_mut().filter(|state| state.id.runs_once()) {
            let earlier = self
                .evidence
                .iter()
                .filter(|earlier| earlier.id == state.id)
                .flat_map(|earlier| &earlier.causes);
            if state.causes.iter().all(|cause| cause.pods.is_empty()) {
                state.causes.splice(..0, earlier.filter(|cause| cause.log_is_previous.is_some()).cloned());
            }
        }
    }

    /// Asked to end, an atomic helm would roll back while its wait goes on, and could then run the post-upgrade hooks.
    fn stop(&mut self) {
        let Destination { helm, release, .. } = self.writer.destination;
        self.has_stopped = true;
        self.operation.handle.signal(if helm.settings(release).is_atomic() {
            libc::SIGKILL
        } else {
            libc::SIGTERM
        });
    }

    fn explain(mut self, error: Diagnostic) -> Diagnostic {
        if self.has_stopped {
            self.delete_hooks().unwrap_or_else(|error| log::warn(&error));
            let text = format!("{}\n--fail-fast has ended the wait", rollout::explain(&self.evidence));
            return Diagnostic::new(text).with_kind(ErrorKind::Abandoned);
        }
        if !error.is(ErrorKind::NotReady) || process::interrupted().is_some() {
            return error;
        }
        let now =
            self.look_at_the_end().inspect_err(|error| log::debug(|| error.to_string())).unwrap_or_default();
        let has_cause = |states: &[State]| states.iter().any(|state| !state.causes.is_empty());
        let states = if now.is_empty() || (!has_cause(&now) && has_cause(&self.evidence)) {
            &self.evidence
        } else {
            &now
        };
        if states.is_empty() { error } else { error.after(&rollout::explain(states)) }
    }

    fn look_at_the_end(&mut self) -> Result<Vec<State>> {
        let latest = self.writer.destination.latest()?;
        let is_left = |latest: &&Revision| {
            latest.status != Status::Deployed
                && latest.number == self.revision.unwrap_or(self.operation.coming)
        };
        let failed = latest.as_ref().filter(is_left);
        failed.map(|failed| self.adopt(failed)).transpose()?;
        // Helm may have deleted the hook that failed, and then never came to the objects.
        let has_objects = failed.is_some() && self.evidence.iter().all(|state| !state.is_hook);
        let mut states = self.look(&View::listed())?.awaited();
        states.retain(|state| state.is_hook || has_objects);
        self.logs = Logs::default();
        self.complete(&mut states);
        Ok(states)
    }

    /// As helm does when a hook times out. Otherwise the next try could find the hook's name taken.
    fn delete_hooks(&self) -> Result<()> {
        let Rollout { cluster, namespace, documents, .. } = &self.rollout;
        let Some(failed) = self.evidence.iter().find(|state| state.is_hook) else { return Ok(()) };
        for hook in documents.iter().filter(|one| one.is_hook()).map(|one| &*one.object) {
            let (id, target) = (ObjectId::of(hook, namespace), Target::of(hook, namespace));
            let policy = if id == failed.id { "hook-failed" } else { "hook-succeeded" };
            if object::annotation(hook, "helm.sh/hook-delete-policy")
                .is_some_and(|given| given.contains(policy))
                && !id.is_crd()
                && !target.name.is_empty()
                && let Some(live) = cluster.find(&target)?.filter(|live| self.rollout.has_made(live))
            {
                cluster.delete_exactly(&target, object::text(&live, "/metadata/uid"))?;
            }
        }
        Ok(())
    }
}
