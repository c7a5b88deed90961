//! `run --local`: shows a local run, and passes signals on to it.

use std::{
    fs,
    path::Path,
    process::ExitCode,
    time::{Duration, Instant},
};

use cultivar_api::{Experiment, ExperimentPhase, Trial};
use cultivar_local::{Fitted, Run};
use serde_json::{Value, json};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{MissedTickBehavior, interval},
};

use crate::{
    cluster::{Flags, index_order, name},
    code::Packed,
    terminal::{say, warn},
    verbs::{
        run::Args,
        status::{self, Screen},
    },
};

const TICK: Duration = Duration::from_millis(100);
const REDRAW: Duration = Duration::from_millis(500);
/// A log gets a new table no more often.
const REPRINT: Duration = Duration::from_secs(15);
/// `timeout` and batch systems signal both the process and its group.
const ECHO: Duration = Duration::from_secs(1);

pub async fn run(admitted: Value, flags: &Flags, code: Option<&Packed>, args: &Args) -> anyhow::Result<ExitCode> {
    let mut experiment: Experiment = serde_json::from_value(admitted)?;
    anyhow::ensure!(experiment.metadata.name.is_some(), "run needs a metadata.name");
    let written = experiment.metadata.namespace.take().filter(|name| !name.is_empty());
    experiment.metadata.namespace = written.or(flags.given_namespace().map(str::to_owned));
    let fitted = cultivar_local::fit(experiment, args.store.as_deref())?;
    fitted.notes.iter().chain(&unshipped_file(&fitted)).for_each(warn);
    let (table, place) = (status::Args::watching(name(&fitted.experiment), args.output), store_of(&fitted));
    let on_wait = || say("Waiting for another run of this Experiment to end...");
    let mut run = Run::start(fitted, code.map(|code| &*code.archive), on_wait)?;

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (mut screen, mut ticks) = (Screen::new(&table), interval(TICK));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut drawn_at, mut interrupted_at) = (Instant::now(), None);
    let outcome = loop {
        tokio::select! {
            biased;
            Some((_, event)) = run.events.recv() => {
                // What concerns a trial is also said of the Experiment, and the table shows a failure.
                if event.warning && event.trial.is_none() && event.reason != "Failed" {
                    screen.interject(|| warn(format_args!("{}: {}", event.reason, event.note)));
                } else if let Some(trial) = event.trial.as_ref().filter(|_| event.reason == "CloneLost") {
                    screen.interject(|| say(format_args!("{trial}: {}", event.note)));
                }
            }
            outcome = &mut run.end => break outcome?,
            _ = interrupt.recv() => {
                if interrupted_at.is_none_or(|first: Instant| first.elapsed() > ECHO) {
                    screen.interject(|| say("Saving the trials. Ctrl-C again kills them."));
                    interrupted_at = Some(Instant::now());
                    run.interrupt();
                }
            }
            _ = terminate.recv(), if interrupted_at.is_none() => {
                interrupted_at = Some(Instant::now());
                run.interrupt();
            }
            _ = ticks.tick() => {
                publish(&run, args.status_file.as_deref())?;
                if drawn_at.elapsed() >= if screen.is_redrawn { REDRAW } else { REPRINT } {
                    // A reader that has gone is no reason to stop training.
                    let _ = draw(&mut screen, &run, false);
                    drawn_at = Instant::now();
                }
            }
        }
    };
    publish(&run, args.status_file.as_deref())?;
    outcome?;
    draw(&mut screen, &run, true)?;
    let experiment = run.experiment();
    Ok(match experiment.status.as_ref().and_then(|status| status.phase) {
        Some(ExperimentPhase::Succeeded) => {
            say(format_args!("To see the best result: kubectl cultivar best {} --store {place}", name(&*experiment)));
            ExitCode::SUCCESS
        }
        Some(ExperimentPhase::Suspended) => {
            say("The same command resumes it.");
            ExitCode::from(crate::INTERRUPTED)
        }
        _ => ExitCode::FAILURE,
    })
}

fn draw(screen: &mut Screen, run: &Run, is_last: bool) -> anyhow::Result<()> {
    let trials = run.trials();
    let mut trials: Vec<&Trial> = trials.iter().map(AsRef::as_ref).collect();
    trials.sort_by_key(|trial| index_order(name(*trial)));
    screen.draw(&run.experiment(), &trials, is_last)
}

fn publish(run: &Run, file: Option<&Path>) -> anyhow::Result<()> {
    let Some(file) = file else { return Ok(()) };
    let text = json!({"pid": std::process::id(), "experiment": *run.experiment()}).to_string();
    if fs::read_to_string(file).ok().as_ref() != Some(&text) {
        let draft = file.with_extension("draft");
        fs::write(&draft, text).and_then(|()| fs::rename(draft, file))?;
    }
    Ok(())
}

fn store_of(Fitted { experiment, store, .. }: &Fitted) -> String {
    let bucket = experiment.spec.storage.as_ref().and_then(|storage| storage.s3.as_ref());
    let in_bucket = || bucket.map(|s3| format!("s3://{}", s3.bucket)).unwrap_or_default();
    let place = store.as_ref().map_or_else(in_bucket, |folder| folder.display().to_string());
    shlex::try_quote(&place).map_or(place.clone(), Into::into)
}

fn unshipped_file(Fitted { experiment: Experiment { spec, .. }, .. }: &Fitted) -> Option<String> {
    let container = &spec.workers.template["spec"]["containers"][0];
    let mut words = ["command", "args"].iter().filter_map(|key| container[key].as_array()).flatten();
    let file = words.find_map(|word| word.as_str().filter(|it| !it.starts_with('/') && Path::new(it).is_file()))?;
    (spec.code.is_none() && container["workingDir"].is_null())
        .then(|| format!("trials start in an empty folder, without {file}; to give them this one, add --code ."))
}
