use cultivar_e2e::{Experiment, Json, Sandbox, merge, yaml};
use serde_json::{Value, json};

/// The model is the list of every gain that it was trained with, and the score is their sum.
const SCRIPT: &str = r#"
    while next; do
      echo "$PARAM_gain" >>"$state/gains"
      report --checkpoint "$state" score="$(awk '{ sum += $1 } END { print sum }' "$state/gains")"
      sleep "${PARAM_pause:-0}"
    done
"#;

fn spec(scheduler: &str, iterations: u64, parallelism: u64) -> String {
    format!(
        "
        objective: {{metric: score, mode: Maximize}}
        parameters:
        - {{name: gain, int: {{min: 1, max: 1000, log: true}}}}
        - {{name: pause, value: 0.05}}
        search: {{samples: 3, seed: 1, points: [{{gain: 2}}, {{gain: 30}}, {{gain: 10}}]}}
        scheduler: {scheduler}
        stop: {{iterations: {iterations}}}
        parallelism: {parallelism}
        "
    )
}

fn gains(sandbox: &Sandbox, checkpoint: &Value) -> Vec<u64> {
    let file = sandbox.store.read(&format!("{}/rank_0/gains", checkpoint.text()));
    file.lines().map(|line| line.parse().unwrap()).collect()
}

fn clones(sandbox: &Sandbox, experiment: &Experiment, index: usize) -> Vec<Value> {
    let folder = format!("{}/clones", experiment.folder(index));
    sandbox.store.list(&folder).iter().map(|file| sandbox.store.json(&format!("{folder}/{file}"))).collect()
}

/// Every member ends with a whole model, and the store has as many clones on record as the Trials count.
fn check_population(sandbox: &Sandbox, experiment: &Experiment, iterations: usize) -> Vec<Value> {
    let mut all = Vec::new();
    for (index, trial) in experiment.trials().iter().enumerate() {
        let status = &trial["status"];
        let gains = gains(sandbox, &status["checkpoint"]);
        assert_eq!((gains.len(), gains.iter().sum::<u64>()), (iterations, status["metrics"]["score"].count()));
        assert_eq!(gains.last(), Some(&trial["spec"]["parameters"]["gain"].count()));
        let clones = clones(sandbox, experiment, index);
        assert_eq!(status["clones"], clones.len(), "{trial}");
        assert!(experiment.checkpoints(index).len() <= 2);
        all.extend(clones);
    }
    assert!(!all.is_empty());
    all
}

#[test]
fn a_replay_retrains_the_winner_on_the_schedule_that_pbt_found_after_its_burn_in() {
    let sandbox = Sandbox::new("replay");
    let pbt = "{pbt: {interval: 2, burnIn: 3, resampleProbability: 0, factors: [3]}}";
    let original = sandbox.start("original", &spec(pbt, 8, 3), SCRIPT);
    let best = original.succeeds()["best"].take();

    check_population(&sandbox, &original, 8);
    let first = &clones(&sandbox, &original, 0)[0];
    let story = ["iteration", "score", "donorScore"].map(|field| first[field].number());
    assert_eq!((story.as_slice(), first["donor"]["trial"].text()), ([3.0, 6.0, 90.0].as_slice(), "original-1"));
    let values = ["previousParameters", "donorParameters", "parameters"].map(|field| first[field]["gain"].count());
    assert_eq!(values, [2, 30, 90]);
    let schedule = gains(&sandbox, &best["checkpoint"]);
    assert_eq!(schedule, [30, 30, 30, 90, 90, 270, 270, 810]);

    let mut manifest = sandbox.manifest("replay", &spec("null", 8, 3), SCRIPT);
    merge(&mut manifest["spec"], json!({"search": null, "scheduler": {"replay": {"checkpoint": best["checkpoint"]}}}));
    let replayed = sandbox.submit(&manifest).succeeds();
    assert_eq!(replayed["trials"]["total"], 1);
    assert_eq!(gains(&sandbox, &replayed["best"]["checkpoint"]), schedule);
}

#[test]
fn asynchronous_pbt_takes_turns_and_clones_from_members_that_have_moved_on() {
    let sandbox = Sandbox::new("async");
    let experiment = sandbox.start("async", &spec("{pbt: {interval: 2, synchronous: false}}", 8, 1), SCRIPT);
    experiment.succeeds();
    check_population(&sandbox, &experiment, 8);
    // With one group and no turns, the first member would have ended before there was anyone to clone.
    assert_ne!(experiment.trial(0)["status"]["clones"], 0);
}

