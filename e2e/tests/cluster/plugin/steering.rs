//! Following and steering an Experiment while it runs.

use std::fs;

use cultivar_e2e::Sandbox;

use super::{Background, assert_refused, json, plugin};

#[test]
fn a_followed_log_shows_each_line_once_through_a_failure_a_suspension_and_a_stop() {
    let sandbox = Sandbox::new("plugin-steering");
    let spec = "{objective: {metric: step, mode: Maximize}, stop: {iterations: 4}, failures: {retries: 0}}";
    // Iterations 2 and 3 last until the trial is told to leave.
    let script = r#"
        echo "from $i"
        while next; do
          [ "$i" != 1 ] || [ -e /gates/repaired.open ] || { echo broken >&2; exit 1; }
          case $i in 2 | 3) touch "/gates/$i.reached"; until cultivar-agent interrupted; do
            [ ! -e "/gates/$i.open" ] || break; sleep 0.1; done ;;
          esac
          echo "$i" >"$state/weights"
          echo "step $i"
          report --checkpoint "$state" step="$i"
        done
    "#;
    let experiment = sandbox.start("tour", spec, script);
    assert_eq!(Background::start(&sandbox, "status tour --watch").ends().code(), Some(1));
    assert_refused(&sandbox, "resume tour-0", "`retry tour-0` runs it again");

    sandbox.gates.open("repaired");
    assert_eq!(plugin(&sandbox, "retry cexp/tour"), "trial.cultivar.dev/tour-0 retried\n");
    let mut watch = Background::start(&sandbox, "status tour --watch");
    cultivar_e2e::wait_for("the second iteration", || sandbox.gates.reached("2"));
    let mut logs = Background::start(&sandbox, "logs tour-0 --follow --stream stdout");
    logs.wait_for_output("step 1\n");
    assert_eq!(plugin(&sandbox, "logs tour-0"), "from 0\nfrom 0\nstep 1\nbroken\n");
    assert_refused(&sandbox, "retry tour-0", "tour-0 has not failed");
    assert_viewers_are_told_what_they_lack(&sandbox);
    // The counts follow the Trial a moment later.
    watch.wait_for_output("1 (1 running)");

    assert_eq!(plugin(&sandbox, "suspend tour --wait"), "experiment.cultivar.dev/tour suspended\n");
    logs.wait_for_output("step 2\n");
    let folder = tempfile::tempdir().unwrap();
    plugin(&sandbox, &format!("checkpoints tour-0 --download {}", folder.path().display()));
    assert_eq!(fs::read_to_string(folder.path().join("weights")).unwrap(), "2\n");
    assert_eq!(json(&sandbox, "status tour")["phase"], "Suspended");

    plugin(&sandbox, "resume tour");
    logs.wait_for_output("from 2\n");
    experiment.wait_for_gate("3");
    plugin(&sandbox, "stop tour-0");
    assert!(logs.ends().success() && watch.ends().success());
    assert_eq!(logs.output(), "from 0\nfrom 0\nstep 1\nstep 2\nfrom 2\nstep 3\n");
    assert!(watch.output().contains("1 (1 running)") && watch.output().contains("1 (1 stopped)"), "{}", watch.output());

    plugin(&sandbox, "resume tour-0");
    assert!(Background::start(&sandbox, "status --watch").ends().success());
    assert_eq!(json(&sandbox, "best")["iteration"], 4);
}

fn assert_viewers_are_told_what_they_lack(sandbox: &Sandbox) {
    sandbox.kubectl(&["create", "role", "viewer", "--verb=get,list", "--resource=experiments,trials,pods"]);
    sandbox.kubectl(&["create", "rolebinding", "viewer", "--role=viewer", "--user=viewer"]);
    cultivar_e2e::wait_for("the role", || sandbox.try_kubectl(&["get", "cexp", "--as=viewer"], "").is_ok());
    assert_eq!(json(sandbox, "status --as viewer")["trials"][0]["name"], "tour-0");
    assert_refused(sandbox, "export --as viewer", "takes the right to exec in pods");
    assert_refused(sandbox, "suspend tour --as viewer", "Error from server (Forbidden)");
}

#[test]
fn flags_alone_reach_a_cluster_whose_certificate_is_checked() {
    let sandbox = Sandbox::new("plugin-flags");
    sandbox.start("idle", "suspend: true", "true");
    let setting = |path| sandbox.kubectl(&["config", "view", "--raw", &format!("--output=jsonpath={{{path}}}")]);
    let (server, token) = (setting(".clusters[0].cluster.server"), setting(".users[0].user.token"));
    let line = format!("status --kubeconfig /dev/null --server {server} --token {token}");
    assert_refused(&sandbox, &line, "certificate");
    let authority = format!("{}/pki/ca.crt", std::env::var("CULTIVAR_CLUSTER").unwrap());
    assert_eq!(json(&sandbox, &format!("{line} --certificate-authority {authority}"))["name"], "idle");
}

#[test]
fn without_storage_a_log_lasts_as_long_as_its_run_and_an_experiment_can_be_stopped() {
    let sandbox = Sandbox::new("plugin-bare");
    // With nothing to save, a stopped program gets SIGTERM at once, which could come before the gate opens.
    let script = "
        trap '' TERM
        report loss=1; echo first; gate last; echo last words
        while :; do report loss=2; sleep 0.1; done
    ";
    let experiment = sandbox.start("bare", "{storage: null, search: {samples: 9}, parallelism: 1}", script);
    experiment.wait_for_gate("last");
    let mut logs = Background::start(&sandbox, "logs bare-0 -f");
    logs.wait_for_output("first\n");
    plugin(&sandbox, "stop cexp/bare");
    sandbox.gates.open("last");
    assert!(logs.ends().success());
    assert_eq!(logs.output(), "first\nlast words\n");
    assert_eq!(experiment.succeeds()["trials"]["total"], 1);
    assert_refused(&sandbox, "logs bare-0", "bare has no storage, so bare-0's output went with its run");
}
