use std::fs;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::machine::{Machine, Runner, STEPS, TWO_GAINS, is_alive, wait_for};

const RUN: &str = "run --local tour.yaml";

fn assert_each_step_once(machine: &Machine) {
    let expected: Vec<_> = (0..2).flat_map(|trial| (1..=4).map(move |step| format!("tour-{trial} {step}"))).collect();
    assert_eq!(machine.lines("steps-0"), expected);
    assert_eq!(machine.column("tour-1", "sum"), [10, 20, 30, 40]);
}

#[test]
fn ctrl_c_or_sigterm_saves_every_trial_and_the_same_command_resumes() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let machine = Machine::new();
        machine.experiment(&format!("{TWO_GAINS}\n    checkpoints: {{every: 100}}"), "", STEPS);
        let runner = machine.start(RUN);
        let pids = machine.wait_at_the_gate();
        runner.signal(signal);
        let done = runner.wait();
        assert_eq!((done.code, pids.map(is_alive)), (Some(130), [false; 2]), "{}{}", done.stdout, done.stderr);
        assert_eq!(machine.read("status")["phase"], "Suspended");

        machine.write("open", "");
        assert!(!machine.succeeds(RUN).stderr.contains("Warning"));
        assert_each_step_once(&machine);
    }
}

#[test]
fn a_killed_runner_leaves_no_process_and_loses_no_step() {
    let machine = Machine::new();
    let stray = "setsid sleep 600 & echo $! >> $HERE/strays\n";
    machine.experiment(&format!("{TWO_GAINS}\n    checkpoints: {{every: 100}}"), "", &[stray, STEPS].concat());
    let runner = machine.start(RUN);
    let ranks = machine.wait_at_the_gate();
    let strays = machine.lines("strays").into_iter().map(|pid| pid.parse().unwrap());
    let pids: Vec<i32> = ranks.into_iter().chain(ranks.map(parent)).chain(strays).collect();
    runner.signal(Signal::SIGKILL);
    wait_for("every process to go", || (!pids.iter().copied().any(is_alive)).then_some(()));

    machine.write("open", "");
    machine.succeeds(RUN);
    assert_each_step_once(&machine);
}

fn parent(pid: i32) -> i32 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok()).unwrap()
}

#[test]
fn a_killed_agent_takes_its_rank_with_it_and_the_trial_goes_on() {
    let machine = Machine::new();
    machine.experiment(TWO_GAINS, "", STEPS);
    let runner = machine.start(RUN);
    let [_, rank] = machine.wait_at_the_gate();
    kill(Pid::from_raw(parent(rank)), Signal::SIGKILL).unwrap();
    wait_for("the rank to go", || (!is_alive(rank)).then_some(()));
    machine.write("open", "");

    let done = runner.wait();
    assert!(done.code == Some(0) && done.stderr.contains("was killed"), "{}{}", done.stdout, done.stderr);
    assert_eq!(machine.column("tour-1", "sum"), [10, 20, 30, 40]);
}

#[test]
fn a_second_runner_waits_for_the_first_and_trains_nothing_again() {
    let machine = Machine::new();
    machine.experiment(TWO_GAINS, "", STEPS);
    let first = machine.start(RUN);
    machine.wait_at_the_gate();
    let second = Runner::of(machine.command(RUN).stderr(fs::File::create(machine.path("said")).unwrap()));
    wait_for("it to wait", || machine.lines("said").concat().contains("Waiting for another run").then_some(()));
    machine.write("open", "");
    assert_eq!([first.wait().code, second.wait().code], [Some(0); 2]);
    assert_each_step_once(&machine);
}

#[test]
fn pbt_clones_across_two_pods_and_retention_holds() {
    let machine = Machine::new();
    let spec = "
        objective: {metric: sum, mode: Maximize}
        parameters: [{name: gain, int: {min: 1, max: 100}}]
        search: {samples: 2, points: [{gain: 1}, {gain: 50}]}
        scheduler: {pbt: {interval: 2, quantile: 0.5, resampleProbability: 0, factors: [2]}}
        stop: {iterations: 4}
        workers: {replicas: 2, trialsPerGroup: 2}";
    machine.experiment(spec, "", STEPS);
    machine.write("open", "");
    machine.succeeds(RUN);

    assert_eq!(machine.column("tour-0", "sum"), [1, 2, 200, 300]);
    assert_eq!(machine.lines("steps-1").len(), 8);
    assert_eq!(machine.read("checkpoints").as_array().unwrap().len(), 2);
    assert!(machine.succeeds("lineage --store cultivar-results").stdout.contains("tour-1"));
}

