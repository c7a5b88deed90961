//! Keeps the values of the pod's Secrets out of what its programs print.
//!
//! That output goes to the pod's log, to the store and, after a failure, into status and Events, all of which more
//! people can read than the Secrets. This guards against accidents, such as a traceback that shows a URL with its
//! password. It can't stop a program that encodes a value.

use std::{
    fs,
    path::Path,
    sync::{Arc, LazyLock},
};

use aho_corasick::{AhoCorasick, MatchKind};
use cultivar_protocol::pod::{CREDENTIALS_DIR, SECRETS_DIR};
use serde_json::Value;
use walkdir::WalkDir;

const MARK: &[u8] = b"***";
/// Secrets also hold values such as `true` and `5432`, which would riddle the output with marks.
const SHORTEST_BYTES: usize = 8;

/// Masks one stream, wherever its chunks happen to end.
pub struct Mask {
    secrets: Arc<Secrets>,
    /// The end of the stream so far, which may be the start of a secret.
    held: Vec<u8>,
}

/// For the Secrets that the operator has mounted, as they were when first asked for.
impl Default for Mask {
    fn default() -> Self {
        static MOUNTED: LazyLock<Arc<Secrets>> =
            LazyLock::new(|| Arc::new(Secrets::read(&[SECRETS_DIR, CREDENTIALS_DIR].map(Path::new))));
        Self { secrets: MOUNTED.clone(), held: Vec::new() }
    }
}

impl Mask {
    /// What can be shown now.
    pub fn feed(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(chunk);
        self.release(false)
    }

    /// What was held back.
    pub fn flush(&mut self) -> Vec<u8> {
        self.release(true)
    }

    /// For a text that is complete.
    pub fn text(&mut self, text: &str) -> String {
        String::from_utf8_lossy(&[self.feed(text.as_bytes()), self.flush()].concat()).into()
    }

    /// Masks every text in a metric, which may be a list or a map.
    pub fn metric(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.metric(item)),
            Value::Object(entries) => entries.values_mut().for_each(|entry| self.metric(entry)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn release(&mut self, ended: bool) -> Vec<u8> {
        let text = std::mem::take(&mut self.held);
        let undecided_from = |start| if ended { text.len() } else { self.secrets.open_end(&text, start) };
        let (mut shown, mut done, mut undecided) = (Vec::with_capacity(text.len()), 0, undecided_from(0));
        for found in self.secrets.finder.find_iter(&text) {
            if found.start() >= undecided {
                break;
            }
            shown.extend_from_slice(&text[done..found.start()]);
            shown.extend_from_slice(MARK);
            done = found.end();
            if done > undecided {
                undecided = undecided_from(done);
            }
        }
        shown.extend_from_slice(&text[done..undecided]);
        self.held = text[undecided..].to_vec();
        shown
    }
}

struct Secrets {
    /// Sorted. A value of several lines counts line by line, since programs indent, prefix and escape them.
    lines: Vec<Vec<u8>>,
    finder: AhoCorasick,
}

impl Secrets {
    fn read(folders: &[&Path]) -> Self {
        let files = folders.iter().flat_map(WalkDir::new).flatten().filter(|entry| entry.file_type().is_file());
        Self::new(files.filter_map(|file| fs::read(file.path()).ok()))
    }

    fn new(values: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let mut lines = Vec::new();
        for value in values {
            let trimmed = value.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
            lines.extend(trimmed.filter(|line| line.len() >= SHORTEST_BYTES).map(<[u8]>::to_vec));
        }
        lines.sort();
        lines.dedup();
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&lines);
        Self { finder: finder.expect("a Secret holds at most 1 MiB"), lines }
    }

    /// The first place from `start` on where the rest of the text could still grow into a secret, or else its end.
    fn open_end(&self, text: &[u8], start: usize) -> usize {
        let longest = self.lines.iter().map(Vec::len).max().unwrap_or(0);
        let could_grow = |rest: &[u8]| {
            let next = self.lines.partition_point(|line| line.as_slice() <= rest);
            self.lines.get(next).is_some_and(|line| line.starts_with(rest))
        };
        let mut places = start.max(text.len().saturating_sub(longest))..text.len();
        places.find(|&place| could_grow(&text[place..])).unwrap_or(text.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask_of(values: &[&str]) -> Mask {
        Mask { secrets: Arc::new(Secrets::new(values.iter().map(|value| value.as_bytes().to_vec()))), held: Vec::new() }
    }

    #[test]
    fn a_secret_is_masked_wherever_the_chunks_end() {
        let text = "db://u:hunter2-hunter2@h hunter2-hunter2-long hunter2 true\n  second line\nhunter2-hunter2";
        for size in 1..=text.len() {
            let mut mask = mask_of(&["hunter2-hunter2\n", "hunter2-hunter2-long", "true", "first line\r\nsecond line"]);
            let mut shown: Vec<u8> = text.as_bytes().chunks(size).flat_map(|chunk| mask.feed(chunk)).collect();
            shown.extend(mask.flush());
            assert_eq!(String::from_utf8(shown).unwrap(), "db://u:***@h *** hunter2 true\n  ***\n***", "by {size}");
        }
    }

    #[test]
    fn a_secret_is_masked_at_any_depth_of_a_metric() {
        let metric = |password: &str| serde_json::json!([1, password, {"url": format!("db://u:{password}@h")}]);
        let mut value = metric("hunter2-hunter2");
        mask_of(&["hunter2-hunter2"]).metric(&mut value);
        assert_eq!(value, metric("***"));
    }

    #[test]
    fn only_the_start_of_a_secret_is_held_back() {
        let mut mask = mask_of(&["hunter2-hunter2"]);
        assert_eq!(mask.feed(b"50% done"), b"50% done");
        assert_eq!(mask.feed(b", hunt"), b", ");
        assert_eq!(mask.feed(b"ing"), b"hunting");
        assert_eq!(mask_of(&[]).feed(b"hunt"), b"hunt");
    }
}
