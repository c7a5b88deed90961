//! A table as delimited text, with a header.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use csv::{ByteRecord, ReaderBuilder, Trim};
use encoding_rs_io::DecodeReaderBytes;

use super::{
    contents::{Contents, Row},
    table::{Cell, Columns, Table},
};

const NOT_TEXT: &str = "it is not text in UTF-8; save the file as that";
/// A last row of ours. The parser takes all that follows an unclosed quote for one value, and says nothing.
const END: &[u8] = b"\0";
/// How R, pandas, spreadsheets and databases write a missing value.
const MISSING: [&str; 7] = ["NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "?"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    pub delimiter: u8,
    /// Those words are names here, as NA is Namibia's.
    pub keeps_na: bool,
}

pub fn read(path: &Path, Dialect { delimiter, keeps_na }: Dialect, wanted: &Columns) -> Result<Contents> {
    let text = DecodeReaderBytes::new(File::open(path)?).chain(&b"\n"[..]).chain(END);
    let mut reader = ReaderBuilder::new().delimiter(delimiter).trim(Trim::Headers).flexible(true).from_reader(text);
    let header = reader.headers().with_context(|| format!("{}: {NOT_TEXT}", Row::Spreadsheet(1)))?.clone();
    let mut header: Vec<_> = header.iter().collect();
    // A spreadsheet leaves empty columns and rows behind.
    while header.pop_if(|name| name.is_empty()).is_some() {}
    let mut table = Table::new(&header, wanted)?;
    let used: Vec<_> = (0..header.len()).filter(|column| table.uses(*column)).collect();

    let (mut record, mut number) = (ByteRecord::new(), 1);
    loop {
        ensure!(reader.read_byte_record(&mut record)?, "{}: a quote is never closed", Row::Spreadsheet(number));
        if record.len() == 1 && record[0] == *END {
            ensure!(!reader.read_byte_record(&mut record)?, "{}: {NOT_TEXT}", Row::Spreadsheet(number + 1));
            return table.finish();
        }
        number += 1;
        let row = Row::Spreadsheet(number);
        let filled = record.iter().rposition(|cell| !cell.trim_ascii().is_empty()).map_or(0, |last| last + 1);
        if filled == 0 {
            continue;
        }
        ensure!(
            filled <= header.len(),
            "{row}, column {filled}: it has a value, and the header has only {} names",
            header.len()
        );
        if let Some(name) = header.get(record.len()) {
            anyhow::bail!(
                "{}: the value is missing, as the row has only {} of {}",
                row.at(name),
                record.len(),
                header.len()
            );
        }
        let cell = |column: &usize| {
            let place = || row.at(header[*column]);
            let text =
                str::from_utf8(&record[*column]).ok().with_context(|| format!("{}: {NOT_TEXT}", place()))?.trim();
            ensure!(
                keeps_na || !MISSING.iter().any(|word| word.eq_ignore_ascii_case(text)),
                "{}: the value is {text}, so it is missing. If that is a name, set keep_na to true",
                place()
            );
            Ok(Cell::Untyped(text))
        };
        table.push(row, used.iter().map(cell).collect::<Result<Vec<_>>>()?.into_iter())?;
    }
}
