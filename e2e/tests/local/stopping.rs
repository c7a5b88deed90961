use cultivar_e2e::{Json, Sandbox};

use super::{expected, outcomes};

#[test]
fn rules_stop_a_trial_with_a_checkpoint_and_a_reason_and_a_missing_metric_stops_nothing() {
    let sandbox = Sandbox::local("rules");
    let experiment = sandbox.start(
        "rules",
        r#"
        objective: {metric: loss, mode: Minimize, score: Last}
        parameters: [{name: kind, grid: [overfits, stalls, lacks]}]
        stop:
          iterations: 6
          when: ['metrics["eval/err"] > 2 * loss']
          plateau: {window: 3, gracePeriod: 3}
        checkpoints: {every: 0}
        parallelism: 1
        "#,
        r#"
        while next; do
          case $PARAM_kind in
            overfits) report --checkpoint "$state" loss="$((10 - i)).5" eval/err=$((5 * i)) ;;
            stalls) report --checkpoint "$state" loss=4 eval/err=1 ;;
            lacks) report --checkpoint "$state" loss="$i" ;;
          esac
        done
        "#,
    );

    let status = experiment.succeeds();
    assert_eq!(outcomes(&experiment), expected([("Stopped", 4), ("Stopped", 3), ("Succeeded", 6)]));
    assert!(experiment.trial(0)["status"]["stopReason"].text().contains("2 * loss"));
    assert!(experiment.trial(1)["status"]["stopReason"].text().contains("loss has levelled off at 4"));
    assert_eq!([0, 1].map(|index| experiment.saved_iterations(index)), [[4], [3]]);
    assert!(experiment.wait_for_trial_event(2, "StopRuleSkipped")[0].contains("eval/err"));
    // The last trial once had a loss of 1, but ended with 6.
    assert_eq!((status["best"]["trial"].text(), status["best"]["value"].count()), ("rules-1", 4));
}

#[test]
fn reaching_the_goal_stops_the_other_trials_and_starts_no_more() {
    let sandbox = Sandbox::local("goal");
    let experiment = sandbox.start(
        "goal",
        "
        objective: {metric: score, mode: Maximize, goal: 3}
        search: {samples: 50}
        checkpoints: {every: 0}
        parallelism: 2
        ",
        r#"
        [ "$index" != 0 ] || gate both
        while next; do
          report --checkpoint "$state" score=$((index == 0 ? i : 0))
          [ "$index" = 0 ] || { touch $gates/both.open; sleep 0.1; }
        done
        "#,
    );

    let status = experiment.succeeds();
    assert_eq!((status["best"]["value"].count(), status["trials"]["total"].count()), (3, 2));
    assert!(status["message"].text().contains("goal-0 reached the goal"), "{status}");
    assert_eq!(experiment.saved_iterations(0), [3]);
    let other = experiment.trial(1)["status"].take();
    assert_eq!(other["phase"], "Stopped");
    assert_eq!(experiment.saved_iterations(1), [other["iteration"].count()]);
}
