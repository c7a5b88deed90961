//! The training process: it saves or restores once, and reports its stopwatch's readings as metrics.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Result, ensure};
use cultivar::Trial;
use serde::{Deserialize, Serialize};

pub const SAVE_PARAM: &str = "save";
pub const HELD: &str = "held";
pub const SAVED_AT: &str = "saved_at";
pub const STARTED_AT: &str = "started_at";

const FILE: &str = "weights";

/// How the checkpoint's one file is made.
#[derive(Serialize, Deserialize)]
pub enum Save {
    Copy(PathBuf),
    /// Writes nothing, so the agent reads the very pages that rclone does and shares the disk with no flush.
    Link(PathBuf),
}

impl Save {
    fn write(&self, dir: &Path) -> io::Result<()> {
        match self {
            Self::Copy(source) => fs::copy(source, dir.join(FILE)).map(drop),
            Self::Link(source) => fs::hard_link(source, dir.join(FILE)),
        }
    }
}

/// Seconds on a clock that processes share.
pub fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

pub fn train(trial: &mut Trial) -> Result<()> {
    let started_at = now();
    let save: Save = trial.param(SAVE_PARAM)?;
    if let Some(dir) = trial.restore_dir() {
        let (Save::Copy(source) | Save::Link(source)) = &save;
        ensure!(dir.join(FILE).metadata()?.len() == source.metadata()?.len(), "the restored file has another size");
        return report_to_the_limit(trial, &[(STARTED_AT, started_at)]);
    }

    let (mut saving, mut saved_at) = (Duration::ZERO, started_at);
    let report = Instant::now();
    trial.report([(STARTED_AT, started_at)], |dir| {
        let start = Instant::now();
        save.write(dir).inspect(|()| (saving, saved_at) = (start.elapsed(), now()))
    })?;
    let held = report.elapsed().saturating_sub(saving);
    report_to_the_limit(trial, &[(HELD, held.as_secs_f64()), (SAVED_AT, saved_at)])
}

/// A program that ended by itself would never be started again, and so could not be timed restoring.
fn report_to_the_limit(trial: &mut Trial, readings: &[(&str, f64)]) -> Result<()> {
    loop {
        trial.report_metrics(readings.iter().copied())?;
    }
}
