//! Measures what a checkpoint costs, beside a plain copy and beside rclone. `./dev bench checkpoints` runs it.
//!
//! The agent, the SDK and the stores are the real ones. Only the operator is played here.

mod trainer;
mod worker;

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};
use cultivar_protocol::pod::{S3Location, StoreLocation};

use self::{trainer::Save, worker::Worker};

const BUCKET: &str = "bench";
const REPORTED_MIB: u32 = 256;
const MOVED_MIB: u32 = 2048;
/// As many streams as the agent has, parts as large as its own, and no extra pass over the file for an MD5.
const RCLONE_TUNING: [&str; 4] =
    ["--s3-chunk-size=16M", "--s3-upload-concurrency=8", "--s3-disable-checksum", "--multi-thread-streams=8"];

#[derive(Parser)]
enum Role {
    Measure(Bench),
    /// Be the training process
    Train,
}

#[derive(Args)]
struct Bench {
    /// The agent's binary
    agent: PathBuf,
    /// An empty folder
    scratch: PathBuf,
    /// A MinIO that rclone knows as `minio:`, with its keys in the environment
    endpoint: String,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

fn main() -> Result<ExitCode> {
    let Role::Measure(bench) = Role::parse() else { return Ok(cultivar::run(trainer::train)) };
    let volume = bench.scratch.join("volume");
    fs::create_dir(&volume)?;
    rclone(&["mkdir", &remote("")])?;
    let s3 = StoreLocation::S3(S3Location {
        bucket: BUCKET.into(),
        endpoint: Some(bench.endpoint.clone()),
        region: Some("us-east-1".into()),
        path_style: true,
        credentials_dir: None,
        ca_bundle: None,
    });

    let met = [
        bench.reporting("a volume", &StoreLocation::Volume { root: text(&volume)?.into() })?,
        bench.reporting("S3", &s3)?,
        bench.moving(&s3)?,
    ];
    Ok(if met.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

impl Bench {
    fn reporting(&self, name: &str, store: &StoreLocation) -> Result<bool> {
        let (weights, copy) = (self.weights(REPORTED_MIB)?, self.scratch.join("copy"));
        let mut worker = Worker::start(&self.agent, &self.scratch, store)?;
        let mut pairs = Pairs::default();
        // A report takes so little that one lost time slice decides a round.
        for round in 0..3 * self.rounds {
            pairs.take(
                || Ok(worker.save(&format!("report-{round}"), &Save::Copy(weights.clone()))?.held),
                || removing(&copy, timed(Command::new("cp").arg("--reflink=never").args([&weights, &copy]))),
            )?;
        }
        let (held, copied, ratio) = pairs.medians();
        let (held, copied) = (held * 1e3, copied * 1e3);
        let figures = format!("holds the loop {held:.2} ms, a copy takes {copied:.0} ms: {ratio:.4} of it");
        Ok(show(&format!("Reporting {REPORTED_MIB} MiB to {name}"), &figures, "under 0.1", ratio < 0.1))
    }

    fn moving(&self, store: &StoreLocation) -> Result<bool> {
        let (weights, copy, object) = (self.weights(MOVED_MIB)?, self.scratch.join("copy"), remote("rclone/weights"));
        let mut worker = Worker::start(&self.agent, &self.scratch, store)?;
        let (mut ups, mut downs) = (Pairs::default(), Pairs::default());
        for round in 0..self.rounds {
            let (trial, save) = (format!("move-{round}"), Save::Link(weights.clone()));
            ups.take(
                || Ok(worker.save(&trial, &save)?.committed_after),
                || rclone(&["copyto", text(&weights)?, &object]),
            )?;
            for _ in 0..4 {
                let download = || rclone(&["copyto", &object, text(&copy)?, "--ignore-checksum"]);
                downs.take(|| worker.restore(&trial, &save), || removing(&copy, download()))?;
            }
            rclone(&["delete", &remote("")])?;
        }
        let speeds = [("Uploading", ups), ("Restoring", downs)].map(|(verb, pairs)| {
            let (ours, rclones, ratio) = pairs.medians();
            let [ours, rclones] = [ours, rclones].map(|seconds| f64::from(MOVED_MIB) / seconds);
            let figures = format!("{ours:.0} MiB/s, rclone {rclones:.0} MiB/s: {:.2} of its speed", ratio.recip());
            show(&format!("{verb} {MOVED_MIB} MiB"), &figures, "0.8 or more", ratio.recip() >= 0.8)
        });
        let peak = worker.peak_memory_mib()?;
        let small = show("The agent's peak memory", &format!("{peak:.0} MiB"), "under 128", peak < 128.0);
        Ok(small && speeds == [true; 2])
    }

    /// A file of random bytes, on the disk and in the page cache.
    fn weights(&self, mib: u32) -> Result<PathBuf> {
        let path = self.scratch.join("weights");
        let (mut file, mut chunk) = (File::create(&path)?, vec![0_u8; 1 << 20]);
        for _ in 0..mib {
            rand::fill(&mut chunk[..]);
            file.write_all(&chunk)?;
        }
        file.sync_all()?;
        Ok(path)
    }
}

/// Our seconds and the other side's, taken in turn so that both meet the same load.
#[derive(Default)]
struct Pairs(Vec<(f64, f64)>);

impl Pairs {
    /// Each side goes first every other time, because the second finds the caches as the first left them.
    fn take(&mut self, ours: impl FnOnce() -> Result<f64>, theirs: impl FnOnce() -> Result<f64>) -> Result<()> {
        self.0.push(if self.0.len().is_multiple_of(2) {
            (ours()?, theirs()?)
        } else {
            let theirs = theirs()?;
            (ours()?, theirs)
        });
        Ok(())
    }

    /// Of ours, of theirs, and of the ratio within a pair.
    fn medians(&self) -> (f64, f64, f64) {
        let median = |pick: fn(&(f64, f64)) -> f64| {
            let mut values: Vec<_> = self.0.iter().map(pick).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        (median(|pair| pair.0), median(|pair| pair.1), median(|pair| pair.0 / pair.1))
    }
}

fn show(subject: &str, figures: &str, target: &str, met: bool) -> bool {
    println!("{subject:<30} {figures} (target {target}: {})", if met { "met" } else { "MISSED" });
    met
}

/// Deletes the other side's copy after its clock has stopped, as the agent does its own.
fn removing(copy: &Path, seconds: Result<f64>) -> Result<f64> {
    seconds.and_then(|seconds| Ok(fs::remove_file(copy).map(|()| seconds)?))
}

fn remote(path: &str) -> String {
    format!("minio:{BUCKET}/{path}")
}

fn rclone(arguments: &[&str]) -> Result<f64> {
    timed(Command::new("rclone").args(RCLONE_TUNING).args(arguments))
}

fn timed(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(start.elapsed().as_secs_f64())
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))
}
