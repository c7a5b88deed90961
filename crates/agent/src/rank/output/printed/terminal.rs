//! Takes out of a line what was meant for the terminal, or was still to be redrawn.

use std::borrow::Cow;

const ESCAPE: char = '\x1b';

/// Nothing for a line that can't be rank 0's last word on anything.
pub fn settled_text(line: &str) -> Option<Cow<'_, str>> {
    // A nested progress bar is drawn on the next line and then moves back up.
    if line.ends_with("\x1b[A") {
        return None;
    }
    let text = if line.contains([ESCAPE, '\x08']) { Cow::Owned(without_controls(line)) } else { Cow::Borrowed(line) };
    if is_another_ranks(&text) {
        return None;
    }
    Some(match after_unfinished_bar(&text) {
        Some(rest) => Cow::Owned(rest.to_owned()),
        None => text,
    })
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

/// A tqdm bar has no newline of its own, so what is logged while it runs follows it on the line:
/// ` 40%|████      | 4/10 [00:01<00:02, 3.1it/s, loss=0.7]epoch 1 loss=0.6`.
fn after_unfinished_bar(text: &str) -> Option<&str> {
    let (before, bar) = text.split_once("%|")?;
    let running = before.ends_with(|last: char| last.is_ascii_digit()) && !before.ends_with("100");
    let (_, after) = bar.split_once('|').filter(|_| running)?;
    Some(after.split_once(']').map_or("", |(_, rest)| rest))
}