#[test]
fn a_member_that_is_added_joins_the_present_round_as_a_clone_and_trains_nothing_before() {
    let sandbox = Sandbox::new("late");
    let script = r#"
        while next; do
          [ "$i" != 6 ] || gate "sixth-$index"
          note "ran-$index" "$i"
          echo "$PARAM_gain" >>"$state/gains"
          report --checkpoint "$state" score="$(awk '{ sum += $1 } END { print sum }' "$state/gains")"
        done
    "#;
    let experiment = sandbox.start("late", &spec("{pbt: {interval: 2}}", 8, 4), script);
    let gates = ["sixth-0", "sixth-1", "sixth-2"];
    for gate in gates {
        experiment.wait_for_gate(gate);
    }
    experiment.patch("search: {samples: 4}");
    experiment.wait_for("the newcomer to arrive", || {
        experiment.trials().get(3).is_some_and(|trial| trial["status"]["scheduler"]["entry"].is_object())
    });
    assert_eq!(experiment.trial(3)["status"]["message"], "waiting for round 3, which it joins as a clone");
    for gate in gates {
        sandbox.gates.open(gate);
    }

    assert_eq!(experiment.succeeds()["trials"]["succeeded"], 4);
    assert_eq!(sandbox.gates.notes("ran-3"), ["7", "8"]);
    check_population(&sandbox, &experiment, 8);
    let record = &clones(&sandbox, &experiment, 3)[0];
    assert_eq!((record["iteration"].count(), &record["score"], record["donorIteration"].count()), (0, &Value::Null, 6));
    let event = &experiment.wait_for_trial_event(3, "Cloned")[0];
    assert!(event.contains(&format!("joined round 3 as a clone of {}", record["donor"]["trial"].text())), "{event}");
}

#[test]
fn pb2_runs_rounds_that_are_measured_in_training_time() {
    let sandbox = Sandbox::new("pb2");
    let experiment = sandbox.start("pb2", &spec("{pb2: {interval: 200ms}}", 24, 3), SCRIPT);
    experiment.succeeds();
    let clones = check_population(&sandbox, &experiment, 24);
    assert!(clones.iter().any(|clone| clone["parameters"] != clone["donorParameters"]), "{clones:?}");
    assert!(experiment.trials().iter().any(|trial| trial["status"]["scheduler"]["trail"].is_array()));
}

#[test]
fn a_program_that_cannot_load_a_clone_returns_to_its_own_checkpoint_and_parameters() {
    let sandbox = Sandbox::new("misfit");
    let script = r#"
        [ ! -f "$state/gains" ] || [ "$(tail -n 1 "$state/gains")" = "$PARAM_gain" ] || { echo size mismatch >&2; exit 1; }
    "#;
    let mut manifest = sandbox.manifest("misfit", &spec("{pbt: {interval: 2}}", 3, 3), &[script, SCRIPT].concat());
    merge(&mut manifest["spec"], yaml("failures: {retries: 0}"));
    let experiment = sandbox.submit(&manifest);

    assert_eq!(experiment.succeeds()["trials"]["succeeded"], 3);
    assert_eq!(gains(&sandbox, &experiment.trial(0)["status"]["checkpoint"]), [2, 2, 2]);
    let event = &experiment.wait_for_trial_event(0, "CloneAbandoned")[0];
    assert!(event.contains("mutable: false") && event.contains("size mismatch"), "{event}");
    assert!(clones(&sandbox, &experiment, 0)[0]["abandoned"].is_string());
}

#[test]
fn the_real_trainer_goes_on_through_clones_that_change_its_shape_and_a_derived_value_follows() {
    let sandbox = Sandbox::new("shapes");
    let mut manifest = sandbox.example("distributed-pbt");
    let scaled_down = "
        search: {samples: 2, points: [{hidden: 128}, {hidden: 128}]}
        scheduler: {pbt: {resampleProbability: 0}}
        stop: {iterations: 2}
    ";
    merge(&mut manifest["spec"], yaml(scaled_down));
    let parameters = manifest["spec"]["parameters"].as_array_mut().unwrap();
    parameters.push(json!({"name": "train_examples", "value": 6000}));
    parameters.push(json!({"name": "eval_examples", "value": 1000}));
    let experiment = sandbox.submit(&manifest);

    assert_eq!(experiment.succeeds()["trials"]["succeeded"], 2);
    let index = usize::from(experiment.trial(1)["status"]["clones"] == 1);
    let trial = experiment.trial(index);
    let params = &trial["spec"]["parameters"];
    assert_ne!(params["hidden"], 128);
    assert!(
        (params["lr"].number() - params["_rate_per_example"].number() * params["batch_size"].number()).abs() < 1e-12
    );
    assert_eq!((&trial["status"]["attempts"], &trial["spec"]["clone"]["abandoned"]), (&json!(1), &Value::Null));
    assert!(trial["status"]["metrics"]["accuracy"].number() > 0.6, "{trial}");
    let log = sandbox.store.read(&format!("{}/worker_0/stderr.log", experiment.folder(index)));
    assert!(log.contains("hidden.0.weight"), "{log}");
}
