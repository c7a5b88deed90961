use cultivar_e2e::{Json, Sandbox};
use serde_json::Value;

/// Sets `$origin` to the trial that this one's weights first came from.
const ORIGIN: &str = r#"
    [ -f "$state/origin" ] || echo "$index" >"$state/origin"
    origin=$(cat "$state/origin")
"#;

#[test]
fn the_best_member_is_no_donor_while_it_has_no_checkpoint() {
    let sandbox = Sandbox::local("unsaved");
    let script = r#"
        while next; do
          if [ "$index" = 0 ]; then
            report score=9 origin=0
          else
            report --checkpoint "$state" score=$((9 - origin)) origin="$origin"
          fi
        done
    "#;
    let experiment = sandbox.start(
        "unsaved",
        "
        objective: {metric: score, mode: Maximize}
        search: {samples: 3}
        scheduler: {pbt: {}}
        stop: {iterations: 2}
        ",
        &[ORIGIN, script].concat(),
    );

    let status = experiment.succeeds();
    assert_eq!(experiment.trial(2)["spec"]["clone"]["donor"], "unsaved-1");
    assert_eq!(experiment.results(2)[1]["origin"], 1);
    assert!(experiment.wait_for_trial_event(2, "Cloned")[0].contains("unsaved-1"));
    assert_eq!(status["best"]["value"], 8);
}

#[test]
fn a_score_that_is_not_finite_never_donates_or_wins_in_either_mode() {
    let sandbox = Sandbox::local("non-finite");
    let script = r#"while next; do report --checkpoint "$state" score="$PARAM_score" origin="$origin"; done"#;
    for (mode, best, donors) in [("Maximize", 3, [2, 5]), ("Minimize", 1, [1, 5])] {
        let spec = format!(
            r#"
            objective: {{metric: score, mode: {mode}}}
            parameters: [{{name: score, grid: ["nan", "1", "3", "inf", "-inf", "2"]}}]
            scheduler: {{pbt: {{}}}}
            parallelism: 3
            stop: {{iterations: 2}}
            "#
        );
        let experiment = sandbox.start(&mode.to_lowercase(), &spec, &[ORIGIN, script].concat());

        assert_eq!(experiment.succeeds()["best"]["value"], best);
        for (index, first_score) in [(0, "NaN"), (3, "Infinity"), (4, "-Infinity")] {
            assert_eq!(experiment.trial(index)["spec"]["clone"]["score"], Value::Null, "{first_score} was ranked");
            let origin = experiment.results(index)[1]["origin"].count();
            assert!(donors.contains(&origin), "{mode}: the trial with {first_score} went on from trial {origin}");
        }
    }
}
