//! Several trials, or several ranks, in one pod.

use std::collections::BTreeSet;

use cultivar_e2e::{Json, Sandbox};

use super::Gpus;
use crate::resilience::{assert_nothing_lost, assert_says, stepper, uids, wait_for_hold};

fn distinct(notes: &[String], column: usize) -> BTreeSet<&str> {
    notes.iter().map(|note| note.split(' ').nth(column).unwrap()).collect()
}

#[test]
fn a_packed_grid_that_saves_only_at_the_end_loses_no_iteration_to_a_suspension() {
    let sandbox = Sandbox::new("packed");
    let gpus = Gpus::advertise(&sandbox, [1, 1]);
    let spec = r#"
        parameters: [{name: a, grid: [1, 2, 3, 4]}, {name: b, grid: [1, 2, 3, 4, 5, 6]}]
        parallelism: 8
        stop: {iterations: 4, when: ["params.b == 6 && steps >= 3"]}
        checkpoints: {every: 0}
        workers: {trialsPerGroup: 4}
    "#;
    let before_step = r#"
        if [ "$index" -ge 8 ] && [ "$index" -lt 16 ] && first_time_at 2; then
          note places "$(hostname) $PWD $MASTER_PORT"
          hold 2
        fi
    "#;
    let mut manifest = sandbox.manifest("grid", spec, &stepper(before_step));
    gpus.request(&mut manifest, 1);
    let experiment = sandbox.submit(&manifest);

    (8..16).for_each(|index| wait_for_hold(&experiment, index, 1, 2));
    let places = sandbox.gates.notes("places");
    assert_eq!((distinct(&places, 0).len(), distinct(&places, 1).len()), (2, 8), "{places:?}");
    let ports: BTreeSet<_> = places.iter().map(|note| (note.split(' ').next(), note.rsplit(' ').next())).collect();
    assert_eq!(ports.len(), 8, "{places:?}");

    experiment.patch("suspend: true");
    experiment.wait_for_phase("Suspended");
    let counts = &experiment.status()["trials"];
    assert_eq!((counts["paused"].count(), counts["running"].count()), (8, 0), "{counts}");
    experiment.delete();
    experiment.wait_for_leftovers_to_go();

    let counts = &sandbox.submit(&manifest).succeeds()["trials"];
    assert_eq!((counts["succeeded"].count(), counts["stopped"].count()), (20, 4), "{counts}");
    for (index, trial) in experiment.trials().iter().enumerate() {
        let iterations = if trial["spec"]["parameters"]["b"] == 6 { 3 } else { 4 };
        assert_nothing_lost(&sandbox, &experiment, index, 1, iterations);
        assert_eq!(experiment.saved_iterations(index), [iterations]);
    }
}

#[test]
fn a_trial_fails_alone_in_a_shared_pod_and_a_group_with_no_work_left_is_released() {
    let sandbox = Sandbox::new("neighbours");
    let spec = "
        search: {samples: 4}
        stop: {iterations: 2}
        failures: {retries: 0}
        workers: {trialsPerGroup: 2}
    ";
    let before_step = r#"
        hold 2
        if [ "$index" = 1 ] && [ "$i" = 2 ]; then echo "out of luck" >&2; kill -KILL 0; fi
    "#;
    let experiment = sandbox.start("pair", spec, &stepper(before_step));
    (0..4).for_each(|index| wait_for_hold(&experiment, index, 1, 2));
    let pods = uids(&experiment.pods());
    let group = |index| experiment.trial(index)["status"]["worker"]["group"].clone();
    let neighbour = [0, 2, 3].into_iter().find(|index| group(*index) == group(1)).unwrap();

    for index in (0..4).filter(|index| *index != neighbour) {
        sandbox.gates.open(&format!("pair-{index}-at-2"));
    }
    experiment.wait_for("the idle group to go", || experiment.pods().len() == 1);
    assert!(pods.contains(&uids(&experiment.pods())[0]));
    sandbox.gates.open(&format!("pair-{neighbour}-at-2"));

    assert_eq!(experiment.succeeds()["trials"]["failed"], 1);
    assert_says(experiment.trial(1)["status"]["message"].text(), &["SIGKILL", "out of luck"]);
    assert_nothing_lost(&sandbox, &experiment, neighbour, 1, 2);
    assert_eq!(experiment.trial(neighbour)["status"]["attempts"], 1);
}

#[test]
fn each_gpu_of_each_pod_gets_a_rank_that_saves_and_restores_its_own_files() {
    let sandbox = Sandbox::new("ranks");
    let gpus = Gpus::advertise(&sandbox, [4, 4]);
    let spec = "{stop: {iterations: 3}, workers: {replicas: 2, processesPerPod: 2, placement: Spread}}";
    let before_step = r#"
        if first_time_at 2; then
          note ranks "$RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $(hostname | sed 's/.*-//')"
        fi
        hold 2 3
    "#;
    let mut manifest = sandbox.manifest("ddp", spec, &stepper(before_step));
    gpus.request(&mut manifest, 2);
    let experiment = sandbox.submit(&manifest);
    let nodes = || BTreeSet::from([0, 1].map(|index| experiment.pod(index)["spec"]["nodeName"].to_string())).len();

    wait_for_hold(&experiment, 0, 4, 2);
    let mut ranks = sandbox.gates.notes("ranks");
    ranks.sort();
    assert_eq!(ranks, ["0/4 0/2 0", "1/4 1/2 0", "2/4 0/2 1", "3/4 1/2 1"]);
    assert_eq!(nodes(), 2);

    experiment.patch("suspend: true");
    experiment.wait_for_phase("Suspended");
    experiment.patch("{suspend: false, workers: {placement: Pack}}");
    wait_for_hold(&experiment, 0, 4, 3);
    assert_eq!(nodes(), 1);

    sandbox.gates.open("ddp-0-at-3");
    experiment.succeeds();
    assert_nothing_lost(&sandbox, &experiment, 0, 4, 3);
    let files = &experiment.checkpoints(0)[0].files;
    assert_eq!(files, &["rank_0/steps", "rank_1/steps", "rank_2/steps", "rank_3/steps"]);
}

#[test]
fn packed_trials_are_spread_over_their_pods_gpus_and_nccl_is_told_its_interface() {
    let sandbox = Sandbox::new("spread");
    let spec = "{search: {samples: 4}, parallelism: 4, workers: {trialsPerGroup: 4}}";
    let script = r#"note seen "$CUDA_VISIBLE_DEVICES $NCCL_SOCKET_IFNAME"; gate all"#;
    let mut manifest = sandbox.manifest("spread", spec, script);
    // A pod's devices have the numbers that they have on the node.
    let pod = &mut manifest["spec"]["workers"]["template"]["spec"];
    pod["volumes"].as_array_mut().unwrap().push(serde_json::json!({"name": "devices", "emptyDir": {}}));
    let mounts =
        ["3", "7", "ctl"].map(|end| serde_json::json!({"name": "devices", "mountPath": format!("/dev/nvidia{end}")}));
    pod["containers"][0]["volumeMounts"].as_array_mut().unwrap().extend(mounts);
    let experiment = sandbox.submit(&manifest);

    experiment.wait_for("all four to run", || sandbox.gates.notes("seen").len() == 4);
    let mut seen = sandbox.gates.notes("seen");
    seen.sort();
    assert_eq!(seen, ["0 =eth0", "0 =eth0", "1 =eth0", "1 =eth0"]);
    sandbox.gates.open("all");
    experiment.succeeds();
}
