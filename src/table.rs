//! Text in aligned columns.

use console::{Alignment, measure_text_width, pad_str};

/// A line for each row, with each column padded to its widest cell. All rows are as long as the first.
pub fn lines<Row: AsRef<[String]>>(rows: &[Row], gap: &str) -> impl Iterator<Item = String> {
    let width = |column: usize| rows.iter().map(|row| measure_text_width(&row.as_ref()[column])).max();
    let widths: Vec<_> = (0..rows.first().map_or(0, |row| row.as_ref().len())).filter_map(width).collect();
    rows.iter().map(move |row| {
        let pad =
            |(cell, width): (&String, &usize)| pad_str(cell, *width, Alignment::Left, None).into_owned();
        row.as_ref().iter().zip(&widths).map(pad).collect::<Vec<_>>().join(gap).trim_end().to_owned()
    })
}
