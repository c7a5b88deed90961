//! `download`: result files, artifacts and logs, once or for as long as the search runs.

use std::{collections::HashMap, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use cultivar_api::{Experiment, Trial, TrialPhase};
use globset::{Glob, GlobBuilder, GlobSet};
use indicatif::HumanBytes;
use tokio::time::{Instant, sleep};

use super::{has_ended, state, will_go_on};
use crate::{
    cluster::{Cluster, Kind, Name, Scope, name},
    download::{
        events,
        mirror::{Mirror, Tally},
    },
    output::words::count,
    provenance::is_settled,
    reader::Reader,
    terminal::{say, warn},
};

const RESULT_FILES: [&str; 3] = ["params.json", "progress.csv", "result.json"];
/// What the globs take the event file to be called.
const EVENTS: &str = "events.out.tfevents.000000.cultivar";
const TRIALS_AT_ONCE: usize = 64;
const TRIES: usize = 3;
/// Between two looks: at least this long, and this many times as long as the last one took.
const PAUSE: (Duration, u32) = (Duration::from_secs(3), 3);

#[derive(clap::Args)]
pub struct Args {
    /// An Experiment, or one Trial
    name: Name,
    /// New, empty, or from an earlier download of the same search, which is then brought up to date
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
    /// Only these Trials, by name or index
    #[arg(long, value_delimiter = ',', value_name = "TRIALS")]
    trial: Vec<String>,
    /// Only these ranks' artifacts and logs
    #[arg(long, value_delimiter = ',', value_name = "RANKS")]
    rank: Vec<u32>,
    /// Only files that match, by their path in a rank's folder or by their name. It can be repeated
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    include: Vec<Glob>,
    /// No files that match. It can be repeated
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    exclude: Vec<Glob>,
    /// Keep the folder current until the Experiment, or the Trial, ends
    #[arg(short, long)]
    follow: bool,
}

fn glob(text: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(text).literal_separator(true).build()
}

struct Filter<'a> {
    ranks: &'a [u32],
    include: GlobSet,
    exclude: GlobSet,
}

impl Filter<'_> {
    /// `path` is relative to the trial's folder.
    fn wants(&self, path: &str) -> bool {
        let in_rank = path.strip_prefix("worker_").and_then(|rest| rest.split_once('/'));
        match in_rank.and_then(|(rank, inner)| Some((rank.parse().ok()?, inner))) {
            Some((rank, inner)) => {
                (self.ranks.is_empty() || self.ranks.contains(&rank)) && self.matches(&[path, inner])
            }
            None => RESULT_FILES.contains(&path) && self.matches(&[path]),
        }
    }

    fn matches(&self, paths: &[&str]) -> bool {
        let hits =
            |globs: &GlobSet| paths.iter().copied().chain(paths[0].rsplit('/').next()).any(|it| globs.is_match(it));
        (self.include.is_empty() || hits(&self.include)) && !hits(&self.exclude)
    }
}

pub async fn run(cluster: &Cluster, args: &Args) -> anyhow::Result<()> {
    let filter =
        Filter { ranks: &args.rank, include: GlobSet::new(&args.include)?, exclude: GlobSet::new(&args.exclude)? };
    let (mut mirror, mut tally) = (None, Tally::default());
    // How each trial stood when it was last brought up to date.
    let mut seen = HashMap::new();
    let standing = |trial: &Trial| {
        let status = state(trial);
        (status.phase != TrialPhase::Running).then(|| (status.phase, status.run, status.iteration, status.end.clone()))
    };
    for round in 1.. {
        let (start, scope) = (Instant::now(), cluster.scope(Some(&args.name), Kind::Experiment).await?);
        let trials = cluster.trials_in(&scope).await?;
        let is_over = is_over(&scope, &trials);
        let mut trials = chosen(trials, args, !args.follow || is_over)?;
        trials.retain(|trial| {
            state(trial).attempts > 0 && standing(trial).is_none_or(|now| seen.get(name(trial)) != Some(&now))
        });
        if !trials.is_empty() || !args.follow {
            let mut reader = Reader::new(cluster, &scope.experiment)?;
            let mirror = match &mirror {
                Some(mirror) => mirror,
                None => mirror.insert(Mirror::open(&args.folder, &source(&scope.experiment))?),
            };
            tally.unsteady.clear();
            for trials in trials.chunks(TRIALS_AT_ONCE) {
                let names: Vec<_> = trials.iter().map(name).collect();
                mirror.update(&mut reader, &names, |path| filter.wants(path), &mut tally).await?;
                if filter.matches(&[EVENTS]) {
                    events::update(mirror, &mut reader, &scope.experiment, trials).await?.iter().for_each(warn);
                }
            }
            let steady = trials.iter().filter(|trial| tally.unsteady.iter().all(|it| it != name(*trial)));
            seen.extend(steady.filter_map(|trial| Some((name(trial).to_owned(), standing(trial)?))));
        }
        if args.follow && !is_over {
            sleep(PAUSE.0.max(start.elapsed() * PAUSE.1)).await;
        } else if tally.unsteady.is_empty() {
            break;
        } else {
            ensure!(
                round < TRIES,
                "a file of {} keeps changing while it is read; all else is there",
                tally.unsteady[0]
            );
        }
        cluster.store().inspect(|store| store.forget());
    }
    say(format_args!(
        "Downloaded {} ({}) to {}",
        count(tally.files, "new file"),
        HumanBytes(tally.bytes),
        args.folder.display()
    ));
    Ok(())
}

fn is_over(scope: &Scope, trials: &[Trial]) -> bool {
    match &scope.trial {
        Some(trial) => !will_go_on(trial) && (is_settled(trial) || has_ended(&scope.experiment)),
        None => super::is_over(&scope.experiment, &trials.iter().collect::<Vec<_>>()),
    }
}

/// The same on the cluster and from a store, and through a resume.
fn source(experiment: &Experiment) -> String {
    let seed = experiment.status.as_ref().and_then(|status| status.seed).unwrap_or_default();
    format!("{} with the seed {seed}", name(experiment))
}

/// Unless `is_final`, one that was asked for may be yet to come.
fn chosen(mut trials: Vec<Trial>, args: &Args, is_final: bool) -> anyhow::Result<Vec<Trial>> {
    let is_called =
        |trial: &Trial, wanted: &str| name(trial) == wanted || name(trial).rsplit('-').next() == Some(wanted);
    for wanted in args.trial.iter().filter(|_| is_final) {
        let found = trials.iter().find(|trial| is_called(trial, wanted));
        found.with_context(|| format!("{} has no trial {wanted}", args.name.name))?;
    }
    trials.retain(|trial| args.trial.is_empty() || args.trial.iter().any(|wanted| is_called(trial, wanted)));
    Ok(trials)
}
