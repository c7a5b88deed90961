//! kubectl's habits, against a stand-in API server that has more Trials than a test cluster should be given.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    process::{Command, Output, Stdio},
    thread,
};

use serde_json::{Value, json};
use tempfile::TempDir;

const TRIALS: usize = 10_000;
const API: &str = "/apis/cultivar.dev/v1alpha1/namespaces";

fn experiment() -> Value {
    json!({
        "metadata": {"name": "sweep", "namespace": "team", "uid": "1"},
        "spec": {"objective": {"metric": "loss", "mode": "Minimize"}, "workers": {"template": {}}},
    })
}

/// The last one belongs to a deleted namesake.
fn trial(index: usize) -> Value {
    let uid = if index == TRIALS { "0" } else { "1" };
    let owner = json!({"apiVersion": "cultivar.dev/v1alpha1", "kind": "Experiment", "name": "sweep", "uid": uid});
    let status = json!({
        "phase": "Succeeded", "iteration": 1, "metrics": {"loss": TRIALS - index, "note": "\u{1b}[2J"},
        "best": {"value": TRIALS - index, "iteration": 1, "parameters": {}},
        "attempts": 1, "failures": 0, "clones": 0, "run": 1,
    });
    json!({"metadata": {"name": format!("sweep-{index}"), "ownerReferences": [owner]}, "spec": {}, "status": status})
}

fn respond(mut connection: &TcpStream) {
    let head: Vec<_> =
        BufReader::new(connection).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let url = head[0].split(' ').nth(1).unwrap().strip_prefix(API).unwrap();
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let number = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.parse::<usize>().ok());
    let refusal = |code: u16, reason| (code, json!({"code": code, "reason": reason, "message": format!("{path:?}")}));
    let (code, body) = match (path, number("limit=")) {
        ("/team/experiments/sweep" | "/odd/experiments/sweep", _) => (200, experiment()),
        ("/team/experiments", _) => (200, json!({"items": [experiment()]})),
        ("/team/trials", Some(limit @ ..=1000)) => {
            let from = number("continue=").unwrap_or(0);
            let to = (from + limit).min(TRIALS + 1);
            let next = (to <= TRIALS).then(|| to.to_string());
            (200, json!({"metadata": {"continue": next}, "items": (from..to).map(trial).collect::<Value>()}))
        }
        ("/odd/trials", _) => {
            (200, json!({"items": [trial(0), {"metadata": {"name": "odd"}, "spec": {"parameters": 3}}]}))
        }
        _ if path.starts_with("/silent/") => return drop(std::io::copy(&mut connection, &mut std::io::sink())),
        _ if path.starts_with("/secret/") => refusal(403, "Forbidden"),
        _ => refusal(404, "NotFound"),
    };
    let body = body.to_string();
    let _ =
        write!(connection, "HTTP/1.1 {code} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
}

/// A home folder with a kubeconfig whose current context is `team`.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let cluster =
            json!({"name": "local", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}});
        thread::spawn(move || listener.incoming().flatten().for_each(|connection| respond(&connection)));
        let contexts =
            ["team", "secret"].map(|name| json!({"name": name, "context": {"cluster": "local", "namespace": name}}));
        let home = Self(tempfile::tempdir().unwrap());
        let kubeconfig = json!({"current-context": "team", "clusters": [cluster], "contexts": contexts});
        fs::write(home.0.path().join("config"), kubeconfig.to_string()).unwrap();
        home
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-cultivar"));
        command.args(line.split(' ')).current_dir(&self.0).env_clear();
        command.env("HOME", self.0.path()).env("KUBECONFIG", "missing:config");
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }
}

#[test]
fn ten_thousand_trials_are_read_in_pages_and_reach_a_pipe_as_plain_text() {
    let table = Home::new().run("status --no-headers");
    let first: Vec<_> = table.lines().next().unwrap().split_whitespace().collect();
    assert_eq!(first, ["sweep-9999", "Succeeded", "1", "1", "1", r"\u{1b}[2J"]);
    assert_eq!(table.lines().count(), TRIALS);
    assert!(!table.contains('\u{1b}'));
}

#[test]
fn a_trial_that_cannot_be_read_is_named_and_the_others_are_shown() {
    let Output { status, stdout, stderr } =
        Home::new().command("status cexp/sweep -n odd --no-headers").output().unwrap();
    assert!(status.success() && stdout.starts_with(b"sweep-0 "));
    assert!(String::from_utf8(stderr).unwrap().starts_with("Warning: ignoring the Trial odd, which can't be read"));
}

#[test]
fn a_closed_pipe_ends_it_without_a_word() {
    let home = Home::new();
    let mut child = home.command("export cexp/sweep").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let header = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(header, "trial_id,training_iteration,loss,note");
    let Output { status, stderr, .. } = child.wait_with_output().unwrap();
    let only_warning = "Warning: sweep has no storage, so each trial has only its latest report\n";
    assert_eq!((status.code(), String::from_utf8(stderr).unwrap().as_str()), (Some(141), only_warning));
}

#[test]
fn a_failure_names_its_cause_on_stderr_and_has_kubectls_exit_code() {
    let home = Home::new();
    for (line, code, cause) in [
        ("best swep", 1, "\"swep\" not found in the namespace team; did you mean sweep?"),
        ("best sweep", 1, "sweep has no result with a finite loss"),
        ("-n other best cexp/sweep", 1, "Experiment \"sweep\" not found in the namespace other"),
        ("best sweep --context secret", 1, "Error from server (Forbidden): "),
        ("best sweep --context secret -n other -n team", 1, "sweep has no result"),
        ("best sweep --context nowhere", 1, "context \"nowhere\" does not exist"),
        ("best sweep --kubeconfig missing", 1, "cannot use the kubeconfig missing"),
        ("checkpoints sweep", 1, "sweep has no storage"),
        ("lineage sweep", 1, "only pbt and pb2"),
        ("logs sweep", 1, "name one of its Trials, such as sweep-0"),
        ("stop sweep", 1, "`stop cexp/sweep` ends it for good"),
        ("status sweep --watch --sort-by los", 1, "did you mean loss?"),
        ("status sweep --client-key missing", 1, "cannot read missing"),
        ("status sweep -o xml", 2, "possible values: wide, json, yaml, csv"),
        ("status pod/sweep", 2, "\"pod\" is neither cexp nor ctrial"),
        ("status sweep -n silent --request-timeout 1ms", 1, "didn't answer within --request-timeout"),
    ] {
        let output = home.command(line).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(code) && stderr.contains(cause), "{line}: {}: {stderr}", output.status);
        assert!(output.stdout.is_empty(), "{line}");
    }
}

#[test]
fn completion_offers_verbs_flags_values_and_the_chosen_namespaces_names() {
    let home = Home::new();
    for (line, expected) in [
        ("st", &["status", "stop"][..]),
        ("logs sweep-0 --fo", &["--follow"]),
        ("status -o y", &["yaml"]),
        ("status --output=j", &["json"]),
        ("status --context s", &["secret"]),
        ("status ", &["sweep"]),
        ("best cexp/s", &["cexp/sweep"]),
        ("status --context secret ", &[]),
        ("--context secret suspend -n team s", &["sweep"]),
    ] {
        let answer = home.run(&format!("__complete {line}"));
        let offered: Vec<_> = answer.lines().map(|line| line.split('\t').next().unwrap()).collect();
        assert_eq!(offered, [expected, &[":4"]].concat(), "{line}");
    }
}
