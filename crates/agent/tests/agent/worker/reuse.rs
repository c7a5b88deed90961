//! A process that takes one trial after another, with the real Python SDK.

use serde_json::json;

use super::*;

/// Each trial runs its parameter `code`, and notes the process's id.
const PROGRAM: &str = r#"
import atexit, os, subprocess, time, cultivar
atexit.register(lambda: print("exit handler of", os.getpid()))
hoard = []
def train(trial):
    exec(trial.params.get("code", ""), globals())
    trial.report({"note": os.getpid()})
cultivar.run(train)
"#;

fn reusing(arguments: &[&str]) -> Worker {
    Worker::joined(&[&[&*python(), "-c", PROGRAM], arguments].concat(), |setup| setup.reuse_processes = true)
}

fn running(trial: &str, code: &str) -> Launch {
    Launch { params: [("code".into(), json!(code))].into(), ..launch_of(trial) }
}

impl Worker {
    /// Sees a trial through, and gives the id of its process and its output.
    #[track_caller]
    fn trial(&mut self, launch: Launch, warm: bool) -> (String, String) {
        self.start_as(launch, warm);
        let outcome = (self.note(), self.succeeded());
        self.finish();
        outcome
    }
}

#[test]
fn each_trial_of_a_kept_process_has_its_own_variables_folder_and_logs() {
    let code = "print(os.environ['CULTIVAR_TRIAL'], os.environ.get('PARAM_extra'), os.listdir()); open('file', 'x')";
    let mut worker = reusing(&[]);
    let mut first = running("a", code);
    first.params.insert("extra".into(), json!(1));
    let (pid, output) = worker.trial(first, false);
    assert_eq!(output, "a 1 []");
    assert_eq!(worker.trial(running("b", code), true), (pid.clone(), "b None []".into()));
    for (trial, log) in [("a", "a 1 []\n"), ("b", "b None []\n")] {
        assert_eq!(files_in(&worker.path(&format!("store/tour/{trial}/worker_1"))), ["file", "stdout.log"]);
        assert_eq!(worker.read(&format!("store/tour/{trial}/worker_1/stdout.log")), log);
    }

    worker.terminate();
    assert_eq!(worker.event(), Event::Terminating);
    worker.send(&Command::Release);
    assert!(worker.agent_exit().success());
    assert!(worker.read("log").contains(&format!("exit handler of {pid}")));
}

#[test]
fn a_kept_process_outlasts_a_run_that_never_starts_and_gives_way_when_the_lead_says_so() {
    let mut worker = reusing(&[]);
    let (pid, _) = worker.trial(launch(), false);
    for ending in [Command::Finish, Command::Abandon] {
        assert_eq!(worker.prepare(launch()), Event::Prepared { warm: true });
        worker.send(&ending);
        assert_eq!(worker.event(), Event::Finished);
    }
    assert_eq!(worker.prepare(launch()), Event::Prepared { warm: true });
    worker.send(&Command::Start { master_port: 29500, warm: false });
    assert_ne!(worker.note(), pid);
    assert!(!is_running(&pid) && worker.read("log").contains(&format!("exit handler of {pid}")));
}

#[test]
fn a_trial_with_another_command_line_gets_a_new_process() {
    let mut worker = reusing(&["--lr=${params.lr}"]);
    let with = |lr: f64| Launch { params: [("lr".into(), json!(lr))].into(), ..launch() };
    let pids = [(0.1, false), (0.1, true), (0.2, false)].map(|(lr, warm)| worker.trial(with(lr), warm).0);
    assert!(pids[0] == pids[1] && pids[1] != pids[2], "{pids:?}");
}

#[test]
fn a_crash_fails_only_its_trial_and_children_last_as_long_as_their_process() {
    let mut worker = reusing(&[]);
    let code = "print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid)";
    let (_, first_child) = worker.trial(running("a", code), false);
    let (_, second_child) = worker.trial(running("b", code), true);
    assert!(is_running(&first_child) && is_running(&second_child));

    worker.start_as(running("c", "raise KeyError('lr')"), true);
    let exit = worker.exited();
    assert_eq!(exit.failure.unwrap(), "exited with code 1");
    assert!(exit.output.ends_with("KeyError: 'lr'") && !exit.output.contains(&second_child), "{}", exit.output);
    worker.finish();
    await_end_of(&first_child);
    await_end_of(&second_child);
    worker.trial(running("d", ""), false);
}

#[test]
fn a_process_that_was_signalled_or_died_while_it_waited_is_not_offered() {
    let mut worker = reusing(&[]);
    let (pid, _) = worker.trial(launch(), false);
    kill(Pid::from_raw(pid.parse().unwrap()), Signal::SIGKILL).unwrap();
    await_end_of(&pid);

    worker.start(running("a", "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)"));
    let pid = worker.held_note();
    worker.send(&Command::Terminate);
    worker.send(&CONTINUE);
    worker.succeeded();
    worker.finish();
    assert!(!is_running(&pid));
    worker.trial(launch(), false);
}

#[test]
fn a_process_that_leaks_is_retired_with_a_notice() {
    for (code, unit) in [
        ("hoard.append(b'x' * (70 << 20))", "MiB of memory"),
        ("hoard += [os.pipe() for _ in range(40)]", "open files"),
    ] {
        let mut worker = reusing(&[]);
        for warm in [false, true, true] {
            worker.trial(running("a", code), warm);
        }
        worker.start_as(running("a", code), true);
        let pid = worker.note();
        worker.succeeded();
        worker.send(&Command::Finish);
        let Event::Notice { reason, message } = worker.event() else { panic!("no notice") };
        assert!(reason == "ProcessRetired" && message.contains(&format!("{unit} in 4 trials")), "{message}");
        assert_eq!(worker.event(), Event::Finished);
        assert_ne!(worker.trial(launch(), false).0, pid);
    }
}

#[test]
fn a_program_that_never_says_done_is_started_for_each_trial() {
    let mut worker = Worker::with_setup("note $$", |setup| setup.reuse_processes = true);
    assert_ne!(worker.trial(launch(), false), worker.trial(launch(), false));
}
