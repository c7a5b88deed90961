//! Reads a file to the same objects as kubectl, and remembers where each value was written.
//!
//! ```text
//! bytes ──> text ──> JSON values, if it begins like one, or else pieces between `---` lines
//!                    each piece ──> `events`: its syntax ──> `parse`: its structure ──> `scalar`: what unquoted text means
//! ```

mod events;
mod node;
mod parse;
mod scalar;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::node::Node;
use super::problem::Problem;

const BOM: char = '\u{feff}';

pub struct Document {
    pub value: Value,
    pub layout: Node,
    pub warnings: Vec<Problem>,
}

/// Each document that isn't empty, or why it can't be read.
pub fn read(bytes: &[u8]) -> Vec<Result<Document, Problem>> {
    let text = decode(bytes);
    if text.contains('\0') {
        let message = "the file is not text in UTF-8, nor in UTF-16 with a byte order mark";
        return vec![Err(Problem::error("", message).at(1))];
    }
    let mut documents = Vec::new();
    let start = if text.trim_start().starts_with('{') { read_json(&text, &mut documents) } else { Some(0) };
    if let Some(start) = start {
        read_yaml(&text[start..], line_at(&text, start), &mut documents);
    }
    documents.retain(|document| !document.as_ref().is_ok_and(|document| document.value.is_null()));
    documents
}

/// Like kubectl, this replaces bytes that are not of the encoding.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

/// Returns where YAML takes over, which kubectl allows until it has seen two JSON values.
fn read_json(text: &str, documents: &mut Vec<Result<Document, Problem>>) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    loop {
        let start = values.byte_offset();
        match values.next()? {
            Ok(value) => {
                // JSON is nearly always YAML too, which tells the lines.
                let (source, line) = (&text[start..values.byte_offset()], line_at(text, start));
                let leading = source.len() - source.trim_start().len();
                let line = line + line_at(source, leading) - 1;
                let (layout, warnings) = parse::parse(source.trim(), line).unwrap_or((Node::null(line), Vec::new()));
                documents.push(Ok(Document { value: scalar::as_sent(value), layout, warnings }));
            }
            Err(_) if documents.len() < 2 => return Some(start),
            Err(error) => {
                documents.push(Err(Problem::error("", format!("not JSON: {error}")).at(error.line())));
                return None;
            }
        }
    }
}

/// kubectl cuts at `---` before it parses, so anchors and directives don't reach across one.
fn read_yaml(text: &str, first_line: usize, documents: &mut Vec<Result<Document, Problem>>) {
    let (mut piece, mut start) = (String::new(), first_line);
    for (number, line) in (first_line..).zip(text.lines().chain(["---"])) {
        let Some(rest) = line.strip_prefix("---").map(str::trim) else {
            piece.extend([line, "\n"]);
            continue;
        };
        let parsed = parse::parse(piece.strip_prefix(BOM).unwrap_or(&piece), start);
        documents.push(parsed.map(|(layout, warnings)| Document { value: layout.value(), layout, warnings }));
        if !rest.is_empty() && !rest.starts_with('#') {
            documents.push(Err(Problem::error("", "only a comment may follow --- on its line").at(number)));
        }
        (piece, start) = (String::new(), number + 1);
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text[..offset].matches('\n').count()
}
