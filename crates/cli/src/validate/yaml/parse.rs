//! One YAML document as [`Node`]s.
//!
//! yaml_serde tells neither where a scalar is nor whether it was quoted. But asked for text, it lends the very slice of
//! the source, which shows both. It can be asked that only of a scalar, so a first pass finds the document's [`Shape`].

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::{
    node::{Body, Node},
    scalar,
    shape::{Shape, first_document},
};
use crate::validate::problem::Problem;

/// The document and its warnings. `first_line` is where `source` begins in its file.
pub(super) fn parse(source: &str, first_line: usize) -> Result<(Node, Vec<Problem>), Problem> {
    let shape = Shape::of(source, first_line)?;
    let breaks = source.match_indices(['\n', '\r']).filter(|(at, _)| !source[*at..].starts_with("\r\n"));
    let breaks = breaks.map(|(at, _)| at).collect();
    let reader = Reader { source, first_line, breaks, offset: 0.into(), problems: RefCell::default() };
    let node = match shape {
        Shape::Nothing => Node::null(first_line),
        _ => Part(&reader, &shape)
            .deserialize(first_document(source))
            .map_err(|error| Problem::error("", error.to_string()).at(reader.line()))?,
    };
    reader.warn_of_repeated_anchors();
    let problems = reader.problems.into_inner();
    match problems.iter().find(|problem| problem.is_error()) {
        Some(error) => Err(error.clone()),
        None => Ok((node, problems)),
    }
}

struct Reader<'a> {
    source: &'a str,
    first_line: usize,
    /// The offsets at which lines end.
    breaks: Vec<usize>,
    /// Where the latest scalar ended, or began if that is all that is known.
    offset: Cell<usize>,
    problems: RefCell<Vec<Problem>>,
}

