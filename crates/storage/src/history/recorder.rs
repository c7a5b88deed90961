//! One run's additions to its trial's log, and when the result files are worth making again.

use std::mem;

use bytes::Bytes;
use cultivar_model::{
    CheckpointId, Params, Run,
    results::{Change, Row, json},
};

use super::{
    FOLDER, Log, RESULT,
    events::LiveFile,
    files::Files,
    lines,
    segment::{self, FULL_BYTES, Segment},
};
use crate::{
    Result, Store,
    tasks::{PARALLEL_FILES, in_parallel},
};

/// Up to here the result files are cheap enough to keep current. Beyond, they are made each time the log has doubled.
const SHORT_BYTES: u64 = 256 << 10;
/// So many segments up to this size are remembered, so that most merges and short trials read nothing back.
const REMEMBERED: usize = 12;
const REMEMBERED_BYTES: u64 = 64 << 10;

/// Every method is safe to repeat after an error.
#[derive(Debug)]
pub struct Recorder {
    log: Log,
    run: Run,
    /// How many segments the run has written.
    count: u64,
    shortcut: Shortcut,
    /// The stretch of the last change that is in the store.
    applied: Option<(u64, u64)>,
    /// About how long the history is now, and was when the result files were last made or found.
    bytes: u64,
    bytes_in_files: u64,
    has_current_files: bool,
    live_events: LiveFile,
    damage: Vec<String>,
}

/// A history that is written only once needs no log. So the first rows in a new folder go straight to `result.json`.
#[derive(Debug)]
enum Shortcut {
    Open,
    /// With these rows, which the first segment will repeat.
    Taken(Bytes),
    Closed,
}

impl Recorder {
    pub async fn open(store: &Store, trial_folder: &str, run: Run) -> Result<Self> {
        Ok(Self::new(Log::open(store, trial_folder).await?, run, Shortcut::Closed))
    }

    /// Reads the last segments all at once, so that they needn't hold up the replay or a merge.
    pub async fn read_ahead(&mut self) -> Result<()> {
        let log = &self.log;
        let last = log.segments.iter().rev().take(REMEMBERED).take_while(|segment| segment.size <= REMEMBERED_BYTES);
        let reads = last.map(|&segment| async move { Ok(log.fetch(segment).await?.map(|content| (segment, content))) });
        self.log.recent = in_parallel(REMEMBERED, reads).await?.into_iter().flatten().collect();
        Ok(())
    }

    /// For a trial's first run, in a folder that it has found empty.
    pub fn in_new_folder(store: &Store, trial_folder: &str, run: Run) -> Self {
        Self::new(Log::unlisted(store, trial_folder), run, Shortcut::Open)
    }

    fn new(log: Log, run: Run, shortcut: Shortcut) -> Self {
        Self {
            live_events: LiveFile::new(&log.trial_folder, run),
            log,
            run,
            count: 0,
            shortcut,
            applied: None,
            bytes: 0,
            bytes_in_files: 0,
            has_current_files: false,
            damage: Vec::new(),
        }
    }

    /// Forgets what it knew of the store, which somebody else has changed.
    pub async fn look_again(&mut self) -> Result<()> {
        self.log.list().await?;
        if matches!(self.shortcut, Shortcut::Open) {
            self.shortcut = Shortcut::Closed;
        }
        self.has_current_files = false;
        Ok(())
    }

    /// For a folder that has lost its record and has no rows, where the runs are counted from 1 again.
    pub async fn clear_later_runs(&mut self) -> Result<()> {
        if self.log.last_run() >= Some(self.run) {
            self.log.store.delete_folder(&self.log.key(FOLDER)).await?;
            self.log.segments.clear();
        }
        Ok(())
    }

    /// What has been found damaged since this was last asked.
    pub fn take_damage(&mut self) -> Vec<String> {
        mem::take(&mut self.damage)
    }

