//! Finds `name=value`, `name: value` and the entries of JSON objects and Python dicts, wherever they stand in a line.

use cultivar_model::Metrics;
use serde_json::Value;

use super::number;

/// A structured logger puts the program's own words under one of these keys.
const MESSAGE_KEYS: [&str; 3] = ["message", "msg", "event"];
const LOG_LEVELS: [&str; 6] = ["TRACE", "DEBUG", "INFO", "WARN", "WARNING", "ERROR"];
/// Deeper dicts are passed over.
const MAX_DEPTH: usize = 8;

/// Where a name comes twice, the later value counts.
pub fn scan(line: &str, objective: &str) -> Metrics {
    let mut scanner = Scanner { objective, metrics: Metrics::new() };
    scanner.text(line, 0);
    scanner.metrics
}

struct Scanner<'a> {
    objective: &'a str,
    metrics: Metrics,
}

impl Scanner<'_> {
    fn text(&mut self, mut rest: &str, depth: usize) {
        // `INFO:root:1 GPU` and `train.py:42` look like `loss:0.5`, so that form counts only if the objective has it.
        let tight = format!("{}:", self.objective);
        let is_tight = rest.match_indices(&tight).any(|(at, _)| !rest[at + tight.len()..].starts_with(' '));
        while let Some(at) = rest.find(['=', ':', '{']) {
            let (before, sign, after) = (&rest[..at], &rest[at..=at], &rest[at + 1..]);
            rest = after;
            if sign == "{" {
                rest = self.entries(after, "", depth);
            } else if let Some(name) = self.name_ending(before)
                && (sign == "=" || !LOG_LEVELS.contains(&name))
                && (sign == "=" || after.starts_with(char::is_whitespace) || self.may_be_tight(name, is_tight))
                && let Some((value, after)) = number::leading(after.trim_start())
            {
                self.metrics.insert(name.to_owned(), value);
                rest = after;
            }
        }
    }

    fn may_be_tight(&self, name: &str, line_is_tight: bool) -> bool {
        name == self.objective || (line_is_tight && !name.contains('.'))
    }

    /// The name that the text ends with. The objective is known in any spelling, even with spaces.
    fn name_ending<'t>(&self, text: &'t str) -> Option<&'t str> {
        let is_part = |character: char| character.is_alphanumeric() || "_/.-@".contains(character);
        let text = text.trim_end();
        let text = text.strip_suffix(['\'', '"']).unwrap_or(text);
        // Dots may lead up to a name, as in `Evaluating...accuracy=0.9`.
        let text = text.rsplit("..").next()?;
        if let Some(before) = text.strip_suffix(self.objective).filter(|before| !before.ends_with(is_part)) {
            return Some(&text[before.len()..]);
        }
        // So a flag such as `--lr=0.1`, in an echoed command line, is none.
        let name = &text[text.trim_end_matches(is_part).len()..];
        name.starts_with(|first: char| first.is_alphabetic() || first == '_').then_some(name)
    }

    /// Reads from just after a `{` for as long as entries follow, and gives the rest. Nested names are joined by `/`.
    fn entries<'t>(&mut self, mut rest: &'t str, prefix: &str, depth: usize) -> &'t str {
        loop {
            rest = rest.trim_start_matches(|next: char| next.is_whitespace() || next == ',');
            if let Some(after) = rest.strip_prefix('}') {
                return after;
            }
            let Some((key, after)) = key(rest) else { return rest };
            let name = format!("{prefix}{key}");
            rest = if let Some(inner) = after.strip_prefix('{').filter(|_| depth < MAX_DEPTH) {
                self.entries(inner, &format!("{name}/"), depth + 1)
            } else if let Some((value, after)) = entry_number(after) {
                self.metrics.insert(name, value);
                after
            } else if let Some((words, after)) = quoted(after).filter(|_| depth == 0 && MESSAGE_KEYS.contains(&&*key)) {
                self.text(&words, depth + 1);
                after
            } else {
                after_value(after)
            };
        }
    }
}

/// A quoted key or a number, and what follows its colon.
fn key(text: &str) -> Option<(String, &str)> {
    let (key, after) = quoted(text).or_else(|| {
        let after = text.trim_start_matches(|next: char| next.is_ascii_digit());
        (after.len() < text.len()).then(|| (text[..text.len() - after.len()].to_owned(), after))
    })?;
    Some((key, after.trim_start().strip_prefix(':')?.trim_start()))
}

fn entry_number(text: &str) -> Option<(Value, &str)> {
    number::leading(text).filter(|(_, after)| after.trim_start().chars().next().is_none_or(|next| ",}".contains(next)))
}

/// The content of the string that the text begins with, and what follows it.
fn quoted(text: &str) -> Option<(String, &str)> {
    let quote = text.chars().next().filter(|first| matches!(first, '\'' | '"'))?;
    let mut escaped = false;
    let length = text[1..].find(|next| {
        let ends = next == quote && !escaped;
        escaped = next == '\\' && !escaped;
        ends
    })?;
    let (string, after) = text.split_at(length + 2);
    let content = &string[1..=length];
    let unescaped = content.contains('\\').then(|| serde_json::from_str(string).ok()).flatten();
    Some((unescaped.unwrap_or_else(|| content.to_owned()), after))
}

/// Passes over a value of any kind, up to the comma or brace that ends it.
fn after_value(mut rest: &str) -> &str {
    let mut depth = 0_usize;
    while let Some(at) = rest.find(['\'', '"', ',', '(', '[', '{', ')', ']', '}']) {
        rest = &rest[at..];
        match rest.as_bytes()[0] {
            b'\'' | b'"' => {
                rest = quoted(rest).map_or("", |(_, after)| after);
                continue;
            }
            b',' | b'}' if depth == 0 => return rest,
            b'(' | b'[' | b'{' => depth += 1,
            b',' => {}
            _ => depth = depth.saturating_sub(1),
        }
        rest = &rest[1..];
    }
    ""
}
