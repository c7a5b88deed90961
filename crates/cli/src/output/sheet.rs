//! Rows and columns: aligned as kubectl's are, or as CSV.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use console::{Alignment, Style, measure_text_width, pad_str, truncate_str};
use cultivar_model::results::table::as_text;
use indicatif::HumanBytes;
use serde_json::Value;

use super::words::{exact, rounded};
use crate::terminal::{plain, plain_lines};

const GAP: &str = "   ";
/// For users' values, unless the table is wide.
const CELL_WIDTH: usize = 40;

pub struct Column {
    heading: String,
    /// Its name in CSV.
    field: String,
    look: Look,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Look {
    Own,
    Phase,
    Bytes,
    Metric,
    Parameter,
}

impl Column {
    /// One of the plugin's own, by its name in CSV.
    pub fn own(field: &str) -> Self {
        let look = match field {
            "phase" => Look::Phase,
            "size" => Look::Bytes,
            _ => Look::Own,
        };
        Self { heading: field.to_uppercase().replace('_', "-"), field: field.to_owned(), look }
    }

    pub fn metric(name: &str) -> Self {
        Self { heading: name.to_owned(), field: format!("metrics/{name}"), look: Look::Metric }
    }

    pub fn parameter(name: &str) -> Self {
        Self { heading: name.to_owned(), field: format!("config/{name}"), look: Look::Parameter }
    }

    fn show(&self, value: &Value, wide: bool) -> String {
        let text = match (value, self.look) {
            (Value::Null, _) => "<none>".to_owned(),
            (Value::Number(size), Look::Bytes) => HumanBytes(size.as_u64().unwrap_or(0)).to_string().replace(' ', ""),
            _ => plain(&rounded(value)).into_owned(),
        };
        match self.look {
            Look::Phase => phase_style(&text).apply_to(text).to_string(),
            Look::Metric | Look::Parameter if !wide => truncate_str(&text, CELL_WIDTH, "...").into_owned(),
            _ => text,
        }
    }
}

/// Takes effect only on a terminal, and without `NO_COLOR`.
fn phase_style(phase: &str) -> Style {
    match phase {
        "Running" => Style::new().cyan(),
        "Succeeded" => Style::new().green(),
        "Failed" => Style::new().red(),
        _ => Style::new(),
    }
}

pub struct Sheet {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Value>>,
}

impl Sheet {
    pub fn table(&self, headings: bool, wide: bool) -> String {
        let heading = headings.then(|| self.columns.iter().map(|column| plain(&column.heading).into_owned()).collect());
        let cells = |row: &Vec<Value>| self.columns.iter().zip(row).map(|(it, value)| it.show(value, wide)).collect();
        let lines: Vec<Vec<String>> = heading.into_iter().chain(self.rows.iter().map(cells)).collect();
        let width = |column: usize| lines.iter().map(|line| measure_text_width(&line[column])).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.columns.len()).map(width).collect();
        let mut table = String::new();
        for line in &lines {
            let padded: Vec<_> =
                line.iter().zip(&widths).map(|(cell, &width)| pad_str(cell, width, Alignment::Left, None)).collect();
            table.extend([padded.join(GAP).trim_end(), "\n"]);
        }
        table
    }

    pub fn csv(&self, header: bool) -> anyhow::Result<String> {
        let mut text = Vec::new();
        let mut writer = CsvWriter::new(&mut text);
        if header {
            writer.header(self.columns.iter().map(|column| column.field.as_str()))?;
        }
        for row in &self.rows {
            writer.row(row)?;
        }
        writer.finish()?;
        Ok(String::from_utf8(text)?)
    }
}

/// No cell is a formula to a spreadsheet, nor a command to the terminal that `head` or `cat` passes it on to.
pub struct CsvWriter<W: Write> {
    writer: csv::Writer<W>,
}

impl<W: Write> CsvWriter<W> {
    pub fn new(destination: W) -> Self {
        Self { writer: csv::Writer::from_writer(destination) }
    }

    pub fn header<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> io::Result<()> {
        self.row(&names.into_iter().map(Value::from).collect::<Vec<_>>())
    }

    pub fn row<'a>(&mut self, values: impl IntoIterator<Item = &'a Value>) -> io::Result<()> {
        let cells = values.into_iter().map(|value| {
            let text = match value {
                Value::Null => String::new(),
                Value::String(text) => defused(text).into_owned(),
                other => exact(other),
            };
            plain_lines(&text).into_owned()
        });
        // The csv crate's own conversion would hide that the pipe is closed.
        self.writer.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// As in `progress.csv`, and also for any text that begins with a tab or a carriage return.
fn defused(text: &str) -> Cow<'_, str> {
    if text.starts_with(['\t', '\r']) { format!("'{text}").into() } else { as_text(text) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_is_never_a_formula_and_numbers_stay_numbers() {
        for formula in ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", "\r=1", " =1"] {
            assert_eq!(defused(formula), format!("'{formula}"));
        }
        let values =
            vec![json!(-0.123_456_789), json!("-Infinity"), json!("=A1,\"x\"\u{1b}"), json!([1, 2]), Value::Null];
        let sheet = Sheet { columns: ["a", "b", "c", "d", "e"].map(Column::parameter).into(), rows: vec![values] };
        assert_eq!(sheet.csv(false).unwrap(), "-0.123456789,-Infinity,\"'=A1,\"\"x\"\"\\u{1b}\",\"[1,2]\",\n");
    }

    #[test]
    fn columns_line_up_whatever_is_in_them() {
        let columns =
            vec![Column::own("trial"), Column::metric("損失"), Column::parameter("a\u{1b}"), Column::own("size")];
        let rows = vec![
            vec![json!("tour-10"), json!(0.123_456_7), json!("x\ny"), json!(2048)],
            vec![json!("tour-2"), Value::Null, json!(3), json!(1)],
        ];
        let expected = [
            r"TRIAL     損失      a\u{1b}   SIZE",
            r"tour-10   0.12346   x\ny      2.00KiB",
            r"tour-2    <none>    3         1B",
            "",
        ];
        assert_eq!(Sheet { columns, rows }.table(true, false), expected.join("\n"));
    }
}
