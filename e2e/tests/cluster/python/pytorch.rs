//! `examples/python`, scaled down and watched by `observed.py`. Importing PyTorch takes seconds, so ranks are few.

use cultivar_e2e::{Experiment, Json, Sandbox, merge, yaml};
use serde_json::{Value, json};

use super::{index, notes, run_on_python};

/// For each of two ranks.
const STEPS_PER_EPOCH: usize = 8;

/// Two epochs of two-rank trials. Under PBT, the trial with the tiny rate becomes a clone of the other after the first.
fn start<'a>(sandbox: &'a Sandbox, changes: &str, command: &[&str]) -> Experiment<'a> {
    let mut manifest = sandbox.example("python/pbt");
    let scaled_down = "
        parameters:
        - {name: lr, float: {min: 1e-6, max: 0.5, log: true}}
        - {name: batch_size, value: 256}
        - {name: epochs, value: 2}
        search: {samples: 2, points: [{lr: 0.2}, {lr: 0.000001}]}
        scheduler: {pbt: {interval: 1, resampleProbability: 0}}
        parallelism: 2
        stop: {iterations: 2}
        failures: {retries: 0}
    ";
    merge(&mut manifest["spec"], yaml(scaled_down));
    merge(&mut manifest["spec"], yaml(changes));
    run_on_python(sandbox, &mut manifest, command);
    sandbox.submit(&manifest)
}

fn steps(sandbox: &Sandbox, trial: usize, rank: usize) -> Vec<Value> {
    notes(sandbox, "steps").into_iter().filter(|step| index(step) == trial && step["rank"] == rank).collect()
}

/// Returns the clone's steps on rank 0.
fn assert_cloned(sandbox: &Sandbox, experiment: &Experiment) -> Vec<Value> {
    let best = experiment.succeeds()["best"].take();
    // Guessing the commonest class scores about 0.3.
    assert!(best["value"].number() > 0.5, "{best}");
    assert!(sandbox.store.try_read(&format!("{}/rank_0/state.pt", best["checkpoint"].text())).is_some());

    let clone = experiment.trial(1);
    assert_eq!((&clone["status"]["clones"], &clone["status"]["attempts"]), (&json!(1), &json!(1)), "{clone}");
    let new_lr = clone["spec"]["parameters"]["lr"].number();
    assert!([0.16, 0.24].iter().any(|perturbed| (new_lr - perturbed).abs() < 1e-9), "{new_lr}");
    for rank in 0..2 {
        let [donor, clone] = [0, 1].map(|trial| steps(sandbox, trial, rank));
        assert_eq!([donor.len(), clone.len()], [2 * STEPS_PER_EPOCH; 2], "rank {rank}");
        let (last, first) = (STEPS_PER_EPOCH - 1, STEPS_PER_EPOCH);
        assert_ne!(clone[last]["after"], donor[last]["after"]);
        assert_eq!(clone[first]["before"], donor[last]["after"], "rank {rank} has the donor's weights and momentum");
        assert!((clone[first]["lr"].number() - new_lr).abs() < 1e-9, "rank {rank}: {}", clone[first]);
        assert_eq!(clone[first]["worldSize"], 2);
        assert_eq!(sandbox.store.read(&format!("{}/worker_{rank}/rank", experiment.folder(1))), rank.to_string());
    }
    let ends = [0, 1].map(|rank| steps(sandbox, 1, rank).pop().unwrap()["after"].take());
    assert_eq!(ends[0], ends[1], "the ranks train one model");
    assert_eq!([0, 1].map(|trial| experiment.column(trial, "training_iteration")), [[1, 2], [1, 2]]);
    steps(sandbox, 1, 0)
}

#[test]
fn a_ddp_clone_has_the_donors_state_and_the_new_rate_in_the_same_processes() {
    let sandbox = Sandbox::new("ddp");
    let experiment = start(&sandbox, "{}", &["python", "/tests/observed.py"]);
    let steps = assert_cloned(&sandbox, &experiment);
    assert!(steps.iter().all(|step| step["pid"] == steps[0]["pid"]));
}

#[test]
fn the_same_holds_under_torchrun() {
    let sandbox = Sandbox::new("torchrun");
    let changes = "workers: {replicas: 1, processesPerPod: 2, launcher: External, reuse: Pod}";
    let experiment = start(&sandbox, changes, &["torchrun", "/tests/observed.py"]);
    let steps = assert_cloned(&sandbox, &experiment);
    assert!(steps.iter().all(|step| step["torchrun"] == true));
}

#[test]
fn the_same_holds_when_only_rank_0_reports() {
    let sandbox = Sandbox::new("first");
    let changes = "{metrics: {ranks: First}, workers: {reuse: Pod}}";
    let experiment = start(&sandbox, changes, &["python", "/tests/observed.py", "--rank-0-reports"]);
    assert_cloned(&sandbox, &experiment);
}

#[test]
fn ranks_agree_on_an_interrupt_and_resume_in_the_middle_of_the_epoch() {
    let sandbox = Sandbox::new("mid-epoch");
    let changes = "{scheduler: null, search: {samples: 1, points: null}, workers: {replicas: 1, processesPerPod: 2}}";
    let experiment = start(&sandbox, changes, &["python", "/tests/observed.py", "--stall"]);
    experiment.wait_for_gate("stalled");
    experiment.patch("suspend: true");
    experiment.wait_for_phase("Suspended");
    assert_eq!([0, 1].map(|rank| steps(&sandbox, 0, rank).len()), [3, 3]);

    experiment.patch("suspend: false");
    experiment.succeeds();
    for rank in 0..2 {
        let steps = steps(&sandbox, 0, rank);
        assert_eq!(steps.len(), 2 * STEPS_PER_EPOCH);
        assert!(steps.windows(2).all(|pair| pair[0]["after"] == pair[1]["before"]), "{steps:#?}");
    }
    assert_eq!(experiment.column(0, "training_iteration"), [1, 2]);
}
