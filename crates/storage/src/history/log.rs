//! Reading a trial's rows a page at a time, while its run may be adding to them and merging them.

use std::collections::BTreeMap;

use bytes::Bytes;
use cultivar_model::{
    Run,
    results::{Row, json},
};
use serde::{Deserialize, Serialize};

use super::{
    FOLDER, RESULT, lines,
    segment::{self, FULL_BYTES, Segment, Span},
};
use crate::{
    Result, Store, key,
    tasks::{PARALLEL_FILES, in_parallel},
};

/// No row is this long, so a line of `result.json` that is can be passed over.
const LONGEST_LINE: u64 = 16 << 20;

/// A trial's rows. Those that have no segment, such as all that 0.1.0 wrote, are read from `result.json`.
#[derive(Debug)]
pub struct Log {
    pub(super) store: Store,
    pub(super) trial_folder: String,
    /// Sorted.
    pub(super) segments: Vec<Segment>,
    /// The contents of a few, which a recorder has just written.
    pub(super) recent: BTreeMap<Segment, Bytes>,
    /// A checkpoint shows that there are rows up to here.
    pub(super) expected: u64,
}

/// Where a page begins. The default is the start. It stays good when segments are merged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// The iteration that earlier pages went up to.
    after: u64,
    /// How much of `result.json` they have used.
    offset: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// Whole lines as in `result.json`, up to about 1 MiB of them. A page may be empty and yet not be the last.
    pub lines: Vec<u8>,
    pub next: Option<Cursor>,
    /// What was found damaged and could not be made good.
    pub damage: Vec<String>,
}

impl Log {
    pub async fn open(store: &Store, trial_folder: &str) -> Result<Self> {
        let mut log = Self::unlisted(store, &key::normalize(trial_folder)?);
        log.list().await?;
        Ok(log)
    }

    pub(super) fn unlisted(store: &Store, trial_folder: &str) -> Self {
        let (store, trial_folder) = (store.clone(), trial_folder.to_owned());
        Self { store, trial_folder, segments: Vec::new(), recent: BTreeMap::new(), expected: 0 }
    }

    pub(super) async fn list(&mut self) -> Result<()> {
        let names = self.store.list_files(&self.key(FOLDER)).await?;
        self.segments = names.iter().filter_map(|name| Segment::parse(name)).collect();
        self.segments.sort();
        Ok(())
    }