#[test]
fn asha_stops_the_trials_that_tpe_draws_badly() {
    let machine = Machine::new();
    let spec = "
        objective: {metric: sum, mode: Maximize}
        parameters: [{name: gain, int: {min: 1, max: 100}}]
        search: {algorithm: TPE, samples: 12, points: [{gain: 100}, {gain: 1}]}
        scheduler: {asha: {maxIterations: 4}}
        parallelism: 1";
    machine.experiment(spec, "", STEPS);
    machine.write("open", "");
    machine.succeeds(RUN);

    let status = machine.read("status");
    assert_eq!((&status["best"]["value"], &status["counts"]["total"]), (&400.0.into(), &12.into()));
    assert_eq!(machine.column("tour-1", "sum"), [1]);
    assert_eq!(machine.read("status --phase Stopped")["counts"]["stopped"], status["counts"]["stopped"]);
}

#[test]
fn each_trial_has_a_gpu_to_itself_and_what_is_ignored_is_said() {
    let machine = Machine::new();
    let container = "{image: train, resources: {limits: {nvidia.com/gpu: 1, memory: 1Gi}}, workingDir: /no/such}";
    let script = ["echo $CUDA_VISIBLE_DEVICES >> $HERE/gpus\n", STEPS].concat();
    machine.experiment(&TWO_GAINS.replace("[1, 10]", "[1, 10, 5]"), container, &script);
    let runner = Runner::of(machine.command(RUN).env("CUDA_VISIBLE_DEVICES", "3,5"));
    machine.wait_at_the_gate();
    assert_eq!(machine.lines("gpus"), ["3", "5"]);
    machine.write("open", "");

    let said = runner.wait().stderr;
    assert!(said.contains("a local run ignores image, workingDir, the limit on memory\n"), "{said}");
    assert!(said.contains("enough for a parallelism of 2, not 4"), "{said}");
    machine.experiment(TWO_GAINS, "resources: {limits: {nvidia.com/gpu: 2}}", STEPS);
    let refusal = Runner::of(machine.command(RUN).env("CUDA_VISIBLE_DEVICES", "0")).wait().stderr;
    assert!(refusal.contains("a trial needs 2 GPUs, and this machine has 1"), "{refusal}");
}

#[test]
fn packed_trials_are_spread_over_the_machines_gpus() {
    let machine = Machine::new();
    let spec = [&TWO_GAINS.replace("[1, 10]", "[1, 10, 5]"), "\n    workers: {trialsPerGroup: 3}"].concat();
    machine.experiment(&spec, "{}", &["echo $CUDA_VISIBLE_DEVICES >> $HERE/gpus\n", STEPS].concat());
    machine.write("open", "");
    Runner::of(machine.command(RUN).env("CUDA_VISIBLE_DEVICES", "3,5")).wait();
    assert_eq!(machine.lines("gpus"), ["3", "3", "5"]);
}

#[test]
fn an_edited_script_is_not_passed_off_as_the_maker_of_old_results() {
    let machine = Machine::new();
    machine.experiment(TWO_GAINS, "", STEPS);
    machine.write("open", "");
    machine.succeeds(RUN);
    machine.write("train.sh", ["true", STEPS].concat());
    assert!(machine.succeeds(RUN).stdout.contains("results of other code"));
}

#[test]
fn a_failure_or_a_mistake_is_named() {
    let machine = Machine::new();
    machine.experiment("failures: {retries: 0}", "", "echo 'ValueError: no data' >&2; exit 3");
    machine.fails(RUN, "ValueError: no data");
    machine.experiment("paralelism: 2", "", "");
    machine.fails(RUN, "did you mean parallelism?");
    machine.experiment(TWO_GAINS, "", STEPS);
    machine.fails(RUN, "holds a different Experiment");
}

