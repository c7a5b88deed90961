use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::net::UnixListener,
    thread::{self, JoinHandle},
};

use anyhow::Context;
use serde_json::json;

use super::*;

const CONTINUE: Reply = Reply::Verdict(Verdict::Continue);
const LEAVE: Reply = Reply::Verdict(Verdict::Leave);

fn with_variables(variables: &[(&str, &str)]) -> Result<Trial, Error> {
    Trial::new(Environment::new(variables.iter().map(|(name, value)| (name.into(), value.into())))?)
}

/// A trial whose agent gives these replies, then hangs up and hands back the requests.
fn answered_with(replies: Vec<Reply>) -> (Trial, JoinHandle<Vec<Request>>) {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("socket");
    let listener = UnixListener::bind(&socket).unwrap();
    let trial = with_variables(&[(process::SOCKET_VAR, socket.to_str().unwrap())]).unwrap();
    (trial, answer(listener, replies))
}

fn answer(listener: UnixListener, replies: Vec<Reply>) -> JoinHandle<Vec<Request>> {
    thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        let exchanges = replies.iter().zip(BufReader::new(&stream).lines()).map(|(reply, line)| {
            writeln!(&stream, "{}", json!(reply)).unwrap();
            serde_json::from_str(&line.unwrap()).unwrap()
        });
        exchanges.collect()
    })
}

fn unwanted(_: &Path) -> io::Result<()> {
    panic!("saved without being asked")
}

#[test]
fn without_an_agent_it_runs_on_defaults_and_saves_nothing() {
    let mut trial = with_variables(&[]).unwrap();
    assert!(!trial.is_managed() && !trial.interrupted());
    assert_eq!((trial.seed(), trial.restore_dir(), trial.output_dir()), (0, None, Path::new(".")));
    trial.report([("loss", 0.5)], unwanted).unwrap();
    assert_eq!(trial.iteration(), 1);
}

