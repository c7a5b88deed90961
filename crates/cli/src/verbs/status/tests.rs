use clap::Parser;

use super::*;
use crate::{provenance::samples, verbs::is_over};

const NOW: &str = "2026-01-01T00:10:00Z";

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    args: Args,
}

fn args(line: &str) -> Args {
    Line::parse_from(["status"].into_iter().chain(line.split_whitespace())).args
}

/// It has run for ten minutes.
fn experiment() -> Experiment {
    let counts =
        json!({"total": 8, "pending": 1, "running": 2, "paused": 0, "succeeded": 1, "stopped": 0, "failed": 0});
    let experiment = json!({
        "metadata": {"name": "tour", "generation": 1},
        "spec": {
            "objective": {"metric": "accuracy", "mode": "Maximize"}, "stop": {"iterations": 10},
            "parameters": [{"name": "lr", "float": {"min": 0, "max": 1}}, {"name": "model", "value": "net"}],
            "workers": {"template": {}},
        },
        "status": {
            "observedGeneration": 1, "phase": "Running", "message": "1 of 8\n\u{1b}[2Jfinished", "trials": counts,
            "startTime": "2026-01-01T00:00:00Z", "activeSince": "2026-01-01T00:00:00Z",
            "best": {"trial": "tour-2", "value": 0.9, "iteration": 4, "parameters": {}},
        },
    });
    serde_json::from_value(experiment).unwrap()
}

fn trials() -> Vec<Trial> {
    let trial = |(index, phase, iteration, accuracy, lr): (u32, &str, u64, Value, f64)| {
        let parameters = json!({"lr": lr, "model": "net"});
        let best =
            accuracy.is_number().then(|| json!({"value": accuracy, "iteration": iteration, "parameters": parameters}));
        let metrics = if iteration > 0 { json!({"accuracy": accuracy, "eval": {"loss": lr * 2.0}}) } else { json!({}) };
        let status = json!({
            "phase": phase, "iteration": iteration, "metrics": metrics, "best": best,
            "attempts": 1, "failures": 0, "clones": 0, "run": 1,
        });
        let spec = json!({"parameters": parameters});
        serde_json::from_value(json!({"metadata": {"name": format!("tour-{index}")}, "spec": spec, "status": status}))
            .unwrap()
    };
    [
        (0, "Succeeded", 10, json!(0.5), 0.25),
        (1, "Running", 6, json!("NaN"), 0.5),
        (2, "Running", 4, json!(0.9), 0.123_456_7),
        (10, "Pending", 0, Value::Null, 0.01),
    ]
    .map(trial)
    .into()
}

fn status(line: &str) -> String {
    render(&args(line), &experiment(), &trials().iter().collect::<Vec<_>>(), NOW.parse().unwrap(), 3).unwrap()
}