#[test]
fn a_script_that_loads_its_donors_rate_over_its_own_draws_a_warning() {
    let machine = Machine::new();
    let spec = "
        objective: {metric: score, mode: Maximize}
        parameters: [{name: lr, float: {min: 0.001, max: 1}}]
        search: {samples: 2, points: [{lr: 0.012345}, {lr: 0.54321}]}
        scheduler: {pbt: {quantile: 0.5, resampleProbability: 0}}
        stop: {iterations: 2}
        metrics: {stdout: {}}
        checkpoints: {files: [last]}";
    let script = "lr=$(cat last || echo $PARAM_lr); while true; do sleep 2; echo $lr > last; echo score=$lr$$; done";
    machine.experiment(spec, "", script);
    let said = machine.succeeds(RUN).stderr;
    assert!(said.contains("CloneUnchanged: tour-0: ") && said.contains("has the earlier 0.54321"), "{said}");
}

/// Those of `tour-1`, if the runner gets `signal` while `trial` waits at `iteration`.
fn sums_after_a_resume(spec: &str, (trial, iteration): (&str, u32), signal: Signal) -> Vec<serde_json::Value> {
    let (machine, gate) = (Machine::new(), format!("at-{trial}"));
    let script = STEPS.replace("[ $i = 2 ]", &format!("[ $i = {iteration} ] && [ $CULTIVAR_TRIAL = {trial} ]"));
    machine.experiment(spec, "", &script);
    machine.write(&gate, "");
    let runner = machine.start(RUN);
    let pid = wait_for("the gate", || machine.lines(&gate).first()?.parse().ok());
    runner.signal(signal);
    runner.wait();
    wait_for("the rank to go", || (!is_alive(pid)).then_some(()));

    machine.write("open", "");
    machine.succeeds(RUN);
    machine.column("tour-1", "sum")
}

#[test]
fn a_clone_that_still_waits_for_its_turn_outlives_an_interrupt_and_a_kill() {
    // In the second round the donor, tour-0, has the one slot, and the loser has not run since it was cloned.
    let spec = "
    objective: {metric: sum, mode: max}
    parameters: [{name: gain, grid: [100, 1, 10]}]
    scheduler: {pbt: {interval: 2}}
    parallelism: 1
    stop: {iterations: 4}";
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let sums = sums_after_a_resume(spec, ("tour-0", 2), signal);
        assert!(sums.len() == 4 && sums[2].as_f64() > Some(200.0), "{signal}: it is no clone of tour-0: {sums:?}");
    }
}

#[test]
fn an_asynchronous_round_after_a_resume_has_the_donors_of_before() {
    let spec = "
    objective: {metric: sum, mode: max}
    parameters: [{name: gain, grid: [100, 1]}]
    scheduler: {pbt: {interval: 3, synchronous: false}}
    parallelism: 1
    stop: {iterations: 4}";
    let sums = sums_after_a_resume(spec, ("tour-1", 1), Signal::SIGINT);
    assert!(sums.len() == 4 && sums[3].as_f64() > Some(300.0), "it is no clone of tour-0: {sums:?}");
}

#[test]
fn a_file_that_changes_is_told_of_in_every_later_run_and_reading_and_where_its_results_are_reused() {
    let machine = Machine::new();
    let script = r#"while cultivar-agent report loss=1 "checksum/a.csv=$(cat "$HERE/a.csv")"; do :; done"#;
    let search = |more: &str, version: &str| {
        machine.write("a.csv", version);
        machine.experiment(&format!("{{objective: {{metric: loss, mode: min}}, {more}}}"), "", script);
        machine.succeeds(RUN).stderr
    };
    let first = |iterations| format!("parameters: [{{name: k, grid: [1]}}], stop: {{iterations: {iterations}}}");
    assert!(!search(&first(1), "old").contains("different versions"));
    let reusing = "parameters: [{name: k, grid: [1, 2]}], stop: {iterations: 1}, storage: {path: second}, \
                   search: {from: [{path: default/tour, reuse: true}]}";
    assert!(search(reusing, "new").contains("tour-0 and tour-1 have read different versions of a.csv"));
    let told = "tour-0 has read different versions of a.csv";
    assert!([search(&first(2), "new"), search(&first(2), "new")].iter().all(|said| said.contains(told)));
    assert!(machine.succeeds("status --store cultivar-results/default/tour").stderr.contains(told));
}
