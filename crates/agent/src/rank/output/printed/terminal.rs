//! Takes out of a line what was meant for the terminal, and finds progress bars.

use std::borrow::Cow;

const ESCAPE: char = '\x1b';

/// A nested progress bar is drawn on a line below, and then moves back up.
pub fn is_nested(line: &str) -> bool {
    line.ends_with("\x1b[A")
}

/// Nothing for a line that isn't rank 0's.
pub fn plain_text(line: &str) -> Option<Cow<'_, str>> {
    let text = if line.contains([ESCAPE, '\x08']) { Cow::Owned(without_controls(line)) } else { Cow::Borrowed(line) };
    (!is_another_ranks(&text)).then_some(text)
}

fn without_controls(line: &str) -> String {
    let (mut text, mut characters) = (String::with_capacity(line.len()), line.chars().peekable());
    while let Some(character) = characters.next() {
        match character {
            // Colours and cursor movements: `ESC [`, parameters, and one final character.
            ESCAPE if characters.next_if_eq(&'[').is_some() => _ = characters.find(|last| ('@'..='~').contains(last)),
            ESCAPE | '\x08' => {}
            _ => text.push(character),
        }
    }
    text
}

/// Under a launcher a pod's ranks share one stream, and `torchrun --tee` and PyTorch's loggers say whose a line is.
fn is_another_ranks(text: &str) -> bool {
    let tag = text.strip_prefix("[default").or_else(|| text.strip_prefix("[rank"));
    tag.and_then(|tag| tag.split_once("]:")?.0.parse::<u32>().ok()).is_some_and(|rank| rank != 0)
}

/// One drawing of a tqdm bar: `Epoch 1:  40%|████      | 4/10 [00:01<00:02, 3.1it/s, loss=0.7]`.
pub struct Bar<'a> {
    pub label: &'a str,
    pub is_full: bool,
    pub text: &'a str,
}

/// The bar that the text begins with, and the rest. A bar has no newline of its own, so what is logged while it runs
/// follows it on the line.
pub fn split_bar(text: &str) -> (Option<Bar<'_>>, &str) {
    let split = || {
        let (before, drawn) = text.split_once("%|")?;
        let label =
            Some(before.trim_end_matches(|last: char| last.is_ascii_digit())).filter(|label| *label != before)?;
        let rest = drawn.split_once('|')?.1.split_once(']').map_or("", |(_, rest)| rest);
        let bar = Bar { label: label.trim(), is_full: before.ends_with("100"), text: &text[..text.len() - rest.len()] };
        Some((Some(bar), rest))
    };
    split().unwrap_or((None, text))
}
