//! Keeps users' text from steering the terminal.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Write},
};

/// One line of text, with control characters spelled out.
pub fn plain(text: &str) -> Cow<'_, str> {
    spell_out(text, steers)
}

/// Like [`plain`], but line ends and tabs stay.
pub fn plain_lines(text: &str) -> Cow<'_, str> {
    spell_out(text, |character| steers(character) && !matches!(character, '\n' | '\t'))
}

/// A program's output without its colours and cursor movements. Progress bars keep their carriage returns.
pub(crate) fn plain_log(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let text = console::strip_ansi_codes(&text);
    spell_out(&text, |character| steers(character) && !matches!(character, '\n' | '\t' | '\r')).into_owned()
}

/// Tells the user something on stderr, which may well be closed.
pub(crate) fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", plain_lines(&message.to_string()));
}

pub(crate) fn warn(message: impl Display) {
    say(format_args!("Warning: {message}"));
}

/// Starts a control sequence, moves the cursor, or reverses the text that follows.
pub(crate) fn steers(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn spell_out(text: &str, unwanted: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&unwanted) {
        return text.into();
    }
    let mut spelled = String::with_capacity(text.len());
    for character in text.chars() {
        if unwanted(character) { spelled.extend(character.escape_default()) } else { spelled.push(character) }
    }
    spelled.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_are_spelled_out_and_other_text_is_left_alone() {
        assert_eq!(plain("a\u{1b}[2J\u{9b}\u{202e}\r\n損失 é"), r"a\u{1b}[2J\u{9b}\u{202e}\r\n損失 é");
        assert_eq!(plain_lines("a\n\tb\r\u{7}"), "a\n\tb\\r\\u{7}");
    }

    #[test]
    fn a_log_loses_its_colours_and_can_neither_set_the_title_nor_the_clipboard() {
        assert_eq!(plain_log(b"\x1b[32mok\x1b[0m 10%\r20%\n\xff"), "ok 10%\r20%\n\u{fffd}");
        let shown = plain_log(b"\x1b]0;title\x07\x1b]52;c;cm0=\x1b\\\x1bP+q\x1b\\");
        assert!(!shown.contains(char::is_control), "{shown:?}");
    }
}
