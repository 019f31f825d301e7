//! A comparison as a comment on a pull request.

use itertools::Itertools;
use lazy_regex::{regex, regex_replace_all};

use crate::diff::{self, Block, Highlights, Options};
use crate::redact;

/// GitHub takes 65,536 characters. Bytes are never fewer.
const MAX_BYTES: usize = 65_000;
/// For the summary and the table together, so that there is room for diffs.
const MAX_HEAD_BYTES: usize = 45_000;
/// Less than this of a diff says nothing.
const LEAST_DIFF_BYTES: usize = 400;
const MAX_CELL_CHARACTERS: usize = 2_000;
const CONTEXT_LINES: i32 = 3;

pub struct Comment<'a> {
    /// Markdown.
    pub heading: String,
    pub tally: String,
    pub warnings: &'a [String],
    /// For each item: its name, action, reason and hooks.
    pub rows: Vec<[String; 4]>,
    pub blocks: &'a [Block<'a>],
}

impl Comment<'_> {
    pub fn render(&self) -> String {
        let mut text = format!("### {}\n\n{}\n", self.heading, self.tally);
        text += &cut(&self.summary(), MAX_HEAD_BYTES * 2 / 3, "\n");
        text += &self.table(MAX_HEAD_BYTES.saturating_sub(text.len()));
        let room = MAX_BYTES.saturating_sub(text.len());
        text + self.diffs(room).as_str()
    }

    fn summary(&self) -> String {
        let (highlights, mut text) = (Highlights::of(self.blocks), String::new());
        for (topic, rows) in &highlights.topics {
            text += &format!("\n**{topic}**\n\n");
            text.extend(rows.iter().map(|[name, line]| format!("- {}: {}\n", code(name), code(line))));
        }
        text.extend(highlights.labels_line().map(|line| format!("\n{line}\n")));
        if !self.warnings.is_empty() {
            text += "\n**Warnings**\n\n";
            text.extend(self.warnings.iter().map(|warning| format!("- {}\n", plain(&redact::hide(warning)))));
        }
        text
    }

    /// Where not all rows fit, those that do not change go first.
    fn table(&self, room: usize) -> String {
        let table = |rows: &mut dyn Iterator<Item = &[String; 4]>| {
            let rows = rows.map(|row| {
                format!("| {} |\n", row.iter().map(|cell| plain(&redact::hide(cell))).join(" | "))
            });
            format!("\n| Release | Action | Reason | Hooks |\n|---|---|---|---|\n{}", String::from_iter(rows))
        };
        match table(&mut self.rows.iter()) {
            _ if self.rows.is_empty() => String::new(),
            whole if whole.len() <= room => whole,
            _ => {
                cut(&table(&mut self.rows.iter().filter(|[_, action, ..]| action != "unchanged")), room, "\n")
            }
        }
    }

    /// Short diffs are whole, and the long ones share the rest of the room evenly.
    fn diffs(&self, room: usize) -> String {
        const NOTE_BYTES: usize = 100;
        let mut all: Vec<_> = self.blocks.iter().filter_map(Details::of).collect();
        let (count, mut room) = (all.len(), room.saturating_sub(NOTE_BYTES));
        let least = |one: &Details| one.around("").len() + one.diff.len().min(LEAST_DIFF_BYTES);
        all.truncate(
            all.iter()
                .take_while(|one| room.checked_sub(least(one)).map(|rest| room = rest).is_some())
                .count(),
        );
        for (rank, at) in (0..all.len()).sorted_by_key(|at| all[*at].diff.len()).enumerate() {
            let share = room / (all.len() - rank);
            let diff = &mut all[at].diff;
            *diff = cut(diff, LEAST_DIFF_BYTES + share, "");
            room -= diff.len().saturating_sub(LEAST_DIFF_BYTES);
        }
        let left_out = (all.len() < count)
            .then(|| format!("\n{} more diffs do not fit in a comment.\n", count - all.len()));
        all.iter().map(|one| one.around(&one.diff)).chain(left_out).collect()
    }
}

struct Details {
    /// HTML.
    summary: String,
    fence: String,
    diff: String,
}

