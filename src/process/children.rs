//! The children that are running now, so that a signal can be passed on to them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::os;
use crate::sync::lock;

static RUNNING: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
/// 0 for no signal.
static INTERRUPTED_BY: AtomicI32 = AtomicI32::new(0);

pub struct Registration(Vec<u32>);

pub fn register(pids: Vec<u32>) -> Registration {
    lock(&RUNNING).extend(&pids);
    Registration(pids)
}

impl Registration {
    pub fn signal(&self, number: i32) {
        self.0.iter().for_each(|pid| os::signal_child(*pid, number));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        lock(&RUNNING).retain(|pid| !self.0.contains(pid));
    }
}

/// Lets another thread see whether a command is running, and signal it.
#[derive(Clone, Default)]
pub struct Handle(Arc<Mutex<(Option<Instant>, Weak<Registration>)>>);

impl Handle {
    pub(super) fn attach(&self, running: &Arc<Registration>) {
        *lock(&self.0) = (Some(Instant::now()), Arc::downgrade(running));
    }

    pub fn running_for(&self) -> Option<Duration> {
        let (started, running) = &*lock(&self.0);
        running.upgrade().and(*started).map(|started| started.elapsed())
    }

    pub fn signal(&self, number: i32) {
        lock(&self.0).1.upgrade().inspect(|running| running.signal(number));
    }
}

/// Notes that the user wants to stop, and tells the running children. Later ones, such as cleanup hooks, run.
pub fn interrupt(signal: i32) {
    let _ = INTERRUPTED_BY.compare_exchange(0, signal, Ordering::SeqCst, Ordering::SeqCst);
    // A second Ctrl-C makes Terraform, for one, quit without saving its state.
    if signal != libc::SIGINT || !os::keyboard_has_told_children() {
        lock(&RUNNING).iter().for_each(|pid| os::signal_child(*pid, signal));
    }
}

/// Stops the run as a signal would, but because of an error in rrun itself.
pub fn abort() {
    let _ = INTERRUPTED_BY.compare_exchange(0, -1, Ordering::SeqCst, Ordering::SeqCst);
    interrupt(libc::SIGTERM);
}

/// The signal by which the user asked to stop, or -1 after [`abort`]. Whatever waits or loops checks this.
pub fn interrupted() -> Option<i32> {
    Some(INTERRUPTED_BY.load(Ordering::SeqCst)).filter(|signal| *signal != 0)
}

/// Lets work start again after a Ctrl-C. Any other signal stays in force.
pub fn resume() {
    let _ = INTERRUPTED_BY.compare_exchange(libc::SIGINT, 0, Ordering::SeqCst, Ordering::SeqCst);
}

pub fn kill_all() {
    lock(&RUNNING).iter().for_each(|pid| os::signal_child(*pid, libc::SIGKILL));
}
