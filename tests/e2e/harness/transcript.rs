//! Takes out of a command's output what differs from run to run, and nothing else.

use std::sync::LazyLock;

use regex::Regex;

/// Where rrun gives a time: in a table's cell, and at the end of a line of progress.
static TIME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(?<before>^| \()(\d+\.\ds|\d+m\d\ds)(?<after>\)?)$").unwrap());
static PORT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"127\.0\.0\.1:\d+").unwrap());
static HEADING: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Z]+ *").unwrap());

/// What a project has of its own.
#[derive(Clone)]
pub struct Place {
    pub namespace: String,
    /// The temporary folder that holds it.
    pub root: String,
}

impl Place {
    pub fn normalise(&self, output: &str) -> String {
        let (mut lines, mut result) = (output.split_inclusive('\n').peekable(), String::new());
        while let Some(line) = lines.next() {
            if line.starts_with("RELEASE  ") {
                let rows = std::iter::from_fn(|| lines.next_if(|row| row.contains("  ")));
                result += &self.table(line, rows);
            } else {
                result += &self.text(line);
            }
        }
        result
    }

    fn text(&self, text: &str) -> String {
        let text = text.replace(&self.root, "$TMP").replace(&self.namespace, "$NS");
        PORT.replace_all(&TIME.replace_all(&text, "${before}T${after}"), "127.0.0.1:PORT").into()
    }

    /// Cuts cells at the headings and keeps each column's gap, so that a fault in the layout still shows.
    fn table<'a>(&self, header: &'a str, rows: impl Iterator<Item = &'a str>) -> String {
        let mut rest: Vec<_> = std::iter::once(header).chain(rows).collect();
        let mut lines = vec![String::new(); rest.len()];
        let widths: Vec<_> = HEADING.find_iter(header).map(|heading| heading.len()).collect();
        let widest = |cells: &[String]| cells.iter().map(|cell| cell.chars().count()).max().unwrap();
        for &width in &widths[..widths.len() - 1] {
            let cut = |row: &mut &str| {
                let end = row.char_indices().nth(width).map_or(row.len(), |(at, _)| at);
                let cell;
                (cell, *row) = row.split_at(end.min(row.trim_end().len()));
                cell.trim_end().to_owned()
            };
            let cells: Vec<_> = rest.iter_mut().map(cut).collect();
            let gap = width - widest(&cells);
            let cells: Vec<_> = cells.iter().map(|cell| self.text(cell)).collect();
            let width = widest(&cells) + gap;
            lines.iter_mut().zip(cells).for_each(|(line, cell)| *line += &format!("{cell:width$}"));
        }
        let end = |(line, last): (&String, &str)| match last.trim() {
            "" => format!("{}{last}", line.trim_end()),
            _ => format!("{line}{}", self.text(last)),
        };
        lines.iter().zip(rest).map(end).collect()
    }
}

#[test]
fn a_table_is_laid_out_anew_and_a_crooked_one_stays_crooked() {
    let place = Place { namespace: "test-0123456789ab".into(), root: "/scratch".into() };
    let output = "
        [db] changed: after 1.5s at 127.0.0.1:4321 in /scratch/project (1m02s)
        RELEASE               OUTCOME    TIME   DETAIL
        test-0123456789ab/db  changed    1m02s  after 1.5s
        task                   changed   0.1s   ran
        last                  cancelled
    ";
    insta::assert_snapshot!(place.normalise(&super::project::unindent(output)), @"
    [db] changed: after 1.5s at 127.0.0.1:PORT in $TMP/project (T)
    RELEASE  OUTCOME    TIME  DETAIL
    $NS/db   changed    T     after 1.5s
    task      changed   T     ran
    last     cancelled
    ");
}
