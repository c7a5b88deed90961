//! What the verbs print, in each format.

mod document;
pub mod progress;
mod sheet;
pub mod words;

use std::io::{self, Write};

use serde_json::Value;

pub use self::{
    document::{json, json_line, yaml},
    sheet::{Column, CsvWriter, Sheet},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Wide,
    Json,
    Yaml,
    Csv,
}

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Output {
    /// The format, in place of a table
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
    /// Print the table's rows and nothing else
    #[arg(long)]
    pub no_headers: bool,
}

impl Output {
    pub fn is_for_people(self) -> bool {
        matches!(self.format, None | Some(Format::Wide))
    }

    /// One result in the format that was asked for: JSON and YAML show `document`, and the others `sheet`.
    pub fn render(self, document: impl FnOnce() -> Value, sheet: impl FnOnce() -> Sheet) -> anyhow::Result<String> {
        Ok(match self.format {
            Some(Format::Json) => json(&document()),
            Some(Format::Yaml) => yaml(&document()),
            Some(Format::Csv) => sheet().csv(!self.no_headers)?,
            None | Some(Format::Wide) => sheet().table(!self.no_headers, self.format.is_some()),
        })
    }
}

/// Unlike `print!`, this doesn't panic when the pipe is closed.
pub fn print(text: impl AsRef<[u8]>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_ref())?;
    stdout.flush()
}
