//! Cuts a stream into the lines that a terminal would be left showing, for the sink to label and to read.

use std::mem::take;

pub const MAX_LINE_BYTES: usize = 256 << 10;

#[derive(Debug, PartialEq, Eq)]
pub struct Line {
    /// Without its ending.
    pub bytes: Vec<u8>,
    /// False for each piece of a line that is too long.
    pub whole: bool,
    /// The cursor went back instead of on, so something is drawn over it.
    pub redrawn: bool,
}

#[derive(Default)]
pub struct Lines {
    line: Vec<u8>,
    /// The last byte was `\r`. Text after that redraws the line, as a progress bar does; `\n` just ends it.
    returned: bool,
    cut: bool,
    gives_redrawn: bool,
}

impl Lines {
    /// Also gives each drawing of a line that is redrawn.
    pub fn with_redrawn() -> Self {
        Self { gives_redrawn: true, ..Self::default() }
    }
    pub fn feed(&mut self, chunk: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let (mut text, ending) = match piece.split_last() {
                Some((ending @ (b'\r' | b'\n'), text)) => (text, Some(*ending)),
                _ => (piece, None),
            };
            if !text.is_empty() && take(&mut self.returned) {
                let drawn = Line { redrawn: true, ..self.take_line() };
                lines.extend(Some(drawn).filter(|drawn| self.gives_redrawn && !drawn.bytes.is_empty()));
            }
            while let Some((fits, rest @ [_, ..])) = text.split_at_checked(MAX_LINE_BYTES - self.line.len()) {
                self.line.extend_from_slice(fits);
                lines.push(Line { bytes: take(&mut self.line), whole: false, redrawn: false });
                (text, self.cut) = (rest, true);
            }
            self.line.extend_from_slice(text);
            match ending {
                Some(b'\n') => lines.push(self.take_line()),
                Some(_) => self.returned = true,
                None => {}
            }
        }
        // A nested progress bar ends its drawing by moving up, and its next may be minutes away.
        if self.gives_redrawn && self.line.ends_with(b"\x1b[A") {
            lines.push(Line { redrawn: true, ..self.take_line() });
        }
        lines
    }

    /// The last line, if it had no newline.
    pub fn finish(&mut self) -> Option<Line> {
        Some(self.take_line()).filter(|line| !line.bytes.is_empty())
    }

    fn take_line(&mut self) -> Line {
        self.returned = false;
        Line { bytes: take(&mut self.line), whole: !take(&mut self.cut), redrawn: false }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn lines(stream: &[u8], chunk_size: usize) -> Vec<Line> {
        let mut lines = Lines::default();
        let mut found: Vec<_> = stream.chunks(chunk_size).flat_map(|chunk| lines.feed(chunk)).collect();
        found.extend(lines.finish());
        found
    }

    #[test]
    fn a_redrawn_line_counts_once_as_it_ended() {
        let found = lines(b"a\r\n\r 1%\r 50%\r100%\n\nb\r\r\nno newline\r", 3);
        let texts: Vec<_> = found.iter().map(|line| str::from_utf8(&line.bytes).unwrap()).collect();
        assert_eq!(texts, ["a", "100%", "", "b", "no newline"]);
    }

    #[test]
    fn a_line_that_is_too_long_comes_in_pieces_and_spoils_no_other() {
        let stream = [&vec![b'x'; MAX_LINE_BYTES][..], b"\n", &vec![b'x'; MAX_LINE_BYTES + 1], b"\nend"].concat();
        let found: Vec<_> = lines(&stream, 1000).iter().map(|line| (line.bytes.len(), line.whole)).collect();
        assert_eq!(found, [(MAX_LINE_BYTES, true), (MAX_LINE_BYTES, false), (1, false), (3, true)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn fuzz_lines_are_the_same_wherever_chunks_end(stream in "[ab\r\né]{0,60}", chunk_size in 1_usize..20) {
            let found = lines(stream.as_bytes(), chunk_size);
            prop_assert_eq!(&found, &lines(stream.as_bytes(), usize::MAX));
            for (line, printed) in found.iter().zip(stream.split('\n')) {
                prop_assert_eq!(&line.bytes, printed.trim_end_matches('\r').rsplit('\r').next().unwrap().as_bytes());
            }
        }
    }
}
