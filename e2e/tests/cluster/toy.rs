//! `examples/toy-pbt.yaml`, whose every step can be checked by arithmetic.

use cultivar_e2e::{Json, Sandbox, merge, yaml};
use serde_json::Value;

const INTERVAL: usize = 4;

/// Whether `row` is one step from the weights in `before`, under the parameters that `row` claims.
fn follows(row: &Value, before: &Value) -> bool {
    [("t0", "h0"), ("t1", "h1")].into_iter().all(|(weight, parameter)| {
        let expected = before[weight].number() * (1.0 - 0.1 * row["config"][parameter].number());
        (row[weight].number() - expected).abs() <= 1e-12 * expected
    })
}

#[test]
fn pbt_reaches_the_optimum_and_each_clone_steps_from_its_donors_weights_with_the_new_values() {
    let sandbox = Sandbox::new("toy");
    let experiment = sandbox.submit(&sandbox.example("toy-pbt"));

    let best = experiment.succeeds()["best"].take();
    assert!(best["value"].number() >= 1.19, "{best}");
    let manifest = sandbox.store.json(&format!("{}/manifest.json", best["checkpoint"].text()));
    assert_eq!(manifest["metrics"]["Q"], best["value"]);

    let histories = [experiment.results(0), experiment.results(1)];
    let mut mutations = 0;
    for (index, (own, other)) in [(&histories[0], &histories[1]), (&histories[1], &histories[0])].iter().enumerate() {
        assert!(own.iter().map(|row| row["training_iteration"].count()).eq(1..=100));
        let mut clones_seen = 0;
        for done in 1..own.len() {
            let (row, own_before, other_before) = (&own[done], &own[done - 1], &other[done - 1]);
            let mutated = row["config"] != own_before["config"];
            if mutated || !follows(row, own_before) {
                assert_eq!(done % INTERVAL, 0, "a clone between rounds: {row}");
                assert!(follows(row, other_before), "{row} does not follow from the donor's {other_before}");
                assert!(other_before["Q"].number() >= own_before["Q"].number(), "the worse trial donated: {row}");
                clones_seen += 1;
                mutations += u32::from(row["config"] != other_before["config"]);
            }
        }
        assert!(clones_seen <= experiment.trial(index)["status"]["clones"].count());
        let saved = experiment.saved_iterations(index);
        assert!(saved.len() <= 2 && saved.last() == Some(&100), "more than the best and the latest: {saved:?}");
    }
    assert!(mutations > 0);
    experiment.wait_for_event("Cloned");
}

#[test]
fn without_pbt_both_trials_stall() {
    let sandbox = Sandbox::new("toy-alone");
    let mut manifest = sandbox.example("toy-pbt");
    merge(&mut manifest, yaml("spec: {scheduler: null}"));
    let experiment = sandbox.submit(&manifest);

    experiment.succeeds();
    for index in 0..2 {
        let status = &experiment.trial(index)["status"];
        assert_eq!(status["iteration"], 100);
        assert!((status["metrics"]["Q"].number() - 0.39).abs() < 1e-6, "{status}");
    }
}
