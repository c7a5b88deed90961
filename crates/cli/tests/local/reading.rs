use std::{fs, path::Path};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::machine::{Machine, STEPS, TWO_GAINS, wait_for};

#[test]
fn every_reading_verb_reads_a_folder_that_was_moved_out_of_its_store() {
    let machine = Machine::new();
    machine.experiment(TWO_GAINS, "", STEPS);
    machine.write("open", "");
    let shown = machine.succeeds("run --local tour.yaml --store results -o json").stdout;
    let shown: Value = serde_json::Deserializer::from_str(&shown).into_iter().last().unwrap().unwrap();
    fs::rename(machine.path("results/default/tour"), machine.path("kept")).unwrap();
    let read = |line: &str| {
        let done = machine.succeeds(&format!("{line} --store kept"));
        assert!(!done.stderr.contains("Warning"), "{line}: {}", done.stderr);
        done.stdout
    };

    let status: Value = serde_json::from_str(&read("status -o json")).unwrap();
    for field in ["phase", "message", "counts", "trials"] {
        assert_eq!(status[field], shown[field], "{field}");
    }
    assert!(read("best --download model").contains("sum 40"));
    assert_eq!(machine.lines("model/sum"), ["40"]);
    assert_eq!((read("export").lines().count(), read("checkpoints --no-headers").lines().count()), (9, 2));
    assert_eq!(read("logs tour-0"), "step 1\nstep 2\nstep 3\nstep 4\n");
    assert!(read("status --watch").contains("Succeeded"));
    read("report");
    assert!(fs::read_to_string(machine.path("tour.html")).unwrap().contains("tour-1"));

    machine.fails("best tuor --store kept", "not found in the store kept; did you mean tour?");
    machine.fails("status --store tmp", "there is no Experiment in the store tmp");
    machine.fails("status --store nowhere", "cannot open the store nowhere");
    machine.write("kept/tour-1/trial.json", "{");
    assert!(machine.succeeds("best --store kept").stderr.contains("tour-1 is left out"));
    fs::remove_file(machine.path("kept/tour-1/trial.json")).unwrap();
    assert!(machine.succeeds("best --store kept").stderr.contains("tour-1 is left out"));
}

#[test]
fn a_warning_stays_with_its_results_in_the_store_and_through_a_resume() {
    let (machine, run) = (Machine::new(), "run --local tour.yaml");
    let spec = "
    objective: {metric: sum, mode: max}
    parameters: [{name: gain, int: {min: 1, max: 9}}]
    search: {samples: 4}
    scheduler: {pbt: {interval: 2}}
    stop: {iterations: 4}";
    machine.experiment(spec, "", "cultivar-agent report sum=1");
    let message = |output: &str| {
        let status: Value = serde_json::Deserializer::from_str(output).into_iter().last().unwrap().unwrap();
        status["message"].as_str().unwrap().to_owned()
    };
    let first = message(&machine.succeeds(&format!("{run} -o json")).stdout);
    assert!(first.contains("warning: ") && first.contains("took part in no round"), "{first}");
    for line in ["status --store cultivar-results", run] {
        assert_eq!(message(&machine.succeeds(&format!("{line} -o json")).stdout), first, "{line}");
    }
}

#[test]
fn a_finished_trials_result_files_are_mended_from_its_log_or_their_loss_is_told() {
    let (machine, run) = (Machine::new(), "run --local tour.yaml");
    machine.experiment(TWO_GAINS, "", STEPS);
    let runner = machine.start(run);
    machine.wait_at_the_gate();
    // So that the rows come in two writes, and so make a log.
    wait_for("the commit", || (machine.column("tour-1", "sum").len() == 2).then_some(()));
    machine.write("open", "");
    runner.wait();
    let file = |name: &str| format!("cultivar-results/default/tour/tour-1/{name}");
    let read = |name| fs::read_to_string(machine.path(file(name))).unwrap();
    let (rows, table) = (read("result.json"), read("progress.csv"));

    machine.write(&file("result.json"), &rows[..rows.len() / 2]);
    machine.succeeds(run);
    fs::remove_file(machine.path(file("progress.csv"))).unwrap();
    assert!(!machine.succeeds(run).stderr.contains("Warning"));
    assert_eq!((&read("result.json"), &read("progress.csv")), (&rows, &table));

    fs::remove_dir_all(machine.path(file("history"))).unwrap();
    machine.write(&file("result.json"), rows.split_inclusive('\n').next().unwrap());
    for line in [run, "export --store cultivar-results"] {
        let said = machine.succeeds(line).stderr;
        assert!(said.contains("the rows of iterations 2 to 4 are missing"), "{line}: {said}");
    }
    assert_eq!(read("progress.csv"), table);
}

#[test]
fn a_trial_that_is_midway_counts_with_its_checkpoints() {
    let machine = Machine::new();
    machine.experiment(TWO_GAINS, "", STEPS);
    let runner = machine.start("run --local tour.yaml");
    machine.wait_at_the_gate();
    let status = wait_for("the commit", || Some(machine.read("status")).filter(|it| it["best"]["value"] == 20.0));
    assert_eq!((&status["phase"], &status["trials"][0]["phase"]), (&"Running".into(), &"Running".into()));
    machine.succeeds("best --store cultivar-results --download model");
    assert_eq!(machine.lines("model/sum"), ["20"]);
    runner.signal(Signal::SIGTERM);
    runner.wait();
}

#[test]
fn a_trial_that_is_midway_has_the_score_that_it_would_end_with() {
    let script = r"for sum in 5 5 $PARAM_last; do cultivar-agent report sum=$sum; done
        until cultivar-agent interrupted; do sleep 0.05; done";
    let cases = [("Best", "4", json!([5.0, 1])), ("Last", "4", json!([4.0, 3])), ("Last", "nan", json!([null, null]))];
    let machines = cases.map(|(score, last, expected)| {
        let machine = Machine::new();
        let spec = format!(
            "{{objective: {{metric: sum, mode: max, score: {score}}}, parameters: [{{name: last, value: '{last}'}}]}}"
        );
        machine.experiment(&spec, "", script);
        (machine.start("run --local tour.yaml"), machine, expected)
    });
    for (runner, machine, expected) in machines {
        wait_for("the rows", || {
            machine.path("cultivar-results/default/tour/tour-0/result.json").exists().then_some(())
        });
        let status =
            wait_for("the last row", || Some(machine.read("status")).filter(|it| it["trials"][0]["iteration"] == 3));
        assert_eq!(json!([status["best"]["value"], status["best"]["iteration"]]), expected);
        runner.signal(Signal::SIGTERM);
        runner.wait();
    }
}

#[test]
fn a_released_store_reads_as_its_cluster_showed_it() {
    for release in ["0.1.0", "history-log", "0.2.0"] {
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../e2e/fixtures").join(release);
        let objects: Value = serde_json::from_slice(&fs::read(fixture.join("objects.json")).unwrap()).unwrap();
        let experiment = objects["items"].as_array().unwrap().iter().find(|it| it["kind"] == "Experiment").unwrap();
        let read = Machine::new().succeeds(&format!("status --store {}/store -o json", fixture.display()));
        let (status, shown): (Value, _) = (serde_json::from_str(&read.stdout).unwrap(), &experiment["status"]);
        assert_eq!((&status["phase"], &status["message"]), (&shown["phase"], &shown["message"]), "{release}");
        assert_eq!(
            (&status["counts"], &status["best"]["checkpoint"]),
            (&shown["trials"], &shown["best"]["checkpoint"])
        );
    }
}
