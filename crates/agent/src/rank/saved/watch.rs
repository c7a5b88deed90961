//! Looks at the program's files while it runs, and passes each printed report on with the copy that belongs to it.

use std::{
    collections::VecDeque,
    mem,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use cultivar_model::Metrics;
use cultivar_protocol::control::Notice;
use cultivar_storage::artifacts::UNSCORED;
use tokio::{
    sync::mpsc,
    task::spawn_blocking,
    time::{sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    file_set::{FileSet, Listing, being_written},
    replaced::Replaced,
    timeline::{Decided, Doubt, Save, Time, Timeline},
};
use crate::rank::{files::taken::Taken, output::Printed, process::Process};

const INTERVAL: Duration = Duration::from_millis(50);
/// How long the files must have stayed as they are before they are copied.
const QUIET: Duration = Duration::from_millis(100);
/// How long reports may wait for a decision before the program is paused, as each has a copy on the disk.
const BACKLOG_PATIENCE: Duration = Duration::from_millis(100);
const PAUSES_KEPT: usize = 512;
/// With so many reports and never a file, the globs are probably wrong.
const REPORTS_WITHOUT_FILES: u32 = 10;

struct Watch {
    files: FileSet,
    staging: PathBuf,
    process: Arc<Process>,
    clock: Clock,
    timeline: Timeline<Metrics, Taken>,
    listing: Listing,
    looked_at: Instant,
    /// From the first change to the last, of those that are not copied yet.
    writing: Option<(Time, Time)>,
    /// Why the last change has not been copied.
    obstacle: Option<String>,
    /// Why a copy could not be made.
    failure: Option<String>,
    /// The program has exited with 0, unasked.
    has_finished: bool,
    copies: u32,
    /// The newest copy, until a report has taken it.
    unclaimed: Option<PathBuf>,
    reports: u32,
    has_warned: bool,
    /// Until the first copy has been checked for them.
    replaced: Replaced,
    stale: Option<String>,
}

/// Ends when the reports do. `listing` is of the files as the program found them, `staging` is a folder for copies, and
/// `output` is the rank's output folder.
pub async fn watch(
    (files, listing, replaced): (FileSet, Listing, Replaced),
    (staging, output): (PathBuf, PathBuf),
    process: Arc<Process>,
    unwanted: CancellationToken,
    (mut printed, relay): (mpsc::Receiver<Printed>, mpsc::Sender<Printed>),
) {
    let now = Instant::now();
    let clock = Clock { start: now, paused_earlier: Duration::ZERO, pauses: VecDeque::new() };
    let (timeline, writing, obstacle, failure, has_finished, copies, reports, has_warned) = Default::default();
    let mut watch = Watch {
        files,
        staging,
        process,
        clock,
        timeline,
        listing,
        looked_at: now,
        writing,
        obstacle,
        failure,
        has_finished,
        copies,
        unclaimed: None,
        reports,
        has_warned,
        replaced,
        stale: None,
    };
    let (mut next_look, mut is_open) = (now, true);
    while is_open {
        let mut found = Vec::new();
        tokio::select! {
            biased;
            () = sleep_until(next_look.into()) => next_look = Instant::now() + watch.look().await,
            next = printed.recv() => match next {
                Some(Printed::Report { metrics, at, .. }) => watch.timeline.add_report(watch.clock.at(at), metrics),
                Some(other) => found.push(other),
                None => {
                    is_open = false;
                    watch.end().await;
                }
            },
        }
        // A report that is still in the queue may be the nearer to a save.
        let now = if printed.is_empty() { watch.clock.at(watch.looked_at) } else { Time::ZERO };
        while let Some(decided) = watch.timeline.decide(now) {
            found.extend(watch.tell(decided));
        }
        if watch.has_finished && watch.unclaimed.is_some() {
            found.push(watch.keep_unscored(&output).await);
        }
        for printed in found {
            let Some(room) = watch.wait_for_room(&relay, &unwanted).await else { return };
            room.send(printed);
        }
    }
}

impl Watch {
    /// Gives the time until the next look, which is longer where there are many files.
    async fn look(&mut self) -> Duration {
        let has_finished = self.has_finished;
        // What a dying program has written may be cut off anywhere.
        let is_sound = |process: &Process| has_finished || process.is_untouched();
        let (files, began) = (self.files.clone(), Instant::now());
        let listing = blocking(move || files.list()).await;
        let (now, wait) = (Instant::now(), INTERVAL.max(began.elapsed() * 10).min(INTERVAL * 100));
        if !is_sound(&self.process) {
            return wait;
        }
        if listing != self.listing {
            // The files' own times are the more exact, unless they are by another machine's clock.
            let changed = listing.iter().filter(|(path, stamp)| self.listing.get(*path) != Some(stamp));
            let age = changed.map(|(_, stamp)| stamp.changed.elapsed().unwrap_or_default()).min();
            let at = self.clock.at(now.checked_sub(age.unwrap_or_default()).unwrap_or(now).max(self.looked_at));
            (self.writing, self.listing) = (Some((self.writing.map_or(at, |(began, _)| began), at)), listing);
        }
        self.looked_at = now;
        if let Some((began, ended)) =
            self.writing.filter(|(_, ended)| has_finished || *ended + QUIET <= self.clock.at(now))
        {
            match self.copy().await {
                Err(cause) => self.obstacle = Some(cause),
                Ok(files) => {
                    (self.writing, self.obstacle) = (None, None);
                    if let Some(files) = files.filter(|_| is_sound(&self.process)) {
                        let (replaced, folder) = (mem::take(&mut self.replaced), files.0.clone());
                        self.stale = blocking(move || replaced.check(&folder)).await.or(self.stale.take());
                        self.unclaimed = Some(files.0.clone());
                        self.timeline.add_save(Save { began, ended, files });
                    }
                }
            }
        }
        self.timeline.note_writing(self.writing.map(|(began, _)| began));
        wait
    }

    /// Nothing if the files changed meanwhile, or can't be copied. Fails if they can be once the program has closed them.
    async fn copy(&mut self) -> Result<Option<Taken>, String> {
        let (files, listing) = (self.files.clone(), self.listing.clone());
        let copy = Taken(self.staging.join(format!("taken-{}", self.copies)));
        let outcome = blocking(move || {
            if let Some(path) = being_written(&listing) {
                return Err(format!("the program keeps {} open for writing", path.display()));
            }
            let copied = files.copy(&listing, &copy.0);
            Ok((files.list() == listing && !listing.is_empty()).then(|| copied.map(|()| copy)))
        });
        let copied = outcome.await?.transpose();
        self.copies += 1;
        Ok(copied.unwrap_or_else(|error| {
            self.failure = Some(format!("{error:#}"));
            None
        }))
    }

    async fn end(&mut self) {
        self.has_finished = self.process.has_succeeded();
        self.look().await;
        self.timeline.end((!self.has_finished).then(|| self.clock.at(self.looked_at)));
    }

    /// The files that the program has left may be its only model, so they become artifacts. Gives the warning.
    async fn keep_unscored(&self, output: &Path) -> Printed {
        let (files, listing, target) = (self.files.clone(), self.listing.clone(), output.join(UNSCORED));
        let fate = match blocking(move || files.copy(&listing, &target)).await {
            Ok(()) => format!("It is among the artifacts, in {UNSCORED}"),
            Err(error) => format!("It is lost: {error:#}"),
        };
        let message = format!(
            "checkpoints.files: the program's last save is near no line with the objective, so it is no checkpoint. \
             {fate}. To make it one, print its score just before or after saving"
        );
        Printed::Warning(Notice::FILES_NOT_TAKEN, message)
    }

    /// The report, behind a warning if one is due.
    fn tell(&mut self, Decided { report, files, doubt }: Decided<Metrics, Taken>) -> Vec<Printed> {
        self.reports += 1;
        self.unclaimed.take_if(|newest| files.as_ref().is_some_and(|files| files.0 == *newest));
        let sure = "To leave no doubt, save just before or after printing the objective";
        let has_had_time = self.reports >= REPORTS_WITHOUT_FILES || self.has_finished;
        let warning = match doubt {
            _ if self.failure.is_some() => self.failure.take(),
            Some(Doubt::TooFast) => Some(
                "the objective is printed more than four times a second, which is too often to tell which line a save \
                 belongs to; if it is printed for every batch, set metrics.step"
                    .to_owned(),
            ),
            Some(Doubt::Between) => Some(format!("a save was not kept, as it came midway between two scores. {sure}")),
            Some(Doubt::Far(distance)) => {
                Some(format!("a save was given the score that was printed {distance:.1?} from it, the nearest. {sure}"))
            }
            None if files.is_some() => None,
            None if self.obstacle.is_some() && self.reports > 2 => self.obstacle.clone(),
            None => (has_had_time && self.copies == 0 && self.writing.is_none())
                .then(|| format!("the program has saved no file that matches, in {}", self.files.root().display())),
        };
        let warning = warning.filter(|_| !mem::replace(&mut self.has_warned, true));
        let warning =
            warning.map(|cause| Printed::Warning(Notice::FILES_NOT_TAKEN, format!("checkpoints.files: {cause}")));
        let stale = self.stale.take().map(|warning| Printed::Warning(Notice::CLONE_UNCHANGED, warning));
        warning
            .into_iter()
            .chain(stale)
            .chain([Printed::Report { metrics: report, at: self.looked_at, files }])
            .collect()
    }

    /// Nothing once no more reports are wanted.
    async fn wait_for_room<'a>(
        &mut self,
        relay: &'a mpsc::Sender<Printed>,
        unwanted: &CancellationToken,
    ) -> Option<mpsc::Permit<'a, Printed>> {
        if let Ok(room) = timeout(BACKLOG_PATIENCE, relay.reserve()).await {
            return room.ok();
        }
        let since = Instant::now();
        self.process.pause(true);
        // A program that is to leave must run to act on its SIGTERM.
        let _ = unwanted.run_until_cancelled(relay.reserve()).await;
        self.process.pause(false);
        self.clock.note_pause(since);
        relay.reserve().await.ok()
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    spawn_blocking(work).await.expect("looking at files does not panic")
}

/// Stands still while the program is paused, or a save that the pause held up would seem far from its line.
struct Clock {
    start: Instant,
    paused_earlier: Duration,
    /// The latest, since a line may have been printed before some of them.
    pauses: VecDeque<(Instant, Instant)>,
}

impl Clock {
    fn at(&self, time: Instant) -> Time {
        let paused = self.pauses.iter().map(|(from, to)| time.min(*to).saturating_duration_since(*from));
        time.saturating_duration_since(self.start).saturating_sub(self.paused_earlier + paused.sum::<Duration>())
    }

    fn note_pause(&mut self, since: Instant) {
        self.pauses.push_back((since, Instant::now()));
        for (from, to) in self.pauses.drain(..self.pauses.len().saturating_sub(PAUSES_KEPT)) {
            self.paused_earlier += to - from;
        }
    }
}
