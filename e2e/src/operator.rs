//! Watching and disturbing the operator. A test that disturbs it must be [alone](crate::Sandbox::alone).

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{Json, Undo, faults::container_pid, run, signal_container, wait_for, yaml};

pub const NAMESPACE: &str = "--namespace=cultivar-system";
const DEPLOYMENT: &str = "deployment/cultivar-operator";

fn get(what: &str) -> Value {
    yaml(&run("kubectl", &["get", NAMESPACE, what, "--output=json"]))
}

pub fn pods() -> Vec<Value> {
    get("pods")["items"].items().to_vec()
}

fn is_ready(pod: &Value) -> bool {
    pod["status"]["containerStatuses"][0]["ready"] == true && pod["metadata"]["deletionTimestamp"].is_null()
}

/// Waits until a ready pod holds the Lease, and returns it.
#[track_caller]
pub fn leader() -> Value {
    let mut leader = None;
    wait_for("an operator to lead", || {
        let holder = get("lease/cultivar-operator")["spec"]["holderIdentity"].take();
        leader = pods().into_iter().find(|pod| pod["metadata"]["name"] == holder && is_ready(pod));
        leader.is_some()
    });
    leader.expect("the wait found one")
}

/// The names of the pods that the Service sends agents to.
pub fn ready() -> Vec<String> {
    pods().iter().filter(|pod| is_ready(pod)).map(|pod| pod["metadata"]["name"].text().to_owned()).collect()
}

/// The leader's, an object for each line.
#[track_caller]
pub fn log() -> Vec<Value> {
    let log = run("kubectl", &["logs", NAMESPACE, leader()["metadata"]["name"].text()]);
    log.lines().map(|line| serde_json::from_str(line).expect("a line of JSON")).collect()
}

/// What one pod shows Prometheus, by name and labels.
#[track_caller]
pub fn metrics(pod: &Value) -> BTreeMap<String, String> {
    let path = format!("/api/v1/namespaces/cultivar-system/pods/{}:8080/proxy/metrics", pod["metadata"]["name"].text());
    let text = run("kubectl", &["get", "--raw", &path]);
    let samples = text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
    samples.map(|(series, value)| (series.to_owned(), value.to_owned())).collect()
}

/// Brings the release back to how `./dev up` installs it.
pub fn reinstall_later() -> Undo {
    Undo::with("bash", &["e2e/cluster/deploy.sh"])
}

/// Sends the leader SIGKILL, and returns once it leads again.
#[track_caller]
pub fn kill() {
    let restarts = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"].count();
    let killed = leader();
    signal_container(&killed, "KILL");
    wait_for("the operator's restart", || restarts(&leader()) > restarts(&killed));
}

/// Freezes one pod's process.
#[track_caller]
pub fn stall(pod: &Value) -> Undo {
    let undo = Undo::with("sh", &["-c", r#"kill -s CONT "$0""#, &container_pid(pod)]);
    signal_container(pod, "STOP");
    undo
}

/// Returns once exactly so many run.
#[track_caller]
pub fn scale(replicas: usize) -> Undo {
    let undo = Undo::with("kubectl", &["scale", NAMESPACE, DEPLOYMENT, "--replicas=1"]);
    run("kubectl", &["scale", NAMESPACE, DEPLOYMENT, &format!("--replicas={replicas}")]);
    wait_for(&format!("{replicas} operators"), || {
        let pods = pods();
        pods.len() == replicas && pods.iter().all(|pod| pod["status"]["phase"] == "Running")
    });
    undo
}