#[test]
fn parameters_are_typed_and_a_missing_one_names_the_others() {
    let trial = with_variables(&[(process::PARAMS_VAR, r#"{"layers": 2.0, "model": "mlp"}"#)]).unwrap();
    assert_eq!(trial.param::<u8>("layers").unwrap(), 2);
    assert_eq!(trial.param_or("width", 64).unwrap(), 64);
    assert!(matches!(trial.param_or("model", 64), Err(Error::ParamType { .. })));
    let message = trial.param::<u8>("layer").unwrap_err().to_string();
    assert_eq!(message, r#"there is no parameter "layer"; the trial has ["layers", "model"]"#);
}

#[test]
fn a_malformed_variable_is_named() {
    for name in [process::PARAMS_VAR, process::SEED_VAR, process::ITERATION_VAR] {
        let message = with_variables(&[(name, "-1")]).unwrap_err().to_string();
        assert!(message.starts_with(name), "{message}");
    }
}

#[test]
fn a_restore_that_was_never_looked_at_fails_the_first_report() {
    let mut trial = with_variables(&[(process::RESTORE_DIR_VAR, "/restore"), (process::ITERATION_VAR, "4")]).unwrap();
    assert!(matches!(trial.report_metrics([("loss", 1)]), Err(Error::RestoreIgnored(_))));
    assert!(matches!(trial.save_and_leave(unwanted), Err(Error::RestoreIgnored(_))));
    assert_eq!(trial.restore_dir(), Some(Path::new("/restore")));
    trial.report_metrics([("loss", 1)]).unwrap();
    assert_eq!(trial.iteration(), 5);
}

#[test]
fn only_a_checkpoint_that_is_said_to_be_initial_is() {
    let (restore, initial) = ((process::RESTORE_DIR_VAR, "/restore"), (process::RESTORE_IS_INITIAL_VAR, "1"));
    let found = [&[restore, initial][..], &[restore], &[initial]].map(|set| with_variables(set).unwrap());
    assert_eq!(found.each_ref().map(Trial::restore_is_initial), [true, false, false]);
}

#[test]
fn save_runs_only_when_wanted_and_in_the_agents_folder() {
    let staging = tempfile::tempdir().unwrap();
    let save = Reply::Save { dir: staging.path().to_str().unwrap().into() };
    let (mut trial, agent) = answered_with(vec![CONTINUE, save, CONTINUE]);
    trial.report([("loss", f64::NAN)], unwanted).unwrap();
    trial.report_last([("loss", 0.5)], |dir| fs::write(dir.join("weights"), "w")).unwrap();

    assert_eq!(fs::read(staging.path().join("weights")).unwrap(), b"w");
    let report =
        |loss, last| Request::Report { metrics: [("loss".into(), loss)].into(), offer: Some(Offer::Lazy), last };
    assert_eq!(agent.join().unwrap(), [report(json!("NaN"), false), report(json!(0.5), true), Request::Saved]);
}

#[test]
fn a_failed_save_is_told_to_the_agent_and_outranks_leaving() {
    let (mut trial, agent) = answered_with(vec![Reply::Save { dir: "/staging".into() }, LEAVE]);
    let result = trial.save_and_leave(|_| Err(io::Error::other("disk full")).context("writing weights"));
    assert_eq!(trial.conclude(result).unwrap_err(), "cannot save the checkpoint: writing weights: disk full");
    assert_eq!(agent.join().unwrap()[1], Request::SaveFailed { cause: "writing weights: disk full".into() });
}

#[test]
fn leaving_is_a_success_however_it_is_wrapped() {
    let (mut trial, agent) = answered_with(vec![LEAVE]);
    let mut leave = || trial.report_metrics([("loss", 1)]);
    let (bare, boxed) = (leave(), leave().map_err(Box::<dyn std::error::Error>::from));
    let (in_anyhow, with_context) = (leave().map_err(anyhow::Error::from), leave().context("epoch 3"));
    let as_text = leave().map_err(|error| format!("epoch 3: {error}"));
    assert!(matches!(bare, Err(Error::Leave)));

    assert_eq!(trial.conclude(bare), Ok(()));
    assert_eq!(trial.conclude(boxed), Ok(()));
    assert_eq!(trial.conclude(in_anyhow), Ok(()));
    assert_eq!(trial.conclude(with_context), Ok(()));
    assert_eq!(trial.conclude(as_text), Ok(()));
    assert_eq!(trial.conclude(Err("the export failed")), Err("the export failed".into()));
    assert_eq!(agent.join().unwrap().len(), 1);
}

#[test]
fn an_agent_that_has_gone_is_a_failure() {
    let (mut trial, agent) = answered_with(vec![]);
    agent.join().unwrap();
    let result = trial.report_metrics([("loss", 1)]);
    assert!(trial.conclude(result).unwrap_err().starts_with("cannot talk to the Cultivar agent"));
}

#[test]
fn an_interrupt_is_seen_once_its_file_exists() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("interrupted");
    let trial = with_variables(&[(process::INTERRUPT_FILE_VAR, file.to_str().unwrap())]).unwrap();
    assert!(!trial.interrupted());
    fs::write(file, "").unwrap();
    assert!(trial.interrupted());
}

#[test]
fn a_kept_process_serves_trials_until_the_agent_has_no_more() {
    for last_word in [vec![Reply::Exit], vec![]] {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = ["first", "second"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
        let changes = json!({
            process::SOCKET_VAR: second, process::TRIAL_VAR: "tour-1", process::RESTORE_DIR_VAR: null, "MASTER_PORT": "2",
        });
        let next = Reply::Next { variables: serde_json::from_value(changes).unwrap(), working_dir: "/".into() };
        let first_agent = answer(UnixListener::bind(&first).unwrap(), vec![LEAVE, next]);
        let second_agent = answer(UnixListener::bind(&second).unwrap(), [vec![CONTINUE], last_word].concat());
        let trial = with_variables(&[
            (process::SOCKET_VAR, &first),
            (process::REUSE_VAR, "1"),
            (process::TRIAL_VAR, "tour-0"),
            (process::RESTORE_DIR_VAR, "/restore"),
            ("MASTER_PORT", "1"),
        ]);

        let mut seen = Vec::new();
        let outcome = crate::serve(trial, |trial| {
            seen.push(json!([trial.name(), trial.iteration(), trial.restore_dir(), trial.variable("MASTER_PORT")]));
            trial.report_metrics([("loss", 1)])
        });

        assert_eq!(outcome, Ok(()));
        assert_eq!(json!(seen), json!([["tour-0", 0, "/restore", "1"], ["tour-1", 0, null, "2"]]));
        assert_eq!(env::current_dir().unwrap(), Path::new("/"));
        assert_eq!(first_agent.join().unwrap()[1], Request::Done);
        second_agent.join().unwrap();
    }
}

#[test]
fn a_process_says_done_only_if_it_is_kept_and_its_trial_went_well() {
    for (reuse, result) in [("", Ok(())), ("1", Err("diverged".to_owned()))] {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("socket");
        let agent = answer(UnixListener::bind(&socket).unwrap(), vec![Reply::Exit]);
        let trial = with_variables(&[(process::SOCKET_VAR, socket.to_str().unwrap()), (process::REUSE_VAR, reuse)]);
        assert_eq!(crate::serve(trial, |_| result.clone()), result);
        assert_eq!(agent.join().unwrap(), []);
    }
}
