//! Takes a rank's reports to the lead one at a time, stages its checkpoints and hands back the verdicts.

use std::{convert::Infallible, fs, path::Path, time::Duration};

use cultivar_model::Metrics;
use cultivar_protocol::{
    control::Notice,
    peer::{Event, Exit},
    process::{Offer, Reply, Verdict},
};
use cultivar_storage::artifacts::Mirror;
use nix::sys::statvfs::statvfs;
use tokio::{
    sync::{mpsc, oneshot},
    task::spawn_blocking,
    time::timeout,
};

use super::{
    limits::{self, RateLimit},
    socket::{Call, Caller, Purpose},
};
use crate::rank::{
    context::RunContext,
    files::{
        layout,
        offered::{Fingerprint, OfferedFolder, remove_bad_links},
        taken::Taken,
        uploads::Save,
    },
    output::{Printed, masked, secrets::Mask},
};

/// How long a process that hangs up in the middle of a save has to turn out dead.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

pub enum Order {
    Save(Save),
    Verdict(Verdict),
    /// The run is being killed, so no more verdicts will come.
    GiveUp,
}

enum Checkpoint {
    Lazy,
    Folder(OfferedFolder),
    Taken(Taken),
}

struct Waiting {
    /// Absent for a report that was printed.
    caller: Option<Caller>,
    /// Taken by the save.
    checkpoint: Option<Checkpoint>,
    is_report: bool,
}

pub struct ReportRelay<'a> {
    run: &'a RunContext,
    mirror: Option<&'a Mirror>,
    uploads: mpsc::UnboundedSender<Save>,
    /// Absent once the exit has been passed on.
    exit: Option<oneshot::Receiver<Exit>>,
    /// Reports from the rank's output. The exit waits until the last of them has been judged.
    printed: Option<mpsc::Receiver<Printed>>,
    refused_a_line: bool,
    skipped_a_link: bool,
    rate_limit: RateLimit,
    waiting: Option<Waiting>,
    /// The files of the last report, as they were then. They are wanted after all if no report follows.
    passed_over: Option<(Checkpoint, Option<Fingerprint>)>,
    told_to_leave: bool,
}

impl<'a> ReportRelay<'a> {
    pub fn new(
        run: &'a RunContext,
        mirror: Option<&'a Mirror>,
        uploads: mpsc::UnboundedSender<Save>,
        exit: oneshot::Receiver<Exit>,
        printed: Option<mpsc::Receiver<Printed>>,
    ) -> Self {
        Self {
            run,
            mirror,
            uploads,
            exit: Some(exit),
            printed,
            refused_a_line: false,
            skipped_a_link: false,
            rate_limit: RateLimit::default(),
            waiting: None,
            passed_over: None,
            told_to_leave: false,
        }
    }

    pub async fn serve(
        mut self,
        mut orders: mpsc::UnboundedReceiver<Order>,
        mut calls: mpsc::UnboundedReceiver<Call>,
    ) -> Infallible {
        loop {
            let reading = self.printed.is_some();
            tokio::select! {
                biased;
                Some(order) = orders.recv() => match order {
                    Order::Save(save) => self.stage(save).await,
                    Order::Verdict(verdict) => self.pass_on(verdict).await,
                    Order::GiveUp => self.printed = None,
                },
                Some(call) = calls.recv(), if self.waiting.is_none() => self.receive(call).await,
                line = next_printed(&mut self.printed), if reading && self.waiting.is_none() => match line {
                    Some(line) => self.read(line).await,
                    None => self.printed = None,
                },
                exit = exited(&mut self.exit), if !reading => self.announce(exit).await,
            }
        }
    }

    async fn receive(&mut self, Call { purpose, offer, caller }: Call) {
        let checkpoint = match offer.map(|offer| self.accept(offer)).transpose() {
            Ok(checkpoint) => checkpoint,
            Err(error) => return caller.answer(Reply::Refused(format!("{error:#}"))).await,
        };
        if self.told_to_leave || self.exit.is_none() {
            return caller.answer(Reply::Verdict(Verdict::Leave)).await;
        }
        let is_report = matches!(purpose, Purpose::Report { .. });
        if !self.run.launch.reports {
            // Not `Leave` on an interrupt: the rank that does report may need this one for another collective.
            return caller.answer(Reply::Verdict(if is_report { Verdict::Continue } else { Verdict::Leave })).await;
        }
        match purpose {
            Purpose::Report { metrics, last } => self.report(metrics, checkpoint.is_some(), last).await,
            Purpose::Leave => self.run.emit(Event::Leaving),
        }
        self.passed_over = None;
        self.waiting = Some(Waiting { caller: Some(caller), checkpoint, is_report });
    }

    async fn read(&mut self, line: Printed) {
        let cause = match line {
            Printed::Warning(reason, message) => return self.run.events.notice(reason, &masked(&message)),
            Printed::Skipped(cause) => cause,
            Printed::Report { metrics, files, .. } => {
                let Err(cause) = limits::check(&metrics) else {
                    self.report(metrics, files.is_some(), false).await;
                    self.passed_over = None;
                    self.waiting =
                        Some(Waiting { caller: None, checkpoint: files.map(Checkpoint::Taken), is_report: true });
                    return;
                };
                cause
            }
        };
        if !std::mem::replace(&mut self.refused_a_line, true) {
            self.run.events.notice("ReportRefused", &format!("a printed line was skipped: {cause}"));
        }
    }

    async fn report(&mut self, mut metrics: Metrics, offers: bool, last: bool) {
        self.rate_limit.wait().await;
        self.check_strays();
        let mut mask = Mask::default();
        for value in metrics.values_mut() {
            mask.metric(value);
        }
        self.run.emit(Event::Reported { metrics, offers, last });
    }

