//! Deleting an Experiment that has `storage.reclaim: Delete`.

use cultivar_e2e::{Backend, Json, Sandbox, wait_for};

use super::{
    relay::{Action, Relay},
    wait_for_commit, wait_until_stuck,
};

const SCRIPT: &str = r#"
    echo plot >plot
    while next; do
      echo "$i" >"$state/weights"
      report --checkpoint "$state" step="$i"
      [ "$i" -lt 3 ] || until cultivar-agent interrupted; do sleep 0.1; done
    done
"#;

#[test]
fn a_store_that_refuses_deletes_holds_the_experiment_until_it_relents_or_the_folder_is_retained() {
    let sandbox = Sandbox::on(Backend::S3, "reclaim");
    let relay = Relay::start();
    let spec = "{stop: {iterations: 3}, checkpoints: {keepLatest: 3}, storage: {reclaim: Delete}}";
    let [emptied, retained] =
        ["emptied", "retained"].map(|name| relay.submit(&sandbox, sandbox.manifest(name, spec, SCRIPT)));
    emptied.succeeds();
    retained.succeeds();
    let files = |name: &str| sandbox.store.list(&format!("{}/{name}", sandbox.namespace));
    let before = files("retained");
    sandbox.store.delete(&emptied.checkpoints(0)[1].folder);

    relay.set_rule(|line| match line.split_once(' ') {
        Some(("DELETE" | "POST", _)) => Action::Refuse(403, "AccessDenied"),
        _ => Action::Forward,
    });
    sandbox.kubectl(&["delete", "cexp", "--all", "--wait=false"]);
    for experiment in [&emptied, &retained] {
        let stuck = wait_until_stuck(experiment, "denies permission to delete");
        assert!(stuck["message"].text().contains("set storage.reclaim to Retain"), "{stuck}");
    }
    retained.patch("{storage: {reclaim: Retain}}");
    sandbox.kubectl(&["wait", "--for=delete", "cexp/retained", "--timeout=5m"]);
    wait_for("its helper pod to go", || retained.pods().is_empty());

    relay.forward_all();
    sandbox.kubectl(&["wait", "--for=delete", "cexp/emptied", "--timeout=5m"]);
    assert_eq!(files("emptied"), [""; 0]);
    assert_eq!(files("retained"), before);
}

#[test]
fn a_running_experiment_is_reclaimed_after_its_last_save_and_none_holds_up_its_namespace() {
    let sandbox = Sandbox::new("doomed");
    let endless = "storage: {reclaim: Delete}";
    let [deleted, running] = ["deleted", "running"].map(|name| sandbox.start(name, endless, SCRIPT));
    let finished = sandbox.start("finished", "{stop: {iterations: 1}, storage: {reclaim: Delete}}", SCRIPT);
    finished.succeeds();
    wait_for_commit(&deleted, 0, 3);
    wait_for_commit(&running, 0, 3);

    sandbox.kubectl(&["delete", "cexp/deleted", "--timeout=5m"]);
    sandbox.kubectl(&["delete", "namespace", &sandbox.namespace, "--timeout=5m"]);

    assert_eq!(sandbox.store.list(&format!("{}/deleted", sandbox.namespace)), [""; 0]);
    // No pod can start in a namespace that is being deleted, so these folders stay.
    assert_eq!(finished.saved_iterations(0), [1]);
    assert_eq!(running.saved_iterations(0).last(), Some(&4));
}
