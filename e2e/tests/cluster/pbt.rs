//! Who is cloned from whom, and with which values.

use cultivar_e2e::{Backend, Json, Sandbox};
use serde_json::{Value, json};

#[test]
fn values_keep_their_declared_types_through_the_api_server_and_an_operator_restart() {
    let sandbox = Sandbox::alone(Backend::Pvc, "types");
    let experiment = sandbox.start(
        "types",
        "
        objective: {metric: score, mode: Maximize}
        parameters:
        - {name: lr, float: {min: 0, max: 2}}
        - {name: clip, grid: [0.1, 1, null]}
        - {name: dropout, choice: [0.1, 1, null]}
        search: {points: [{lr: 1.0, dropout: 1}]}
        scheduler: {pbt: {resampleProbability: 0, factors: [0.8]}}
        stop: {iterations: 2}
        ",
        r#"
        note "seen-$index" "$PARAM_lr $PARAM_clip $PARAM_dropout"
        gate "start-$index"
        while next; do report --checkpoint "$state" score="$index"; done
        "#,
    );

    let gates = ["start-0", "start-1", "start-2"];
    for gate in gates {
        experiment.wait_for_gate(gate);
    }
    sandbox.restart_operator();
    for gate in gates {
        sandbox.gates.open(gate);
    }
    experiment.succeeds();

    assert_eq!(sandbox.gates.notes("seen-1"), ["1.0 1 1"]);
    assert_eq!(sandbox.gates.notes("seen-2"), ["1.0 null 1"]);
    // The clone has its donor's grid value, and a neighbour of its choice.
    let seen = sandbox.gates.notes("seen-0");
    assert!(seen == ["1.0 0.1 1", "0.8 null 0.1"] || seen == ["1.0 0.1 1", "0.8 null null"], "{seen:?}");
    let parameters = &experiment.trial(0)["spec"]["parameters"];
    assert_eq!((parameters.get("lr"), parameters.get("clip")), (Some(&json!(0.8)), Some(&Value::Null)));
}

#[test]
fn a_population_that_takes_turns_waits_for_its_slow_member_and_compares_at_the_same_iteration() {
    let sandbox = Sandbox::new("turns");
    let experiment = sandbox.start(
        "turns",
        "
        objective: {metric: score, mode: Maximize}
        parameters: [{name: gain, grid: [14, 13, 12, 11]}]
        scheduler: {pbt: {interval: 2}}
        parallelism: 2
        stop: {iterations: 6}
        ",
        r#"
        [ -f /tmp/counted ] || { touch /tmp/counted; note pods "$(hostname)"; }
        score=$(cat "$state/score" 2>/dev/null || echo 0)
        while next; do
          [ "$index $i" != "0 2" ] || gate slow
          score=$((score + PARAM_gain))
          echo "$score" >"$state/score"
          report --checkpoint "$state" score="$score"
        done
        "#,
    );

    // By now every other member has a higher score than the slow one, which is better only at equal iterations.
    experiment.wait_for_gate("slow");
    experiment.wait_for("the others to take turns up to the first round", || {
        let trials = experiment.trials();
        trials.len() == 4 && trials[1..].iter().all(|trial| trial["status"]["scheduler"]["entry"].is_object())
    });
    for trial in &experiment.trials()[1..] {
        assert_eq!((&trial["status"]["iteration"], &trial["status"]["clones"]), (&json!(2), &json!(0)), "{trial}");
    }
    sandbox.gates.open("slow");
    let status = experiment.succeeds();

    let scores = |index| experiment.results(index).iter().map(|row| row["score"].count()).collect::<Vec<_>>();
    assert_eq!(scores(0), [14, 28, 42, 56, 70, 84]);
    assert_eq!(scores(1), [13, 26, 39, 52, 65, 78]);
    assert_eq!(scores(2), [12, 24, 36, 48, 70, 84]);
    assert_eq!(scores(3), [11, 22, 42, 56, 70, 84]);
    assert_eq!(experiment.trial(0)["status"]["clones"], 0);
    assert_eq!(status["best"]["value"], 84);
    assert_eq!(sandbox.gates.notes("pods").len(), 2);
}