    pub(super) fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.trial_folder)
    }

    pub(super) fn segment_key(&self, segment: &Segment) -> String {
        self.key(&format!("{FOLDER}/{segment}"))
    }

    /// The latest run that has written a segment. A run with a lower number could add no rows.
    pub fn last_run(&self) -> Option<Run> {
        self.segments.last().map(|last| last.id.run)
    }

    /// The last iteration, if segments tell.
    pub(super) fn end(&self) -> Option<u64> {
        self.segments.last().map(|last| last.through)
    }

    /// Hands over every row in order. Gives what was found damaged.
    pub async fn for_each_row(&mut self, mut take: impl FnMut(Row)) -> Result<Vec<String>> {
        self.for_each_page(|page| {
            lines::split(page).filter_map(json::decode).for_each(&mut take);
            Ok(())
        })
        .await
    }

    pub(super) async fn for_each_page(&mut self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<Vec<String>> {
        let (mut next, mut damage) = (Some(Cursor::default()), Vec::new());
        while let Some(cursor) = next {
            let page = self.page(cursor).await?;
            take(&page.lines)?;
            damage.extend(page.damage);
            next = page.next;
        }
        Ok(damage)
    }

    pub async fn page(&mut self, cursor: Cursor) -> Result<Page> {
        loop {
            let (listed, spans) = (self.segments.clone(), self.spans_after(cursor.after));
            let (page, is_in_doubt) = match spans.first() {
                None => return Ok(Page::default()),
                Some(span @ Span { segment: None, .. }) => {
                    let page = self.fill_gap(span, cursor, spans.len() == 1).await?;
                    let is_in_doubt = !page.damage.is_empty();
                    (page, is_in_doubt)
                }
                Some(_) => self.read_segments(&spans, cursor).await?,
            };
            // A merge may have taken a file away since the listing, or in the middle of it.
            if is_in_doubt {
                self.list().await?;
            }
            if self.segments == listed {
                return Ok(page);
            }
        }
    }

    fn spans_after(&self, after: u64) -> Vec<Span> {
        let mut spans = segment::spans(&self.segments);
        match self.end() {
            None => spans.push(Span { after: 0, through: u64::MAX, segment: None }),
            Some(end) if end < self.expected => spans.push(Span { after: end, through: self.expected, segment: None }),
            Some(_) => {}
        }
        spans.retain(|span| span.through > after.max(span.after));
        spans
    }

    /// Also tells whether a file was missing.
    async fn read_segments(&self, spans: &[Span], cursor: Cursor) -> Result<(Page, bool)> {
        let mut bytes = 0_u64;
        let fitting = spans.iter().take(4 * PARALLEL_FILES).map_while(|span| {
            let (segment, is_first) = (span.segment?, bytes == 0);
            bytes = bytes.saturating_add(segment.size);
            (is_first || bytes <= FULL_BYTES).then_some((span, segment))
        });
        let fitting: Vec<_> = fitting.collect();
        let contents = in_parallel(PARALLEL_FILES, fitting.iter().map(|(_, segment)| self.fetch(*segment))).await?;
        let (mut page, is_missing) = (Page::default(), contents.iter().any(Option::is_none));
        for ((span, segment), content) in fitting.iter().zip(contents) {
            let (mut content, after) = (content.unwrap_or_default(), span.after.max(cursor.after));
            let mut is_sound = segment.holds(&content);
            if !is_sound && let Some(copy) = self.copy_in_results(segment).await? {
                (content, is_sound) = (copy, true);
            }
            if is_sound && (after, span.through) == (segment.after, segment.through) {
                page.lines.extend_from_slice(&content);
            } else {
                page.lines.extend(lines::pick(&content, after, span.through).lines);
            }
            if !is_sound {
                let (key, rows) = (self.segment_key(segment), describe(after, span.through));
                page.damage.push(format!("{key} doesn't match its checksum, so {rows} may be missing or wrong"));
            }
        }
        let last = fitting.last().filter(|_| fitting.len() < spans.len());
        page.next = last.map(|(span, _)| Cursor { after: span.through, ..cursor });
        Ok((page, is_missing))
    }

    pub(super) async fn fetch(&self, segment: Segment) -> Result<Option<Bytes>> {
        match self.recent.get(&segment) {
            Some(content) => Ok(Some(content.clone())),
            None => self.store.get(&self.segment_key(&segment)).await,
        }
    }

    /// The segment's very content, if `result.json` has it. That file may also have rows that were rolled back since.
    async fn copy_in_results(&self, segment: &Segment) -> Result<Option<Bytes>> {
        let (mut next, mut copy) = (Some(Cursor { after: segment.after, offset: 0 }), Vec::new());
        while let Some(cursor) = next.filter(|_| (copy.len() as u64) < segment.size) {
            let (picked, offset) = self.read_results(cursor, segment.through).await?;
            copy.extend(picked.lines);
            next = offset.map(|offset| Cursor { after: picked.last, offset });
        }
        Ok(segment.holds(&copy).then(|| copy.into()))
    }

    async fn fill_gap(&self, span: &Span, cursor: Cursor, is_last: bool) -> Result<Page> {
        let (picked, offset) = self.read_results(cursor, span.through).await?;
        let (key, mut damage) = (self.key(RESULT), Vec::new());
        if picked.unreadable > 0 {
            let lines = if picked.unreadable == 1 { "line" } else { "lines" };
            damage.push(format!("{} {lines} of {key} can't be read", picked.unreadable));
        }
        if let Some(offset) = offset {
            return Ok(Page { lines: picked.lines, next: Some(Cursor { after: picked.last, offset }), damage });
        }
        let through = if span.through == u64::MAX { self.expected } else { span.through };
        if picked.last < through {
            damage.push(format!("{} are missing from {}", describe(picked.last, through), self.trial_folder));
        } else if span.after > 0 {
            let (folder, rows) = (self.key(FOLDER), describe(span.after, through));
            damage.push(format!("{rows} are missing from {folder}, so those in {RESULT} stand in"));
        }
        let next = (!is_last).then_some(Cursor { after: span.through, ..cursor });
        Ok(Page { lines: picked.lines, next, damage })
    }

    /// The rows in the next piece of `result.json`, and where the following piece begins if it may have more.
    async fn read_results(&self, cursor: Cursor, through: u64) -> Result<(lines::Picked, Option<u64>)> {
        let mut length = FULL_BYTES;
        loop {
            let range = cursor.offset..cursor.offset.saturating_add(length);
            let text = self.store.get_range(&self.key(RESULT), range).await?.unwrap_or_default();
            let is_end = (text.len() as u64) < length;
            let used = match text.iter().rposition(|&byte| byte == b'\n') {
                Some(line_end) if !is_end => line_end + 1,
                None if !is_end && length < LONGEST_LINE => {
                    length *= 2;
                    continue;
                }
                _ => text.len(),
            };
            let picked = lines::pick(&text[..used], cursor.after, through);
            let is_done = is_end || picked.is_past || picked.last == through;
            return Ok((picked, (!is_done).then_some(cursor.offset + used as u64)));
        }
    }
}

fn describe(after: u64, through: u64) -> String {
    format!("the rows of iterations {} to {through}", after + 1)
}