impl Details {
    fn of(block: &Block) -> Option<Self> {
        let context = block.options.context.or(Some(CONTEXT_LINES));
        let diff = diff::show(block.shown_changes(), &Options { context, ..block.options.clone() });
        let diff = console::strip_ansi_codes(&block.hide(diff)).trim_end().to_owned() + "\n";
        let title = one_line(&redact::hide(&block.title));
        let title = title.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let summary = format!("{} <code>{title}</code>", block.verdict.verb.word());
        (diff != "\n").then(|| Self { summary, fence: backticks_for(&diff, 3), diff })
    }

    fn around(&self, diff: &str) -> String {
        let Self { summary, fence, .. } = self;
        format!("\n<details><summary>{summary}</summary>\n\n{fence}diff\n{diff}{fence}\n\n</details>\n")
    }
}

/// Whole lines, and a last one that counts the others. `gap` comes before that.
fn cut(text: &str, room: usize, gap: &str) -> String {
    if text.len() <= room {
        return text.into();
    }
    let note = |lines: usize| format!("{gap}({lines} more lines do not fit in a comment)\n");
    let start = &text[..text.floor_char_boundary(room.saturating_sub(note(usize::MAX).len()))];
    let (kept, rest) = text.split_at(start.rfind('\n').map_or(0, |at| at + 1));
    kept.to_owned() + note(rest.lines().count()).as_str()
}

fn one_line(text: &str) -> String {
    console::truncate_str(&text.replace(char::is_control, " "), MAX_CELL_CHARACTERS, "...").into_owned()
}

/// More of them in a row than `text` has.
fn backticks_for(text: &str, least: usize) -> String {
    "`".repeat(regex!("`+").find_iter(text).map(|run| run.len() + 1).fold(least, usize::max))
}

pub fn code(text: &str) -> String {
    let text = one_line(text);
    let (ticks, space) = (backticks_for(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{space}{text}{space}{ticks}")
}

/// GitHub finds mentions, issues, links and emoji in text after it has read the escapes, so a comment parts those.
fn plain(text: &str) -> String {
    let escaped = regex_replace_all!(r"[\\`*_\[\]|~$]|^[-+=#>]", &one_line(text), r"\$0")
        .replace('&', "&amp;")
        .replace('<', "&lt;");
    regex_replace_all!(r"(?i)(@|#|:|\bwww)([\w/.])", &escaped, "$1<!---->$2").into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::diff::{Change, Verb, Verdict};
    use crate::object::ObjectId;

    #[test]
    fn text_cannot_become_markup_a_link_or_a_mention() {
        assert_eq!(
            plain("a|b *c* [d](https://e) <img> @all #1\n`f`"),
            r"a\|b \*c\* \[d\](https:<!---->//e) &lt;img> @<!---->all #<!---->1 \`f\`"
        );
        assert_eq!(code("a`` b"), "``` a`` b ```");
    }

    fn comment(sizes: &[usize]) -> String {
        let verdict = |lines: &usize| {
            let object = json!({"kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"a": "é ```\n".repeat(*lines)}});
            let changes = vec![Change::new(ObjectId::of(&object, "n"), None, Some(object))];
            Verdict { changes, ..Verdict::new(Verb::Install, "new") }
        };
        let verdicts: Vec<_> = sizes.iter().map(verdict).collect();
        let block = |verdict| Block {
            name: "r".into(),
            title: "</code>".into(),
            verdict,
            options: Options::default(),
        };
        let blocks: Vec<_> = verdicts.iter().map(block).collect();
        let rows = sizes.iter().map(|_| ["r", "install", "new", ""].map(Into::into)).collect();
        Comment { heading: "Plan".into(), tally: String::new(), warnings: &[], rows, blocks: &blocks }
            .render()
    }

    #[test]
    fn a_comment_fits_and_each_block_is_closed() {
        for sizes in [vec![2, 50_000, 20_000], vec![40; 3_000], vec![1; 300], vec![5_000]] {
            let text = comment(&sizes);
            assert!((MAX_BYTES * 3 / 4..=MAX_BYTES).contains(&text.len()), "{} bytes", text.len());
            assert_eq!(text.matches("\n````diff\n").count(), text.matches("\n````\n\n</details>\n").count());
        }
        let text = comment(&[2, 50_000, 20_000]);
        assert_eq!(text.matches("more lines do not fit").count(), 2);
        assert_eq!(text.matches("<code>&lt;/code&gt;</code>").count(), 3);
    }
}
