//! Each rank's output folder and logs.

use cultivar_e2e::{Backend, Sandbox};

use super::relay::Relay;

#[test]
fn each_ranks_changed_files_reach_the_bucket_while_it_runs_and_after_it_fails() {
    let sandbox = Sandbox::on(Backend::S3, "outputs");
    let relay = Relay::start();
    let manifest = sandbox.manifest(
        "outputs",
        r#"
        artifacts: {exclude: ["scratch/**", "*.tmp"], maxSize: 100Ki}
        failures: {retries: 0}
        workers: {replicas: 2}
        "#,
        r#"
        mkdir plots scratch
        for file in plots/same plots/changed plots/deleted plots/partial.tmp scratch/data; do echo "$RANK first" >"$file"; done
        head -c 200000 /dev/zero >huge
        echo "out $RANK"
        echo "err $RANK" >&2
        gate change

        echo "$RANK later" | tee plots/changed >plots/added
        rm plots/deleted
        echo "last words of $RANK" >&2
        [ "$RANK" = 1 ] || { touch /gates/crash.open; gate never; }
        gate crash
        exit 1
        "#,
    );
    let experiment = relay.submit(&sandbox, manifest);
    let folder = |rank: u32| format!("{}/worker_{rank}", experiment.folder(0));
    let read = |rank: u32, file: &str| sandbox.store.read(&format!("{}/{file}", folder(rank)));

    experiment.wait_for_gate("change");
    for rank in 0..2 {
        experiment.wait_for("a running rank's files", || {
            sandbox.store.list(&folder(rank))
                == ["plots/changed", "plots/deleted", "plots/same", "stderr.log", "stdout.log"]
                && read(rank, "stdout.log") == format!("out {rank}\n")
                && read(rank, "stderr.log") == format!("err {rank}\n")
        });
    }
    let warning = experiment.wait_for_trial_event(0, "ArtifactsSkipped").remove(0);
    assert!(warning.contains("huge") && warning.contains("artifacts.maxSize"), "{warning}");

    sandbox.gates.open("change");
    assert_eq!(experiment.ends()["phase"], "Failed");
    for rank in 0..2 {
        let files = ["plots/added", "plots/changed", "plots/same", "stderr.log", "stdout.log"];
        assert_eq!(sandbox.store.list(&folder(rank)), files);
        assert_eq!(read(rank, "plots/same"), format!("{rank} first\n"));
        assert_eq!(read(rank, "plots/changed"), format!("{rank} later\n"));
        assert!(read(rank, "stderr.log").starts_with(&format!("err {rank}\nlast words of {rank}\n")));
        assert_eq!(relay.count(&["PUT ", &format!("{}/plots/same", folder(rank))]), 1);
    }
}
