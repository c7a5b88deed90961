//! One YAML document as the parser's events, or else why it is not YAML.
//!
//! The parser is a port of libyaml, as kubectl's is. Those made for YAML 1.2 refuse files that kubectl takes, such as
//! one with a closing bracket under its key, and take some that it refuses.

use std::collections::{BTreeMap, BTreeSet};

use libyaml_safer::{Encoding, Error, Event, EventData, Mark, Parser};

use crate::validate::problem::Problem;

#[derive(Default)]
pub(super) struct Events {
    /// Those of the document's values, without its start and end.
    pub all: Vec<Event>,
    /// From each alias's position in `all` to that of its anchor.
    pub targets: BTreeMap<usize, usize>,
    pub aliases: BTreeSet<String>,
    /// The name and line of each anchor that replaces an earlier one.
    pub repeated_anchors: Vec<(String, usize)>,
}

/// The text of one document, which knows its place in the file.
pub(super) struct Source {
    text: String,
    first_line: usize,
    /// The offsets at which lines end. The parser also counts Unicode's separators, which editors don't.
    breaks: Vec<usize>,
}

impl Source {
    pub fn new(text: &str, first_line: usize) -> Self {
        let text = part_tags_from_commas(text);
        let breaks = text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
        Self { breaks: breaks.map(|(at, _)| at).collect(), text, first_line }
    }

    /// kubectl ignores whatever follows `...`.
    pub fn events(&self) -> Result<Events, Problem> {
        let (mut events, mut anchors) = (Events::default(), BTreeMap::new());
        for event in parser(&self.text) {
            let (event, position) = (event.map_err(|error| self.syntax_error(&error))?, events.all.len());
            match &event.data {
                EventData::StreamStart { .. } | EventData::DocumentStart { .. } => continue,
                EventData::DocumentEnd { .. } | EventData::StreamEnd => break,
                EventData::SequenceEnd | EventData::MappingEnd => {}
                EventData::Alias { anchor } => {
                    let target =
                        anchors.get(anchor).ok_or_else(|| self.error_at("unknown anchor", event.start_mark))?;
                    events.targets.insert(position, *target);
                    events.aliases.insert(anchor.clone());
                }
                EventData::Scalar { anchor, .. }
                | EventData::SequenceStart { anchor, .. }
                | EventData::MappingStart { anchor, .. } => {
                    if let Some(name) = anchor
                        && anchors.insert(name.clone(), position).is_some()
                    {
                        events.repeated_anchors.push((name.clone(), self.line(event.start_mark)));
                    }
                }
            }
            events.all.push(event);
        }
        Ok(events)
    }

    pub fn line(&self, mark: Mark) -> usize {
        self.line_at(offset(mark))
    }

    /// The line of a scalar's first word. Its span begins earlier, at any anchor, tag or `|`.
    pub fn line_of_text(&self, event: &Event, text: &str) -> usize {
        let (start, end) = (offset(event.start_mark), offset(event.end_mark));
        let word = text.split(|character: char| !character.is_alphanumeric()).find(|word| !word.is_empty());
        self.line_at(start + word.and_then(|word| self.text[start..end].find(word)).unwrap_or(0))
    }

    pub fn error_at(&self, cause: &str, mark: Mark) -> Problem {
        self.not_yaml(&format!("{cause}{}", self.place(mark)), self.line(mark))
    }

    fn line_at(&self, offset: usize) -> usize {
        self.first_line + self.breaks.partition_point(|at| *at < offset)
    }

    fn place(&self, mark: Mark) -> String {
        match (self.line(mark), mark.column + 1) {
            (1, 1) => String::new(),
            (line, column) => format!(" at line {line} column {column}"),
        }
    }

    fn syntax_error(&self, error: &Error) -> Problem {
        let mark = error.problem_mark().unwrap_or_else(|| self.first_unprintable());
        let context = error.context().zip(error.context_mark()).map(|(context, start)| {
            format!(", {context}{}", if start == mark { String::new() } else { self.place(start) })
        });
        let cause = format!("{}{}{}", error.problem(), self.place(mark), context.unwrap_or_default());
        self.not_yaml(&cause, self.line(mark))
    }

    /// This is the one fault for which the parser gives no mark.
    fn first_unprintable(&self) -> Mark {
        let is_unprintable =
            |it: char| it.is_control() && !"\t\n\r\u{85}".contains(it) || "\u{fffe}\u{ffff}".contains(it);
        let before = self.text.split(is_unprintable).next().unwrap_or_default();
        let mut mark = Mark::default();
        mark.index = before.len() as u64;
        mark.column = before.chars().rev().take_while(|it| !matches!(it, '\n' | '\r')).count() as u64;
        mark
    }

    fn not_yaml(&self, cause: &str, line: usize) -> Problem {
        // The parser often stumbles a line or two after the fault.
        let read = line + 1 - self.first_line;
        let hint = self.text.lines().take(read).skip(read.saturating_sub(3)).filter_map(likely_cause).last();
        Problem::error("", format!("not YAML: {cause}{}", hint.unwrap_or_default())).at(line)
    }
}

/// The parser can panic unless `text` is JSON or ends with a line break.
fn parser(text: &str) -> Parser<&[u8]> {
    let mut parser = Parser::new();
    parser.set_encoding(Encoding::Utf8);
    parser.set_input(text.as_bytes());
    parser
}

fn offset(mark: Mark) -> usize {
    usize::try_from(mark.index).expect("a mark is an offset into text in memory")
}

/// libyaml-safer 0.3 panics at a tag that touches a comma, as in `[!a, b]`.
fn part_tags_from_commas(text: &str) -> String {
    let has_verbatim_tag = text.contains("!<");
    let mut parted = String::new();
    for piece in text.split_inclusive(',') {
        let Some(piece) = piece.strip_suffix(',') else { return parted + piece };
        parted.push_str(piece);
        // Asking the parser is slow, so it is spared all that can't be a tag.
        let word = piece.rsplit([' ', '\n']).next().unwrap_or_default();
        let may_be_tag = word.match_indices('!').any(|(at, _)| !word[..at].ends_with(char::is_alphanumeric))
            || has_verbatim_tag && word.ends_with('>');
        parted.push_str(if may_be_tag && ends_in_tag(&parted) { " ," } else { "," });
    }
    parted
}

/// Only the parser can tell a tag from text with a `!` in it: a tag may not be followed by `{`.
fn ends_in_tag(text: &str) -> bool {
    parser(&format!("{text}{{\n")).find_map(Result::err).is_some_and(|error| {
        error.context() == Some("while scanning a tag") && error.problem().ends_with("whitespace or line break")
    })
}

fn likely_cause(line: &str) -> Option<&'static str> {
    let content = line.trim_start_matches(' ');
    if content.starts_with('\t') {
        Some("; indent with spaces, not tabs")
    } else if content.starts_with("```") {
        Some("; take out Markdown's ``` lines")
    } else if content.starts_with("//") || content.starts_with("/*") {
        Some("; a comment begins with #")
    } else if content.contains(|character: char| character.is_whitespace() && !character.is_ascii()) {
        Some("; there is a character that only looks like a space, such as a no-break space")
    } else {
        None
    }
}
