//! What a hook's command prints: shown as it comes, or else kept only for the case that the command fails.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use bstr::ByteSlice;

use crate::diagnostic::Result;
use crate::process::{Chunk, Command, Output};
use crate::redact::{self, Stream};

const TICK: Duration = Duration::from_millis(200);
const MAX_BACKLOG_BYTES: usize = 256 << 10;
/// Of each of the two streams.
const KEPT_BYTES: usize = 1 << 20;

/// Calls `run` with a command that is watched. The output that comes back holds the end of each stream.
pub fn watch(
    command: &Command,
    show: Option<&(dyn Fn(&str) + Sync)>,
    run: impl FnOnce(&Command) -> Result<Option<Output>>,
) -> Result<Option<Output>> {
    let (sender, chunks) = mpsc::sync_channel(4);
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| read(chunks, show));
        let output = run(&command.clone().send_output_to(sender));
        let [stdout, stderr] = reader.join().unwrap_or_default().map(Tail::text);
        Ok(output?.map(|output| Output { stdout: stdout.into(), stderr, ..output }))
    })
}

fn read(chunks: Receiver<Chunk>, show: Option<&(dyn Fn(&str) + Sync)>) -> [Tail; 2] {
    let (mut tails, mut streams) = <([Tail; 2], [Stream; 2])>::default();
    let say = |text: String| show.filter(|_| !text.is_empty()).into_iter().for_each(|show| show(&text));
    let mut last_tick = Instant::now();
    loop {
        match chunks.recv_timeout(TICK) {
            Ok(Chunk { is_stderr, bytes }) => {
                let stream = &mut streams[usize::from(is_stderr)];
                show.inspect(|_| stream.push(&bytes));
                if stream.backlog() > MAX_BACKLOG_BYTES && bytes.contains(&b'\n') {
                    say(stream.settled());
                }
                tails[usize::from(is_stderr)].push(&bytes);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if last_tick.elapsed() >= TICK {
            last_tick = Instant::now();
            streams.iter_mut().for_each(|stream| say(stream.settled()));
        }
    }
    streams.iter().for_each(|stream| say(stream.rest()));
    tails
}

#[derive(Default)]
struct Tail {
    bytes: Vec<u8>,
    is_cut: bool,
}

impl Tail {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        if self.bytes.len() > 2 * KEPT_BYTES {
            self.bytes.drain(..self.bytes.len() - KEPT_BYTES);
            self.is_cut = true;
        }
    }

    fn text(self) -> String {
        if !self.is_cut {
            return self.bytes.to_str_lossy().into();
        }
        // The cut may have gone through a secret, so the start is only there to hide what follows.
        let hidden = redact::hide(&self.bytes.to_str_lossy());
        let rest = &hidden[hidden.ceil_char_boundary(hidden.len() / 8)..];
        format!("(earlier output is left out)\n{}", rest.split_once('\n').map_or(rest, |(_, lines)| lines))
    }
}
