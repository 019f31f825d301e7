//! Hides secrets in output that is shown as it comes.

use bstr::ByteSlice;

/// So much of what was shown is kept, since a secret may be folded over several lines.
const CONTEXT_BYTES: usize = 32 << 10;
/// A longer line is broken, so that it need not be held.
const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Stream {
    bytes: Vec<u8>,
    /// Where the lines that are yet to be shown start.
    shown: usize,
    /// The end of the lines that were complete at the last call of [`Stream::settled`].
    seen: usize,
}

impl Stream {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    /// How much has come since the last call of [`Stream::settled`].
    pub fn backlog(&self) -> usize {
        self.bytes.len() - self.seen
    }

    /// The lines that were there at the last call already. By now the rest of a secret has followed them.
    pub fn settled(&mut self) -> String {
        let end_of_lines = |bytes: &[u8]| bytes.rfind_byte(b'\n').map_or(0, |at| at + 1);
        if self.bytes.len() - end_of_lines(&self.bytes) > MAX_LINE_BYTES {
            self.bytes.push(b'\n');
        }
        let lines = self.hidden_up_to(self.seen);
        let unneeded = match self.bytes[..self.seen.saturating_sub(CONTEXT_BYTES)].rfind_byte(b'\n') {
            Some(at) => at + 1,
            None => 0,
        };
        self.bytes.drain(..unneeded);
        (self.shown, self.seen) = (self.seen - unneeded, end_of_lines(&self.bytes));
        lines
    }

    /// All that is left.
    pub fn rest(&self) -> String {
        self.hidden_up_to(self.bytes.len())
    }

    fn hidden_up_to(&self, end: usize) -> String {
        if end == self.shown {
            return String::new();
        }
        let [before, wanted] =
            [&self.bytes[..self.shown], &self.bytes[self.shown..end]].map(|part| part.lines().count());
        super::hide(&self.bytes.to_str_lossy()).split_inclusive('\n').skip(before).take(wanted).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_is_folded_across_two_reads_stays_hidden() {
        crate::redact::register("folded-in-a-stream-4e7b");
        let mut stream = Stream::default();
        stream.push(b"first\nfolded-in-\n");
        assert_eq!(stream.settled(), "");
        stream.push(b"a-stream-4e7b\nlast");
        assert_eq!(stream.settled(), "first\n(hidden)\n");
        assert_eq!([stream.settled(), stream.rest()].concat(), "(hidden)\nlast");
    }

    #[test]
    fn what_is_shown_is_not_kept() {
        let (mut stream, mut shown) = (Stream::default(), 0);
        for _ in 0..40 {
            stream.push("a line of output\n".repeat(1000).as_bytes());
            shown += stream.settled().lines().count();
        }
        assert!(stream.bytes.len() < 2 * CONTEXT_BYTES);
        assert_eq!(shown + stream.rest().lines().count(), 40_000);
    }
}