impl Reader<'_> {
    fn line_at(&self, offset: usize) -> usize {
        self.first_line + self.breaks.partition_point(|at| *at < offset)
    }

    fn line(&self) -> usize {
        self.line_at(self.offset.get())
    }

    fn note(&self, problem: Problem) {
        self.problems.borrow_mut().push(problem);
    }

    fn scalar(&self, value: Value, written: &str) -> Node {
        Node { line: self.line(), body: Body::Scalar { value, written: written.to_owned() } }
    }

    /// Text with escapes or several lines isn't lent, so it is placed by its first word.
    fn copied_scalar(&self, text: &str) -> Node {
        let word = text.split(|character: char| !character.is_alphanumeric()).find(|word| !word.is_empty());
        let distance = word.and_then(|word| self.source[self.offset.get()..].find(word));
        self.offset.update(|offset| offset + distance.unwrap_or(0));
        self.scalar(text.into(), text)
    }

    /// `text` is a slice of the source.
    fn borrowed_scalar(&self, text: &str) -> Node {
        let start = text.as_ptr().addr() - self.source.as_ptr().addr();
        self.offset.set(start + text.len());
        let is_quoted = self.source[start + text.len()..].starts_with(['"', '\'']);
        let is_text = match tag(&self.source[..start], is_quoted) {
            Some("!!int" | "!!float" | "!!bool" | "!!null") => false,
            Some(_) => true,
            None => is_quoted,
        };
        if text == "<<" && !is_text {
            return Node { line: self.line(), body: Body::MergeKey };
        }
        let value = if is_text { Ok(text.into()) } else { scalar::resolve(text) };
        let value = value.map_err(|message| self.note(Problem::error("", message).at(self.line())));
        self.scalar(value.unwrap_or_default(), text)
    }

    /// The last value for a key wins, even if it is merged in after one that was written out.
    fn map(&self, entries: Vec<(Node, Node)>) -> Node {
        let line = entries.first().map_or(self.line(), |(key, _)| key.line);
        let (mut fields, mut written_out) = (BTreeMap::new(), BTreeMap::new());
        for (key, value) in entries {
            let is_merge = matches!(key.body, Body::MergeKey);
            let new = if is_merge { self.merged(value) } else { self.entry(&key, value) };
            for (name, field) in new {
                if let Some(earlier) = written_out.remove(&name) {
                    let message = format!("{name} replaces the {name} of line {earlier}, which kubectl ignores");
                    self.note(Problem::warning("", message).at(key.line));
                }
                written_out.extend((!is_merge).then(|| (name.clone(), key.line)));
                fields.insert(name, field);
            }
        }
        Node { line, body: Body::Map(fields) }
    }

    fn entry(&self, key: &Node, value: Node) -> BTreeMap<String, Node> {
        let name = match key.value() {
            Value::String(name) => name,
            name @ (Value::Bool(_) | Value::Number(_)) => name.to_string(),
            _ => {
                self.note(Problem::error("", "a key must be text; is a template's {{ ... }} left in?").at(key.line));
                return BTreeMap::new();
            }
        };
        if let Some(written) = key.written().filter(|written| *written != name) {
            let message = format!("kubectl reads the key {written} as {name}; put it in quotes");
            self.note(Problem::warning("", message).at(key.line));
        }
        [(name, Node { line: key.line, ..value })].into()
    }

    /// In a list of maps, the first that has a key wins.
    fn merged(&self, value: Node) -> BTreeMap<String, Node> {
        let sources = if let Body::List(items) = value.body { items } else { vec![value] };
        let mut merged = BTreeMap::new();
        for source in sources.into_iter().rev() {
            match source.body {
                Body::Map(fields) => merged.extend(fields),
                _ => self.note(Problem::error("", "<< needs a map, or a list of maps").at(source.line)),
            }
        }
        merged
    }

    /// yaml_serde can mistake which value an alias means once an anchor has been defined again.
    fn warn_of_repeated_anchors(&self) {
        let words = || self.source.split(is_separator);
        let aliases: BTreeSet<_> = words().filter_map(|word| word.strip_prefix('*')).collect();
        let mut anchors = BTreeSet::new();
        for name in words().filter_map(|word| word.strip_prefix('&')) {
            if !name.is_empty() && aliases.contains(name) && !anchors.insert(name) {
                let line = self.line_at(name.as_ptr().addr() - self.source.as_ptr().addr());
                let message = format!("&{name} is defined again; rename it, or this check may misread *{name}");
                self.note(Problem::warning("", message).at(line));
            }
        }
    }
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || "[]{},".contains(character)
}

/// The tag that ends `before`, if a scalar follows it on the same line.
fn tag(before: &str, is_quoted: bool) -> Option<&str> {
    let before = if is_quoted { before.strip_suffix(['"', '\''])? } else { before };
    let mut words = before.trim_end_matches([' ', '\t']).rsplit(is_separator);
    let word = words.next().filter(|word| !word.starts_with('&')).or_else(|| words.next())?;
    (word.starts_with('!') && word.len() > 1 && !word.ends_with(':')).then_some(word)
}

/// Reads the part of the document that has this shape.
struct Part<'a>(&'a Reader<'a>, &'a Shape);

impl<'de> DeserializeSeed<'de> for Part<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        match self.1 {
            Shape::Nothing | Shape::Scalar => deserializer.deserialize_str(self),
            Shape::List(_) => deserializer.deserialize_seq(self),
            Shape::Map(_) => deserializer.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for Part<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("what the first pass found")
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Node, E> {
        Ok(self.0.borrowed_scalar(text))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        Ok(self.0.copied_scalar(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        for shape in self.1.parts() {
            items.extend(list.next_element_seed(Part(self.0, shape))?);
        }
        Ok(Node { line: items.first().map_or(self.0.line(), |item| item.line), body: Body::List(items) })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut entries = Vec::new();
        for [key, value] in self.1.parts().as_chunks().0 {
            entries.extend(map.next_entry_seed(Part(self.0, key), Part(self.0, value))?);
        }
        Ok(self.0.map(entries))
    }
}
