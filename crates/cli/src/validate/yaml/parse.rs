//! One YAML document as [`Node`]s, built from the parser's events. An alias is read by going over its anchor's again.

use std::collections::BTreeMap;

use libyaml_safer::{Event, EventData, ScalarStyle};
use serde_json::Value;

use super::{
    events::{Events, Source},
    node::{Body, Node},
    scalar,
};
use crate::validate::problem::Problem;

/// How many lists and maps may lie one inside another. It also stops an anchor that holds its own alias.
const MAX_DEPTH: usize = 128;
/// Aliases of aliases multiply, so only this many are followed for each event.
const ALIASES_PER_EVENT: usize = 100;

/// The document and its warnings. `first_line` is where `text` begins in its file.
pub(super) fn parse(text: &str, first_line: usize) -> Result<(Node, Vec<Problem>), Problem> {
    let source = Source::new(text, first_line);
    let events = source.events()?;
    if events.all.is_empty() {
        return Ok((Node::null(first_line), Vec::new()));
    }
    let aliases_left = events.all.len() * ALIASES_PER_EVENT;
    let mut reader = Reader { source: &source, events: &events, first_line, aliases_left, problems: Vec::new() };
    let node = reader.node(&mut 0, 0)?;
    reader.warn_of_repeated_anchors();
    match reader.problems.iter().find(|problem| problem.is_error()) {
        Some(error) => Err(error.clone()),
        None => Ok((node, reader.problems)),
    }
}

struct Reader<'a> {
    source: &'a Source,
    events: &'a Events,
    first_line: usize,
    aliases_left: usize,
    problems: Vec<Problem>,
}

impl Reader<'_> {
    /// Reads the value whose events begin at `next`, and moves `next` past them.
    fn node(&mut self, next: &mut usize, depth: usize) -> Result<Node, Problem> {
        let (position, event) = (*next, &self.events.all[*next]);
        let start = self.source.line(event.start_mark);
        *next += 1;
        match &event.data {
            EventData::Alias { .. } => {
                let too_many = || Problem::error("", "not YAML: repetition limit exceeded").at(self.first_line);
                self.aliases_left = self.aliases_left.checked_sub(1).ok_or_else(too_many)?;
                let mut target = self.events.targets[&position];
                self.node(&mut target, depth)
            }
            EventData::Scalar { value, tag, style, .. } => Ok(self.scalar(event, value, tag.as_deref(), *style)),
            _ if depth == MAX_DEPTH => Err(self.source.error_at("recursion limit exceeded", event.start_mark)),
            EventData::SequenceStart { .. } => {
                let items = self.children(next, depth)?;
                Ok(Node { line: items.first().map_or(start, |item| item.line), body: Body::List(items) })
            }
            EventData::MappingStart { .. } => {
                let mut children = self.children(next, depth)?.into_iter();
                Ok(self.map(std::iter::from_fn(|| children.next().zip(children.next())).collect(), start))
            }
            _ => unreachable!("the parser begins no value with {event:?}"),
        }
    }

    /// A list's items, or a map's keys and values by turns.
    fn children(&mut self, next: &mut usize, depth: usize) -> Result<Vec<Node>, Problem> {
        let mut children = Vec::new();
        while !matches!(self.events.all[*next].data, EventData::SequenceEnd | EventData::MappingEnd) {
            children.push(self.node(next, depth + 1)?);
        }
        *next += 1;
        Ok(children)
    }

    fn scalar(&mut self, event: &Event, text: &str, tag: Option<&str>, style: ScalarStyle) -> Node {
        let line = self.source.line_of_text(event, text);
        let value = match tag {
            None if style != ScalarStyle::Plain => Ok(text.into()),
            None if text == "<<" => return Node { line, body: Body::MergeKey },
            None => scalar::resolve(text),
            Some(tag) => scalar::resolve_tagged(text, tag),
        };
        let value = value.map_err(|message| self.problems.push(Problem::error("", message).at(line)));
        Node { line, body: Body::Scalar { value: value.unwrap_or_default(), written: text.to_owned() } }
    }

    /// The last value for a key wins, even if it is merged in after one that was written out.
    fn map(&mut self, entries: Vec<(Node, Node)>, start: usize) -> Node {
        let line = entries.first().map_or(start, |(key, _)| key.line);
        let (mut fields, mut written_out) = (BTreeMap::new(), BTreeMap::new());
        for (key, value) in entries {
            let is_merge = matches!(key.body, Body::MergeKey);
            let new = if is_merge { self.merged(value) } else { self.entry(&key, value) };
            for (name, field) in new {
                if let Some(earlier) = written_out.remove(&name) {
                    let message = format!("{name} replaces the {name} of line {earlier}, which kubectl ignores");
                    self.problems.push(Problem::warning("", message).at(key.line));
                }
                written_out.extend((!is_merge).then(|| (name.clone(), key.line)));
                fields.insert(name, field);
            }
        }
        Node { line, body: Body::Map(fields) }
    }

    fn entry(&mut self, key: &Node, value: Node) -> BTreeMap<String, Node> {
        let name = match key.value() {
            Value::String(name) => name,
            name @ (Value::Bool(_) | Value::Number(_)) => name.to_string(),
            _ => {
                self.problems
                    .push(Problem::error("", "a key must be text; is a template's {{ ... }} left in?").at(key.line));
                return BTreeMap::new();
            }
        };
        if let Some(written) = key.written().filter(|written| *written != name) {
            let message = format!("kubectl reads the key {written} as {name}; put it in quotes");
            self.problems.push(Problem::warning("", message).at(key.line));
        }
        [(name, Node { line: key.line, ..value })].into()
    }

    /// In a list of maps, the first that has a key wins.
    fn merged(&mut self, value: Node) -> BTreeMap<String, Node> {
        let sources = if let Body::List(items) = value.body { items } else { vec![value] };
        let mut merged = BTreeMap::new();
        for source in sources.into_iter().rev() {
            match source.body {
                Body::Map(fields) => merged.extend(fields),
                _ => self.problems.push(Problem::error("", "<< needs a map, or a list of maps").at(source.line)),
            }
        }
        merged
    }

    fn warn_of_repeated_anchors(&mut self) {
        for (name, line) in self.events.repeated_anchors.iter().filter(|(name, _)| self.events.aliases.contains(name)) {
            let message = format!("&{name} is defined again; rename it, or *{name} means another value from here on");
            self.problems.push(Problem::warning("", message).at(*line));
        }
    }
}
