//! `metrics.stdout.pattern`: a user's regular expression, and what its groups stand for.

use regex::Regex;
use regex_syntax::{
    ast::{ErrorKind, parse::Parser},
    hir::{Hir, HirKind},
};

pub struct Pattern {
    pub regex: Regex,
    /// The numbers of the groups that lie inside no other. Katib's patterns nest more within a value.
    pub outer_groups: Vec<usize>,
}

impl Pattern {
    /// Fails with the cause. As in Go and Python, a `{` that begins no repetition stands for itself.
    pub fn new(written: &str) -> Result<Self, String> {
        let mut text = written.to_owned();
        while let Some(at) = stray_brace(&text) {
            text.insert(at, '\\');
        }
        // The lines before the last repeat the pattern and point into it.
        let cause = |error: String| error.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
        let syntax = regex_syntax::parse(&text).map_err(|error| cause(error.to_string()))?;
        let regex = Regex::new(&text).map_err(|error| cause(error.to_string()))?;
        Ok(Self { regex, outer_groups: outer_groups(&syntax) })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.regex.capture_names().flatten()
    }
}

fn stray_brace(text: &str) -> Option<usize> {
    let error = Parser::new().parse(text).err()?;
    let start = error.span().start.offset;
    let at = match error.kind() {
        ErrorKind::RepetitionMissing | ErrorKind::RepetitionCountUnclosed => start,
        ErrorKind::RepetitionCountDecimalEmpty => text[..start].rfind('{')?,
        _ => return None,
    };
    // Python reads `{,3}` as a repetition, so it must not pass for text.
    text[at..].strip_prefix('{').filter(|rest| !rest.starts_with(',')).map(|_| at)
}

fn outer_groups(syntax: &Hir) -> Vec<usize> {
    match syntax.kind() {
        HirKind::Capture(group) => vec![group.index as usize],
        other => other.subs().iter().flat_map(outer_groups).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_groups_do_not_count() {
        assert_eq!(Pattern::new(r"((\w+) \w+) : (?:((\d+)(\.\d+)?))?").unwrap().outer_groups, [1, 3]);
    }

    #[test]
    fn a_brace_is_text_unless_it_begins_a_repetition() {
        let pattern = Pattern::new(r"{name: \w{3}, at {'x': (\S+)}} {").unwrap();
        assert_eq!(&pattern.regex.captures("{name: acc, at {'x': 0.5}} {").unwrap()[1], "0.5");
        assert!(Pattern::new(r"(\d{,3})").is_err() && Pattern::new("*(a)").is_err());
    }
}
