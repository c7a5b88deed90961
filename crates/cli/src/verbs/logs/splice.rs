//! Makes one stream of the copies that a log goes through, so that each line is shown once.
//!
//! Each run starts from the stored copy, which may lack the last lines of a pod that was lost. A long log loses its
//! older half. The stored copy comes last.

use cultivar_protocol::reader::CUT_MARK;

/// How much of a cut log's start must be seen again, to tell where it was cut.
const PROBE_BYTES: usize = 1024;

#[derive(Default)]
pub struct Splice {
    /// The log as far as it has been shown.
    known: Vec<u8>,
}

impl Splice {
    /// What is new in `copy`, which is a whole file as far as it has been read.
    pub fn news<'a>(&mut self, copy: &'a [u8]) -> &'a [u8] {
        if let Some(kept) =
            copy.strip_prefix(CUT_MARK).filter(|_| !self.known.is_empty() && !copy.starts_with(&self.known))
        {
            if kept.len() < PROBE_BYTES {
                return &[];
            }
            self.cut_like(kept);
        }
        let from = if copy.starts_with(&self.known) {
            self.known.len()
        } else if self.known.starts_with(copy) {
            return &[];
        } else {
            let shared = copy.iter().zip(&self.known).take_while(|(new, old)| new == old).count();
            copy[..shared].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)
        };
        self.known.truncate(from);
        self.known.extend_from_slice(&copy[from..]);
        &copy[from..]
    }

    fn cut_like(&mut self, kept: &[u8]) {
        let find = |from: usize| {
            let found = self.known[from..].windows(PROBE_BYTES).position(|window| *window == kept[..PROBE_BYTES]);
            found.map(|position| from + position)
        };
        // Output may repeat itself, so look first where all that was shown would still be there.
        if let Some(start) = find(self.known.len().saturating_sub(kept.len())).or_else(|| find(0)) {
            self.known.splice(..start, CUT_MARK.iter().copied());
        }
    }
}

/// Up to the last line end. A progress bar's line ends with a carriage return.
pub fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')).map_or(0, |end| end + 1)]
}

pub fn last_lines(bytes: &[u8], count: usize) -> &[u8] {
    let length: usize = bytes.split_inclusive(|&byte| byte == b'\n').rev().take(count).map(<[u8]>::len).sum();
    &bytes[bytes.len() - length..]
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn shown(copies: &[&[u8]]) -> String {
        let mut splice = Splice::default();
        String::from_utf8(copies.iter().flat_map(|copy| splice.news(copy).to_vec()).collect()).unwrap()
    }

    fn steps(range: Range<u32>) -> Vec<u8> {
        range.flat_map(|step| format!("step {step}\n").into_bytes()).collect()
    }

    #[test]
    fn a_restored_or_stored_copy_repeats_nothing() {
        assert_eq!(shown(&[b"a\n", b"a\nb\n", b"", b"a\n", b"a\nb\nc\n", b"a\nb\nc\n"]), "a\nb\nc\n");
    }

    #[test]
    fn a_run_that_starts_from_an_older_copy_is_shown_from_where_it_differs() {
        assert_eq!(shown(&[b"a\nstep 2\n", b"a\n", b"a\nstarting\n", b"a\nstarting\nz\n"]), "a\nstep 2\nstarting\nz\n");
    }

    #[test]
    fn a_cut_goes_unnoticed_even_if_it_is_caught_half_done() {
        let cut = |range| [CUT_MARK, &steps(range)].concat();
        let copies = [steps(0..1000), cut(500..500), cut(500..700), cut(500..1010), cut(500..1500), cut(1000..1501)];
        assert_eq!(shown(&copies.each_ref().map(Vec::as_slice)).as_bytes(), steps(0..1501));
    }

    #[test]
    fn a_gap_is_marked() {
        let later = [CUT_MARK, &steps(5000..6000)].concat();
        assert_eq!(shown(&[&steps(0..1000), &later]).as_bytes(), [steps(0..1000), later].concat());
    }

    #[test]
    fn the_tail_counts_an_unfinished_line() {
        assert_eq!([0, 2, 9].map(|count| last_lines(b"a\nb\nc", count)), [&b""[..], b"b\nc", b"a\nb\nc"]);
    }
}