    /// Hands over every stored row in order. A checkpoint shows that they go at least to the `expected` iteration.
    pub async fn replay(&mut self, expected: u64, mut take: impl FnMut(Row)) -> Result<()> {
        if matches!(self.shortcut, Shortcut::Open) {
            return Ok(());
        }
        // A pod that was given up may have committed since the listing.
        if self.log.end().unwrap_or(0) < expected {
            self.log.list().await?;
        }
        self.log.expected = expected;
        let mut bytes = 0;
        let damage = self.log.for_each_page(|page| {
            bytes += page.len() as u64;
            lines::split(page).filter_map(json::decode).for_each(&mut take);
            Ok(())
        });
        self.damage.extend(damage.await?);
        (self.bytes, self.bytes_in_files) = (bytes, bytes);
        Ok(())
    }

    /// Makes the change durable. It overwrites and deletes nothing.
    pub async fn append(&mut self, change: &Change) -> Result<()> {
        if self.applied != Some((change.after, change.through)) {
            self.has_current_files = false;
            if !self.try_shortcut(change).await? {
                self.write_segments(change).await?;
            }
            self.note_applied(change);
        }
        Ok(())
    }

    fn note_applied(&mut self, change: &Change) {
        self.applied = Some((change.after, change.through));
        self.bytes += change.lines.len() as u64;
        self.log.expected = 0;
    }

    /// Shows the change to a TensorBoard that follows the trial. That believes whichever run has written last.
    pub async fn show(&mut self, change: &Change) -> Result<()> {
        if self.has_live_events().await? { self.live_events.add(&self.log.store, change).await } else { Ok(()) }
    }

    async fn has_live_events(&self) -> Result<bool> {
        self.log.store.can_write_in_place(&self.log.trial_folder).await
    }

    /// The rows for `result.json`, if they may go there. The shortcut counts as closed until they have.
    fn enter_shortcut(&mut self, change: &Change) -> Option<Bytes> {
        if !matches!(self.shortcut, Shortcut::Open) {
            return None;
        }
        self.shortcut = Shortcut::Closed;
        (change.after == 0 && change.lines.len() as u64 <= REMEMBERED_BYTES)
            .then(|| Bytes::copy_from_slice(&change.lines))
    }

    async fn try_shortcut(&mut self, change: &Change) -> Result<bool> {
        let Some(lines) = self.enter_shortcut(change) else { return Ok(false) };
        let is_taken = self.log.store.put_if(&self.log.key(RESULT), lines.clone(), None).await?.is_some();
        if is_taken {
            self.shortcut = Shortcut::Taken(lines);
        }
        Ok(is_taken)
    }

    async fn write_segments(&mut self, change: &Change) -> Result<()> {
        let (mut after, mut rest) = (change.after, change.lines.as_slice());
        loop {
            let (mut length, mut last) = (0, None);
            for line in lines::split(rest) {
                if length > 0 && (length + line.len()) as u64 > FULL_BYTES {
                    break;
                }
                (length, last) = (length + line.len(), Some(line));
            }
            let through = last.and_then(lines::iteration).unwrap_or(after);
            self.write_segment(after, through, &rest[..length]).await?;
            (after, rest) = (through, &rest[length..]);
            if rest.is_empty() {
                return Ok(());
            }
        }
    }

    async fn write_segment(&mut self, after: u64, through: u64, lines: &[u8]) -> Result<()> {
        let (after, mut content) = match &self.shortcut {
            Shortcut::Taken(first) => (0, lines::pick(first, 0, after).lines),
            _ => self.rows_to_merge(after, lines.len() as u64).await?,
        };
        content.extend_from_slice(lines);
        let segment = Segment::of(CheckpointId { run: self.run, sequence: self.count + 1 }, after, through, &content);
        let content = Bytes::from(content);
        self.log.store.put(&self.log.segment_key(&segment), content.clone()).await?;
        self.count += 1;
        self.log.segments.insert(self.log.segments.partition_point(|other| *other < segment), segment);
        self.shortcut = Shortcut::Closed;
        self.log.recent.extend((segment.size <= REMEMBERED_BYTES).then_some((segment, content)));
        if self.log.recent.len() > REMEMBERED {
            self.log.recent.pop_first();
        }
        Ok(())
    }

