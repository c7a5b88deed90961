//! A program that knows nothing of Cultivar, and only prints.

use cultivar_e2e::{Json, Sandbox};

#[test]
fn an_unmodified_program_is_read_pruned_and_suspended() {
    let sandbox = Sandbox::new("stdout");
    // It would never end by itself, and takes SIGTERM for an error.
    let experiment = sandbox.start(
        "stdout",
        "
        objective: {metric: eval/score, mode: Maximize}
        parameters: [{name: gain, grid: [5, 1, 9]}]
        scheduler: {asha: {gracePeriod: 2, reductionFactor: 2, maxIterations: 4}}
        metrics: {stdout: {}}
        parallelism: 1
        ",
        r#"
        trap 'exit 1' TERM
        echo "config: {'monitor': 'eval/score', 'gain': $PARAM_gain}"
        [ "$PARAM_gain" != 9 ] || gate last
        for epoch in 1 2 3 4 5; do
          printf '\r 50%%|#####     | 1/2 [00:01<00:01, eval/score=99]\r\n' >&2
          printf "12:00:01 INFO \033[1mepoch\033[0m: $epoch, eval/score=tensor($((PARAM_gain * epoch)).)\r\n"
        done
        sleep 600 & wait
        "#,
    );

    experiment.wait_for_gate("last");
    experiment.patch("suspend: true");
    experiment.wait_for_phase("Suspended");
    sandbox.gates.open("last");
    experiment.patch("suspend: false");
    let status = experiment.succeeds();

    assert_eq!((status["best"]["value"].number(), status["best"]["parameters"]["gain"].count()), (36.0, 9));
    for (index, (gain, phase, iterations)) in
        [(5, "Succeeded", 4), (1, "Stopped", 2), (9, "Succeeded", 4)].into_iter().enumerate()
    {
        let status = &experiment.trial(index)["status"];
        assert_eq!((status["phase"].text(), status["failures"].as_u64().unwrap_or(0)), (phase, 0), "{status}");
        assert_eq!(experiment.column(index, "epoch"), (1..=iterations).collect::<Vec<_>>());
        assert_eq!(
            status["metrics"]["eval/score"].as_f64(),
            Some(f64::from(gain) * status["metrics"]["epoch"].number())
        );
    }
    assert_eq!(experiment.events("ExitedUncleanly"), [""; 0]);
}
