//! Promotion, budgets, constraints and warm starts, as the reading verbs show them.

use std::fs;

use serde_json::{Value, json};

use crate::machine::{Machine, STEPS};

const RUN: &str = "run --local tour.yaml";

fn of_trials(machine: &Machine, field: &str) -> Value {
    let mut status = machine.read("status --sort-by trial");
    status["trials"].as_array_mut().unwrap().iter_mut().map(|trial| trial[field].take()).collect()
}

#[test]
fn promotion_trains_each_iteration_once_within_the_budget_and_leaves_few_checkpoints() {
    let machine = Machine::new();
    machine.write("open", "");
    let spec = "
        objective: {metric: sum, mode: max}
        parameters: [{name: gain, grid: [3, 5, 1, 9, 2, 4, 8, 7, 6]}]
        scheduler: {asha: {reductionFactor: 2, promote: true}}
        checkpoints: {every: 0}
        parallelism: 1
        stop: {iterations: 4, totalIterations: 11}";
    machine.experiment(spec, "{}", STEPS);
    machine.succeeds(RUN);

    assert_eq!(of_trials(&machine, "iteration"), json!([1, 2, 1, 4]));
    assert_eq!(of_trials(&machine, "phase"), json!(["Stopped", "Stopped", "Stopped", "Succeeded"]));
    assert_eq!(machine.lines("steps-0").len(), 8);
    let status = machine.read("status");
    assert_eq!((&status["phase"], &status["best"]["value"]), (&json!("Succeeded"), &json!(36.0)));
    assert!(status["usage"]["podSeconds"].as_f64() > Some(0.0));
    let saved = |trial| fs::read_dir(machine.path(format!("cultivar-results/default/tour/tour-{trial}/checkpoints")));
    assert_eq!([0, 1, 2, 3].map(|trial| saved(trial).map_or(0, Iterator::count)), [0, 1, 0, 1]);

    machine.succeeds(RUN);
    assert_eq!(machine.lines("steps-0").len(), 8, "the budget holds across a resume");
}

#[test]
fn every_verb_shows_feasibility_and_the_front() {
    let machine = Machine::new();
    let spec = "
        objective: {metric: f1, mode: max, others: [{metric: ms, mode: min}], constraints: [kb <= 150]}
        parameters: [{name: model, grid: ['9 9 598', '7 5 150', '6 6 100', '2 1 10']}]";
    machine.experiment(spec, "{}", "set -- $PARAM_model; cultivar-agent report f1=$1 ms=$2 kb=$3");
    machine.succeeds(RUN);

    assert_eq!(of_trials(&machine, "feasible"), json!([false, true, true, true]));
    assert_eq!(of_trials(&machine, "pareto"), json!([false, true, false, true]));
    assert_eq!(json!(machine.column("tour", "cultivar/feasible")), of_trials(&machine, "feasible"));
    assert_eq!(json!(machine.column("tour", "cultivar/pareto")), of_trials(&machine, "pareto"));
    assert_eq!(machine.column("tour-2", "cultivar/pareto"), [false]);
    let best = machine.read("best");
    assert_eq!(
        json!([best["trial"], best["others"], best["pareto"][1]["trial"]]),
        json!(["tour-1", {"ms": 5.0}, "tour-3"])
    );
    assert!(machine.succeeds("best --store cultivar-results").stdout.contains("tour-3"));
    machine.fails("best tour-0 --store cultivar-results", "that meets objective.constraints");
}

#[test]
fn a_search_that_has_used_up_its_gpu_hours_reads_so_from_the_store_and_does_not_age() {
    let machine = Machine::new();
    let spec = "
        objective: {metric: f1, mode: max}
        search: {samples: 50}
        parallelism: 1
        stop: {iterations: 1, gpuHours: 0.0005}";
    machine.experiment(spec, "resources: {limits: {nvidia.com/gpu: 2}}", "sleep 0.2; cultivar-agent report f1=1");
    machine.succeeds(RUN);
    let status = machine.read("status");
    assert!(
        status["phase"] == "Succeeded" && status["message"].as_str().unwrap().contains("stop.gpuHours"),
        "{status}"
    );
    assert!(status["counts"]["total"].as_u64() < Some(5), "{status}");
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_eq!(machine.read("status"), status);
}

#[test]
fn a_widened_grid_trains_only_what_is_new() {
    let machine = Machine::new();
    let grid = |gains: &str, more: &str| {
        let spec = format!(
            "objective: {{metric: sum, mode: max}}\nparameters: [{{name: gain, grid: [{gains}]}}]\nstop: {{iterations: 1}}\n{more}"
        );
        machine.experiment(&spec, "{}", STEPS);
    };
    grid("9, 2", "");
    machine.succeeds(RUN);
    fs::rename(machine.path("steps-0"), machine.path("earlier")).unwrap();
    let widened = |source: &str| {
        grid("2, 5, 9", &format!("search: {{from: [{{{source}, reuse: true}}]}}"));
        let manifest = fs::read_to_string(machine.path("tour.yaml")).unwrap();
        machine.write("tour.yaml", manifest.replace(r#""name":"tour""#, r#""name":"wide""#));
    };
    widened("path: default/toru");
    machine.fails(RUN, "default/toru has no experiment.json");
    let status = machine.read("status wide");
    assert!(status["phase"] == "Pending" && status["message"].as_str().unwrap().contains("search.from"), "{status}");
    widened("experiment: tour");
    machine.succeeds(RUN);

    assert_eq!(machine.lines("steps-0"), ["wide-1 1"]);
    let best = machine.read("best wide");
    assert_eq!(json!([best["trial"], best["value"], best["reusedFrom"]]), json!(["wide-2", 9.0, "tour-0"]));
    machine.fails("best wide --store cultivar-results --download model", "best tour-0 --download");
}

#[test]
fn a_replay_in_the_store_is_tried_and_not_reused() {
    let machine = Machine::new();
    machine.write("open", "");
    let run = |name: &str, more: &str| {
        let common = "objective: {metric: sum, mode: max}, stop: {iterations: 2}";
        machine.experiment(
            &format!("{{{common}, parameters: [{{name: gain, int: {{min: 1, max: 9}}}}], {more}}}"),
            "{}",
            STEPS,
        );
        let manifest = fs::read_to_string(machine.path("tour.yaml")).unwrap();
        machine.write("tour.yaml", manifest.replace(r#""name":"tour""#, &format!(r#""name":"{name}""#)));
        machine.succeeds(RUN);
        machine.read(&format!("best {name}"))
    };
    let checkpoint = &run("first", "search: {samples: 1}")["checkpoint"];
    run("again", &format!("scheduler: {{replay: {{checkpoint: {checkpoint}}}}}"));
    let reused = [("a", "first"), ("b", "again")].map(|(name, source)| {
        run(name, &format!("search: {{samples: 1, from: [{{experiment: {source}, reuse: true}}]}}"))["reusedFrom"]
            .take()
    });
    assert_eq!(reused, [json!("first-0"), Value::Null]);
}