    /// The rows that the next segment should repeat, and the iteration that they come after.
    async fn rows_to_merge(&self, after: u64, new_bytes: u64) -> Result<(u64, Vec<u8>)> {
        let (spans, none) = (segment::spans(&self.log.segments), (after, Vec::new()));
        let merged = segment::due_for_merge(&spans, new_bytes);
        let Some(first) = merged.first().filter(|_| self.log.end() == Some(after)) else { return Ok(none) };
        let segments: Vec<_> = merged.iter().filter_map(|span| span.segment).collect();
        let contents = in_parallel(PARALLEL_FILES, segments.iter().map(|segment| self.log.fetch(*segment))).await?;
        let mut rows = Vec::new();
        for ((span, segment), content) in merged.iter().zip(segments).zip(contents) {
            match content.filter(|content| segment.holds(content)) {
                Some(content) if span.through == segment.through => rows.extend_from_slice(&content),
                Some(content) => rows.extend(lines::pick(&content, span.after, span.through).lines),
                // It stays where it is, for readers to make good or tell of.
                None => return Ok(none),
            }
        }
        Ok((first.after, rows))
    }

    /// Deletes the segments that later ones hide. Those that it can't are tried again next time.
    pub async fn tidy(&mut self) {
        let shown: Vec<_> = segment::spans(&self.log.segments).iter().filter_map(|span| span.segment).collect();
        let hidden = self.log.segments.iter().filter(|segment| shown.binary_search(segment).is_err());
        let keys: Vec<_> = hidden.map(|segment| self.log.segment_key(segment)).collect();
        match self.log.store.delete(&keys).await {
            Ok(()) => self.log.segments = shown,
            Err(error) => tracing::warn!("merged segments of {} stay for now: {error}", self.log.trial_folder),
        }
    }

    pub fn has_current_files(&self) -> bool {
        self.has_current_files
    }

    /// Whether making the result files now keeps the bytes written in proportion to the rows.
    pub fn are_files_due(&self) -> bool {
        !self.has_current_files
            && (self.bytes <= SHORT_BYTES || self.bytes.ilog2() > self.bytes_in_files.max(1).ilog2())
    }

    /// Stores a trial's `last` rows and makes the result files, if that overwrites nothing, so that the run needn't ask
    /// whether it still may. The files are current afterwards only if all of it worked.
    pub async fn try_create_files(&mut self, last: Option<&Change>, params: &Params) -> Result<()> {
        let new = last.filter(|change| self.applied != Some((change.after, change.through)));
        self.has_current_files &= new.is_none();
        let lines = match (new, &self.shortcut) {
            (Some(change), _) => self.enter_shortcut(change),
            (None, Shortcut::Taken(lines)) if !self.has_current_files => Some(lines.clone()),
            (None, _) => None,
        };
        let Some(lines) = lines else { return Ok(()) };
        let files = Files::of_lines(&self.log.store, &lines, !self.has_live_events().await?)?;
        let unwritten = files.create(&self.log, params, new.is_some()).await?;
        if unwritten.contains(&RESULT) {
            return Ok(());
        }
        if let Some(change) = new {
            self.shortcut = Shortcut::Taken(lines);
            self.note_applied(change);
        }
        if let Some(change) = last {
            self.show(change).await?;
        }
        self.has_current_files = unwritten.is_empty();
        Ok(())
    }

    /// Makes the result files, unless they are current. `params` are the trial's present values.
    pub async fn write_files(&mut self, params: &Params) -> Result<()> {
        if self.has_current_files {
            return Ok(());
        }
        let with_events = !self.has_live_events().await?;
        let (files, damage) = match &self.shortcut {
            Shortcut::Taken(lines) => (Files::of_lines(&self.log.store, lines, with_events)?, Vec::new()),
            _ => Files::of(&mut self.log, with_events).await?,
        };
        self.damage.extend(damage);
        files.write(&self.log, params).await?;
        (self.has_current_files, self.bytes_in_files) = (true, self.bytes);
        if matches!(self.shortcut, Shortcut::Open) {
            self.shortcut = Shortcut::Closed;
        }
        Ok(())
    }
}
