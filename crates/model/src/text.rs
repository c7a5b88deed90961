//! Keeps what a program or a store said within the size of a message.

use std::borrow::Cow;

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

/// How many bytes it takes in an object or a message.
pub fn json_size(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).expect("every key is a string").len()
}

/// [Clips](clip) a text so that it takes at most twice `limit` bytes as JSON, where a control character takes six.
pub fn fit(text: &mut String, limit: usize) {
    let clipped = clip(text, limit);
    *text = if json_size(&clipped) > 2 * limit { clip(text, limit / 3) } else { clipped }.into_owned();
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
