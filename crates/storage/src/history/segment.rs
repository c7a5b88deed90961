//! The log's files. Their names alone say which rows count, and which files can be merged or deleted.
//!
//! A segment says: "after iteration A come these rows, and no others". The log is its segments applied in the order of
//! their ids. So going back to a checkpoint and merging are both just one more segment, which hides older ones, and a
//! run that was written off can never hide a row of its successor's.

use std::fmt;

use cultivar_model::CheckpointId;

use crate::Digest;

/// What a merge may grow to, and what is read at a time.
pub const FULL_BYTES: u64 = 1 << 20;
/// How many segments are worth a merge, the new rows included.
const MERGED_AT_ONCE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    /// The run that wrote it, and its place among that run's segments.
    pub id: CheckpointId,
    pub after: u64,
    /// Its last row's iteration, or `after` if it has none.
    pub through: u64,
    pub size: u64,
    pub crc: u64,
}

impl Segment {
    pub fn of(id: CheckpointId, after: u64, through: u64, lines: &[u8]) -> Self {
        let digest = Digest::of(lines);
        Self { id, after, through, size: digest.size, crc: digest.crc() }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let [id, iterations, digest] = name.strip_suffix(".jsonl")?.split('_').collect::<Vec<_>>().try_into().ok()?;
        let ((after, through), (size, crc)) = (iterations.split_once('-')?, digest.split_once('-')?);
        let segment = Self {
            id: id.parse().ok()?,
            after: after.parse().ok()?,
            through: through.parse().ok()?,
            size: size.parse().ok()?,
            crc: u64::from_str_radix(crc, 16).ok()?,
        };
        (segment.after <= segment.through && segment.to_string() == name).then_some(segment)
    }

    pub fn holds(&self, lines: &[u8]) -> bool {
        Self::of(self.id, self.after, self.through, lines) == *self
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, after, through, size, crc } = self;
        write!(f, "{id}_{after}-{through}_{size}-{crc:016x}.jsonl")
    }
}

/// A stretch of the history, and where its rows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub after: u64,
    pub through: u64,
    /// Absent where the log has nothing, so that only `result.json` can have them.
    pub segment: Option<Segment>,
}

/// The history that sorted segments add up to, oldest first. A segment that is in no span is hidden for good.
pub fn spans(segments: &[Segment]) -> Vec<Span> {
    let (mut spans, mut limit) = (Vec::new(), None);
    for segment in segments.iter().rev() {
        let through = match limit {
            Some(limit) if segment.after >= limit => continue,
            Some(limit) if segment.through < limit => {
                spans.push(Span { after: segment.through, through: limit, segment: None });
                segment.through
            }
            Some(limit) => limit,
            None => segment.through,
        };
        spans.push(Span { after: segment.after, through, segment: Some(*segment) });
        limit = Some(segment.after);
    }
    spans.extend(limit.filter(|limit| *limit > 0).map(|through| Span { after: 0, through, segment: None }));
    spans.reverse();
    spans
}

/// The last spans, if it is time to merge them with `bytes` of new rows.
///
/// One is taken only if those after it are as large together, so a row is rewritten once each time its file doubles.
pub fn due_for_merge(spans: &[Span], mut bytes: u64) -> &[Span] {
    let is_taken = |span: &&Span| {
        let Some(Segment { size, .. }) = span.segment else { return false };
        // Rows differ a little in length.
        let is_small = size <= bytes.saturating_add(bytes / 2);
        bytes = bytes.saturating_add(size);
        is_small && bytes <= FULL_BYTES
    };
    let count = spans.iter().rev().take_while(is_taken).count();
    if count + 1 < MERGED_AT_ONCE { &[] } else { &spans[spans.len() - count..] }
}

#[cfg(test)]
mod tests {
    use cultivar_model::Run;
    use proptest::prelude::*;

    use super::*;

    fn segment(sequence: u64, after: u64, through: u64, size: u64) -> Segment {
        Segment {
            id: CheckpointId { run: Run { incarnation: 1, number: 2 }, sequence },
            after,
            through,
            size,
            crc: 255,
        }
    }

    #[test]
    fn a_name_says_all_and_a_strangers_file_is_no_segment() {
        let name = "001-0002-000003_4-9_700-00000000000000ff.jsonl";
        assert_eq!(
            (Segment::parse(name), segment(3, 4, 9, 700).to_string()),
            (Some(segment(3, 4, 9, 700)), name.into())
        );
        for other in ["notes.jsonl", &name.replace("4-9", "9-4"), &name.replace("_4", "_04"), &format!("{name}.bak")] {
            assert_eq!(Segment::parse(other), None, "{other}");
        }
    }

    proptest! {
        #[test]
        fn spans_give_each_row_from_the_last_segment_that_wrote_it(stretches: Vec<(u8, u8)>) {
            let (mut segments, mut writers) = (Vec::new(), Vec::new());
            for (sequence, (after, length)) in (1..).zip(stretches) {
                let new = segment(sequence, after.into(), u64::from(after) + u64::from(length), 0);
                writers.resize(after.into(), None);
                writers.extend(vec![Some(new); length.into()]);
                segments.push(new);
            }
            let found = spans(&segments);
            let rows = found.iter().flat_map(|span| (span.after..span.through).map(|_| span.segment));
            prop_assert_eq!(rows.collect::<Vec<_>>(), writers);
            segments.retain(|segment| found.iter().any(|span| span.segment == Some(*segment)));
            prop_assert_eq!(spans(&segments), found);
        }
    }

    #[test]
    fn merging_keeps_the_files_few_and_the_bytes_for_each_row_flat() {
        let write = |rows: u64| {
            let (mut segments, mut written, mut total) = (Vec::new(), 0, 0);
            for row in 1..=rows {
                let (found, size) = (spans(&segments), 900 + row * 7919 % 300);
                let merged = due_for_merge(&found, size);
                segments.truncate(segments.len() - merged.len());
                let whole = size + merged.iter().map(|span| span.segment.unwrap().size).sum::<u64>();
                segments.push(segment(row, merged.first().map_or(row - 1, |span| span.after), row, whole));
                (written, total) = (written + whole, total + size);
                assert!(segments.len() as u64 <= 20 + 3 * total / FULL_BYTES, "{} at row {row}", segments.len());
            }
            written / rows
        };
        assert!(write(20_000) < 2 * write(200));
    }
}
