//! Notices an objective that comes from two kinds of line, such as `train Acc:` and `val Acc:`, whose values would be
//! ranked as one series. A kind is the words before the name, less the numbers and the other metrics' names.

use std::collections::BTreeSet;

use cultivar_model::{Metrics, text::clip};
use regex::Regex;

const CALENDAR: [&str; 21] = [
    "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep",
    "Oct", "Nov", "Dec", "AM", "PM",
];
const HELD_OUT: [&str; 4] = ["val", "eval", "dev", "test"];
const MOST_WORDS: usize = 16;
const QUOTE_BYTES: usize = 120;

pub struct Kinds {
    objective: String,
    /// Finds the name where it is given a value.
    mention: Regex,
    first: Option<Kind>,
    has_told: bool,
}

struct Kind {
    words: BTreeSet<String>,
    example: String,
}

impl Kinds {
    pub fn new(objective: &str) -> Self {
        let mention = format!(r#"(?:^|[^\w/.@-]){}['"]?\s*[=:]\s*[^\s{{]+"#, regex::escape(objective));
        let mention = Regex::new(&mention).expect("the name is escaped");
        Self { objective: objective.to_owned(), mention, first: None, has_told: false }
    }

    /// Takes a line that has the objective. Gives a warning, once.
    pub fn take(&mut self, text: &str, metrics: &Metrics) -> Option<String> {
        let mut from = 0;
        for found in self.mention.find_iter(text).take_while(|_| !self.has_told) {
            let kind = Kind {
                words: words(&text[from..found.start()], metrics),
                example: clip(text[from..found.end()].trim(), QUOTE_BYTES).into_owned(),
            };
            from = found.end();
            match &self.first {
                Some(first) if first.words != kind.words => {
                    let warning = self.describe(first, &kind);
                    self.has_told = true;
                    return Some(warning);
                }
                Some(_) => {}
                None => self.first = Some(kind),
            }
        }
        None
    }

    fn describe(&self, first: &Kind, second: &Kind) -> String {
        let own = || second.words.difference(&first.words).chain(first.words.difference(&second.words));
        let held_out = |start: &&str| own().find(|word| word.to_lowercase().starts_with(*start));
        let word = HELD_OUT.iter().find_map(held_out).or_else(|| own().next()).expect("the kinds differ");
        let pattern = format!(r"\b{word}\b.*?\b{}\W?\s*[=:]\s*([-+.\deE]+)", regex::escape(&self.objective));
        format!(
            "the objective is read from both {:?} and {:?}, which are ranked as one series. To take only the lines with \
             {word}, set metrics.stdout.pattern to '{pattern}'",
            first.example, second.example
        )
    }
}

fn words(text: &str, metrics: &Metrics) -> BTreeSet<String> {
    // A progress bar's timing changes its words with its speed.
    let text = text.split_once("%|").map_or(text, |(label, _)| label);
    let tokens = text.split(|character: char| !character.is_alphanumeric() && !"_/.@-".contains(character));
    let tokens = tokens.map(|token| token.trim_matches(['.', '-', '_']));
    let is_word = |token: &&str| {
        let is_known = metrics.keys().any(|name| name.trim_matches(['.', '-', '_']).eq_ignore_ascii_case(token))
            || CALENDAR.contains(token);
        token.chars().all(|it| it.is_alphabetic() || "_-".contains(it))
            && !is_known
            && !["", "nan", "inf"].contains(token)
    };
    tokens.filter(is_word).take(MOST_WORDS).map(str::to_owned).collect()
}