    fn check_strays(&self) {
        if let Some(warning) = self.run.pod.strays.check() {
            self.run.events.notice(Notice::POD_NOT_CLEAN, &masked(&warning));
        }
    }

    fn accept(&self, offer: Offer) -> anyhow::Result<Checkpoint> {
        let Offer::Folder(path) = offer else { return Ok(Checkpoint::Lazy) };
        let folder = OfferedFolder::new(&path, &self.run.paths)?;
        if let (Some(mirror), Some(part)) = (self.mirror, folder.no_artifact()) {
            mirror.leave_out(part);
        }
        Ok(Checkpoint::Folder(folder))
    }

    async fn pass_on(&mut self, verdict: Verdict) {
        if verdict == Verdict::Leave {
            (self.told_to_leave, self.printed) = (true, None);
        }
        let Some(Waiting { caller, checkpoint, is_report }) = self.waiting.take() else { return };
        self.passed_over = match checkpoint.filter(|_| is_report && self.run.storage().is_some()) {
            Some(Checkpoint::Folder(folder)) => {
                fingerprint(&folder).await.map(|print| (Checkpoint::Folder(folder), Some(print)))
            }
            Some(taken @ Checkpoint::Taken(_)) => Some((taken, None)),
            Some(Checkpoint::Lazy) | None => None,
        };
        if let Some(caller) = caller {
            caller.answer(Reply::Verdict(verdict)).await;
        }
    }

    async fn announce(&mut self, exit: Exit) {
        if let Some((Checkpoint::Folder(folder), print)) = &self.passed_over
            && fingerprint(folder).await != *print
        {
            self.passed_over = None;
        }
        self.check_strays();
        self.run.emit(Event::Exited(Exit { still_offers: self.passed_over.is_some(), ..exit }));
    }

    async fn stage(&mut self, save: Save) {
        match self.write_checkpoint(&save).await {
            Ok(()) => {
                self.run.emit(Event::Staged { id: save.id });
                let _ = self.uploads.send(save);
            }
            Err(cause) => {
                let full = is_full(&self.run.paths.staged, &cause);
                let cause = if full { format!("the staging disk is full: {cause}") } else { cause };
                layout::remove([save.dir.clone()]).await;
                self.run.emit(Event::SaveFailed { id: save.id, cause: masked(&cause) });
            }
        }
    }

    async fn write_checkpoint(&mut self, save: &Save) -> Result<(), String> {
        let checkpoint = match &mut self.waiting {
            Some(waiting) => waiting.checkpoint.take(),
            None if self.exit.is_none() => self.passed_over.take().map(|(checkpoint, _)| checkpoint),
            None => None,
        };
        fs::create_dir_all(&save.dir).map_err(|error| format!("cannot create {}: {error}", save.dir.display()))?;
        let folder = match checkpoint {
            None => return Ok(()),
            Some(Checkpoint::Taken(files)) => return files.move_to(&save.dir).map_err(|error| error.to_string()),
            Some(Checkpoint::Lazy) => self.have_the_rank_save(&save.dir).await.map(|()| None)?,
            Some(Checkpoint::Folder(folder)) => Some(folder),
        };
        let (dir, unwanted) = (save.dir.clone(), save.unwanted.clone());
        let finish = spawn_blocking(move || match folder {
            Some(folder) => folder.copy_into(&dir, &unwanted),
            None => remove_bad_links(&dir),
        });
        let skipped = finish.await.expect("copying does not panic").map_err(|error| format!("{error:#}"))?;
        if let Some(link) = skipped.first().filter(|_| !std::mem::replace(&mut self.skipped_a_link, true)) {
            self.run
                .events
                .notice(Notice::LINK_SKIPPED, &masked(&format!("{link}, so checkpoints are saved without it")));
        }
        Ok(())
    }

    /// If the rank dies at it, its exit is announced first: that is the cause, and the failed save only its effect.
    async fn have_the_rank_save(&mut self, dir: &Path) -> Result<(), String> {
        if let (Some(Waiting { caller: Some(caller), .. }), Some(_)) = (&mut self.waiting, &self.exit) {
            let exit = tokio::select! {
                biased;
                outcome = caller.save_into(dir.to_string_lossy().into()) => match outcome {
                    Some(result) => return result,
                    None => timeout(EXIT_PATIENCE, exited(&mut self.exit)).await.ok(),
                },
                // The connection stays open if a forked child has it too.
                exit = exited(&mut self.exit) => Some(exit),
            };
            if let Some(exit) = exit {
                self.announce(exit).await;
            }
        }
        Err("the process went away before it had saved".into())
    }
}

/// Gives the exit once, and after that never returns. Cancel-safe.
async fn exited(exit: &mut Option<oneshot::Receiver<Exit>>) -> Exit {
    let Some(receiver) = exit else { return std::future::pending().await };
    let outcome = receiver.await.expect("the process is watched for as long as the relay serves");
    *exit = None;
    outcome
}

async fn next_printed(printed: &mut Option<mpsc::Receiver<Printed>>) -> Option<Printed> {
    printed.as_mut()?.recv().await
}

async fn fingerprint(folder: &OfferedFolder) -> Option<Fingerprint> {
    let folder = folder.clone();
    spawn_blocking(move || folder.fingerprint()).await.ok()?
}

/// Also asks the disk itself, because libraries hide the reason behind "write failed".
fn is_full(folder: &Path, cause: &str) -> bool {
    const NEARLY_NOTHING: u64 = 1 << 20;
    ["No space left on device", "quota exceeded", "Quota exceeded"].iter().any(|words| cause.contains(words))
        || statvfs(folder)
            .is_ok_and(|disk| disk.blocks() > 0 && disk.blocks_available() * disk.fragment_size() < NEARLY_NOTHING)
}
