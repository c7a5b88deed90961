//! Wording shared by status messages and Events.

use std::borrow::Cow;

/// `1 trial`, `2 trials`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Cuts the middle out of a text that is over `limit` bytes. A cause leads a message, and a traceback's point ends it.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    const GAP: &str = " … ";
    if text.len() <= limit {
        return text.into();
    }
    let room = limit - GAP.len();
    let (head, tail) = (room / 3, room - room / 3);
    format!("{}{GAP}{}", &text[..text.floor_char_boundary(head)], &text[text.ceil_char_boundary(text.len() - tail)..])
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_keeps_both_ends_within_the_limit() {
        let text = format!("cause {} point", "é".repeat(500));
        let clipped = clip(&text, 100);
        assert!(clipped.len() <= 100 && clipped.starts_with("cause ") && clipped.ends_with(" point"), "{clipped}");
    }
}