fn order(line: &str) -> String {
    let table = status(&format!("--no-headers {line}"));
    table.lines().map(|row| row.split(' ').next().unwrap().trim_start_matches("tour-")).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_table_comes_below_the_progress_with_the_best_trial_first() {
    let expected = r"Experiment:  tour
Phase:       Running
Message:     1 of 8
             \u{1b}[2Jfinished
Trials:      8 (1 succeeded, 2 running, 1 pending, 4 to come)
Progress:    [=====               ] 25% after 10m, about 30m left
Best:        accuracy 0.9, from tour-2 at iteration 4

TRIAL    PHASE       ITERATION   SCORE    accuracy   eval/loss   lr
tour-2   Running     4           0.9      0.9        0.24691     0.12346
tour-0   Succeeded   10          0.5      0.5        0.5         0.25
tour-1   Running     6           <none>   NaN        1           0.5
... and 1 more trial (--limit 0 shows all)
";
    assert_eq!(console::strip_ansi_codes(&status("")), expected);
}

#[test]
fn any_column_sorts_and_trials_without_a_value_stay_last() {
    assert_eq!(order("--sort-by accuracy"), "2 0 1 10");
    assert_eq!(order("--sort-by accuracy --reverse"), "0 2 1 10");
    assert_eq!(order("--sort-by eval/loss"), "2 0 1 10");
    assert_eq!(order("--sort-by config/lr"), "10 2 0 1");
    assert_eq!(order("--sort-by TRIAL --reverse"), "10 2 1 0");
    assert_eq!(order("--phase running,Pending --sort-by iteration --limit 2"), "10 2");
}

#[test]
fn csv_and_json_have_every_trial_with_exact_values() {
    let csv = status("-o csv --metrics eval/loss --params lr");
    let expected = [
        "trial,phase,iteration,score,attempts,clones,metrics/eval/loss,config/lr,message",
        "tour-2,Running,4,0.9,1,0,0.2469134,0.1234567,",
    ];
    assert_eq!((&csv.lines().collect::<Vec<_>>()[..2], csv.lines().count()), (&expected[..], 5));
    let document: Value = serde_json::from_str(&status("-o json")).unwrap();
    assert_eq!((&document["secondsLeft"], &document["trials"][3]["name"]), (&json!(1800), &json!("tour-10")));
}

#[test]
fn a_misspelt_column_gets_a_suggestion() {
    let (experiment, trials) = (experiment(), trials());
    let check = |line| args(line).choices.check_metrics(&experiment, &trials.iter().collect::<Vec<_>>());
    assert!(check("--sort-by acuracy").unwrap_err().to_string().ends_with("did you mean accuracy?"));
    assert_eq!(
        check("--metrics eval/los").unwrap(),
        ["no trial's latest report has \"eval/los\"; did you mean eval/loss?"]
    );
    let error = args("--params modle").choices.check_parameters(&experiment).unwrap_err();
    assert_eq!(error.to_string(), "there is no parameter \"modle\" among lr, model; did you mean model?");
}

#[test]
fn time_left_heeds_the_time_limit_and_not_what_was_found_done() {
    let (mut experiment, mut trials) = (experiment(), trials());
    let minutes_left = |experiment: &Experiment, trials: &[Trial]| {
        let progress = Progress::of(experiment, &trials.iter().collect::<Vec<_>>(), NOW.parse().unwrap());
        progress.left.map(|left| left.as_secs() / 60)
    };
    assert_eq!(minutes_left(&experiment, &[]), None);
    trials[0].status.as_mut().unwrap().end = serde_json::from_value(json!({"time": "2025-01-01T00:00:00Z"})).unwrap();
    assert_eq!(minutes_left(&experiment, &trials), Some(60));
    experiment.spec.stop.experiment_time = Some("15m".to_owned().try_into().unwrap());
    assert_eq!(minutes_left(&experiment, &trials), Some(5));
    experiment.status.as_mut().unwrap().active_since = None;
    assert_eq!(minutes_left(&experiment, &trials), None);
}

#[test]
fn a_watch_outlasts_the_end_that_a_retry_is_about_to_undo() {
    let (mut experiment, mut trial) = (experiment(), trials().remove(0));
    let status = experiment.status.as_mut().unwrap();
    status.phase = Some(ExperimentPhase::Failed);
    status.trials = Some(TrialCounts { total: 1, failed: 1, ..TrialCounts::default() });
    let status = trial.status.as_mut().unwrap();
    (status.phase, status.failures) = (cultivar_api::TrialPhase::Failed, 4);
    assert!(is_over(&experiment, &[&trial]));
    trial.spec.retries = Some(4);
    assert!(!is_over(&experiment, &[&trial]));
    trial.status.as_mut().unwrap().phase = cultivar_api::TrialPhase::Pending;
    assert!(!is_over(&experiment, &[&trial]));
}

#[test]
fn a_watch_ends_though_a_trial_has_retries_that_its_exit_code_overruled() {
    let (mut experiment, mut trial) = (experiment(), trials().remove(0));
    let status = experiment.status.as_mut().unwrap();
    status.phase = Some(ExperimentPhase::Failed);
    status.trials = Some(TrialCounts { total: 1, failed: 1, ..TrialCounts::default() });
    let status = trial.status.as_mut().unwrap();
    (status.phase, status.failures) = (cultivar_api::TrialPhase::Failed, 1);
    status.end = serde_json::from_value(json!({"time": NOW, "noRetry": {"retries": 3}})).unwrap();
    trial.spec.retries = Some(3);
    assert!(is_over(&experiment, &[&trial]));
    trial.spec.retries = Some(1);
    assert!(!is_over(&experiment, &[&trial]));
}

fn status_of(line: &str, experiment: &Experiment, trial: &Trial) -> String {
    let text = render(&args(line), experiment, &[trial], NOW.parse().unwrap(), ROWS).unwrap();
    console::strip_ansi_codes(&text).into_owned()
}

#[test]
fn an_edited_trial_has_its_score_in_one_row_and_its_latest_report_in_another() {
    let status = |line| status_of(line, &samples::experiment(false), &samples::edited(4, 6));
    let expected = "\
Experiment:  tour
Phase:       Running
Message:     training
Best:        accuracy 0.9, from tour-0 at iteration 3

TRIAL      PHASE     ITERATION   SCORE   accuracy   lr
tour-0     Running   6           0.9     <none>     0.1
  latest                                 0.7        0.01
";
    assert_eq!(status(""), expected);
    assert_eq!(status("-o csv --no-headers"), "tour-0,Running,6,0.9,1,0,,0.1,\n");
    assert!(!status("-o json").to_lowercase().contains("revision"));
    let trial = &serde_json::from_str::<Value>(&status("-o json")).unwrap()["trials"][0];
    assert_eq!(
        json!([trial["score"], trial["parameters"], trial["metrics"], trial["latest"]]),
        json!([0.9, {"lr": 0.1}, {}, {"parameters": {"lr": 0.01}, "metrics": {"accuracy": 0.7}}])
    );
}

#[test]
fn a_constant_gets_a_column_once_it_is_edited() {
    let mut experiment = samples::experiment(false);
    experiment.spec.parameters = serde_json::from_value(json!([{"name": "lr", "value": 0.1}])).unwrap();
    assert!(status_of("", &experiment, &samples::trial(json!({}))).contains("accuracy\n"));
    assert!(status_of("", &experiment, &samples::edited(4, 6)).contains("accuracy   lr\n"));
}

#[test]
fn mixed_results_are_shown_with_their_revisions() {
    let status = |line| status_of(line, &samples::experiment(true), &samples::trial(json!({})));
    let expected = "\
Best:        accuracy 0.9, from tour-0 at iteration 3, revision old
Revision:    new now; there are results of old

TRIAL      PHASE     ITERATION   SCORE   REVISION   accuracy   lr
tour-0     Running   6           0.9     old        <none>     0.1
  latest                                 new        0.7        0.1
";
    assert!(status("").ends_with(expected), "{}", status(""));
    let document: Value = serde_json::from_str(&status("-o json")).unwrap();
    let paths = ["/revision", "/otherRevisions", "/best/revision", "/trials/0/revision", "/trials/0/latest/revision"];
    assert_eq!(json!(paths.map(|path| document.pointer(path))), json!(["new", ["old"], "old", "old", "new"]));
}

const FAILURE: &str = "rank 0 exited with code 1: ValueError: the batch size must divide the number of samples";

fn failed() -> Trial {
    let message = format!("{FAILURE}. Its output ends:\nTraceback");
    samples::trial(json!({"phase": "Failed", "message": message, "failure": {"summary": FAILURE}}))
}

#[test]
fn a_wide_table_and_csv_have_the_whole_exception() {
    for line in ["-o wide", "-o csv"] {
        assert!(status_of(line, &samples::experiment(false), &failed()).contains(FAILURE), "{line}");
    }
}

#[test]
fn a_watch_in_a_narrow_terminal_gives_an_exception_its_own_lines_and_shows_fewer_trials() {
    let (mut experiment, trial) = (samples::experiment(false), failed());
    experiment.status.as_mut().unwrap().message = format!("1 trial failed; tour-0: {FAILURE}. Its output ends:");
    let trials = [&trial; 9];
    let render = |rows| render(&args("-o wide"), &experiment, &trials, NOW.parse().unwrap(), rows);
    let expected = "\
Experiment:  tour
Phase:       Running
Message:     1 trial failed; tour-0:
    rank 0 exited with code 1: ValueError: the batch
    size must divide the number of samples
Best:        accuracy 0.9, from tour-0 at iteration 3

TRIAL    PHASE    ITERATION   SCORE   ATTEMPTS   CLONES
tour-0   Failed   6           0.9     1          0
    rank 0 exited with code 1: ValueError: the batch
    size must divide the number of samples
... and 8 more trials (--limit 0 shows all)
";
    let frame = frame::fit(render, &trials, (15, 55)).unwrap();
    let frame = console::strip_ansi_codes(&frame);
    assert_eq!(frame.lines().map(str::trim_end).collect::<Vec<_>>(), expected.lines().collect::<Vec<_>>());
}

#[test]
fn a_score_that_beats_the_best_without_a_checkpoint_is_named() {
    let (mut experiment, mut trials) = (experiment(), trials());
    let result = trials[0].status.as_mut().unwrap().best.as_mut().unwrap();
    result.checkpoint = Some("default/tour/tour-0/checkpoint".into());
    experiment.status.as_mut().unwrap().best =
        Some(cultivar_api::BestTrial { trial: "tour-0".into(), result: result.clone() });
    let text = render(&args(""), &experiment, &trials.iter().collect::<Vec<_>>(), NOW.parse().unwrap(), 3).unwrap();
    let expected = "Best:        accuracy 0.5, from tour-0 at iteration 10\n\
        Top score:   accuracy 0.9, from tour-2, which has no checkpoint\n";
    assert!(text.contains(expected), "{text}");
}
