//! The system calls that the standard library lacks.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// A process group lets a signal reach a child's own children, but shuts it out of the terminal, where
/// credential helpers ask for passwords. With a terminal, Ctrl-C reaches them all anyway.
static CHILDREN_LEAD_GROUPS: LazyLock<bool> = LazyLock::new(|| File::open("/dev/tty").is_err());

/// Lets the child inherit `files` and, on Linux, ends it when the thread that started it ends.
pub fn tie_to_this_process(command: &mut std::process::Command, files: Vec<RawFd>) {
    if *CHILDREN_LEAD_GROUPS {
        command.process_group(0);
    }
    // SAFETY: between fork and exec the closure only makes async-signal-safe calls and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            for file in &files {
                if libc::fcntl(*file, libc::F_SETFD, 0) == -1 {
                    return Err(io::Error::last_os_error());
                }
                // On macOS, opening /dev/fd/N shares its position, which an earlier try has left at the end.
                libc::lseek(*file, 0, libc::SEEK_SET);
            }
            Ok(())
        });
    }
}

/// Signals the child and, as far as they can be found, its own children.
pub fn signal_child(pid: u32, number: i32) {
    if *CHILDREN_LEAD_GROUPS {
        signal(-pid.cast_signed(), number);
        return;
    }
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: Vec<_> =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    signal(pid.cast_signed(), number);
    children
        .join(" ")
        .split_whitespace()
        .filter_map(|child| child.parse().ok())
        .for_each(|child| signal_child(child, number));
}

static SIGINT_WAS_TYPED: AtomicBool = AtomicBool::new(false);

/// From now on, notes whether each SIGINT comes from the terminal or from a process.
pub fn watch_for_keyboard() {
    // SAFETY: the handler only stores a flag, and every SIGINT has a sender's id, which is 0 for the kernel.
    let _ = unsafe {
        signal_hook_registry::register_sigaction(libc::SIGINT, |info| {
            SIGINT_WAS_TYPED.store(info.si_pid() == 0, Ordering::SeqCst)
        })
    };
}

/// Whether the last SIGINT reached the children along with rrun.
pub fn keyboard_has_told_children() -> bool {
    !*CHILDREN_LEAD_GROUPS && SIGINT_WAS_TYPED.load(Ordering::SeqCst)
}

/// Sends a signal to a process, or with a negative id to a group. Says whether it arrived.
pub fn signal(target: i32, number: i32) -> bool {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(target, number) == 0 }
}

/// Time that this thread has computed. A busy machine or a slow command does not add to it.
pub fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`, which outlives it.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Runs `body`, and meanwhile sends this very thread each signal that `news` gives when it is polled.
pub fn nudging_this_thread<T>(mut news: impl FnMut() -> Option<i32> + Send, body: impl FnOnce() -> T) -> T {
    // SAFETY: it has no preconditions.
    let thread = unsafe { libc::pthread_self() } as usize;
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                if let Some(number) = news() {
                    // SAFETY: the thread is alive, since it waits for this one at the end of the scope.
                    unsafe { libc::pthread_kill(thread as libc::pthread_t, number) };
                }
            }
        });
        body()
    })
}

#[cfg(target_os = "linux")]
pub fn anonymous_file() -> io::Result<File> {
    use std::os::fd::FromRawFd;
    // SAFETY: the name ends with a zero byte, and a new descriptor has no other owner.
    unsafe {
        match libc::memfd_create(c"rrun".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => tempfile::tempfile(),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn anonymous_file() -> io::Result<File> {
    tempfile::tempfile()
}
