use cultivar_e2e::{Json, Sandbox};

const SCRIPT: &str = r#"
    while next; do
      [ "$i" != 12 ] || gate last
      note trained "$i"
      report --checkpoint "$state" accuracy="$i"
    done
"#;

#[test]
fn a_misspelt_objective_is_named_early_and_can_be_corrected_without_training_again() {
    let sandbox = Sandbox::new("misspelt");
    let manifest = |metric: &str| {
        let spec = format!(
            "{{objective: {{metric: {metric}, mode: Maximize}}, stop: {{iterations: 12}}, failures: {{retries: 0}}}}"
        );
        sandbox.manifest("run", &spec, SCRIPT)
    };
    let experiment = sandbox.submit(&manifest("acuracy"));

    let explanation = r#""acuracy" was never reported; the trial reported "accuracy""#;
    experiment.wait_for("the explanation", || {
        experiment.status()["message"].as_str().is_some_and(|message| message.contains(explanation))
    });
    assert_eq!(experiment.status()["phase"], "Running");
    sandbox.gates.open("last");
    let status = experiment.ends();
    assert!(status["phase"] == "Failed" && status["message"].text().contains(explanation), "{status}");

    assert_eq!(sandbox.submit(&manifest("accuracy")).succeeds()["best"]["value"], 12);
    let refusal = sandbox.try_apply(&manifest("loss").to_string()).unwrap_err();
    assert!(refusal.contains("spec.objective.metric"), "{refusal}");

    sandbox.kubectl(&["delete", "cexp/run", "--cascade=foreground"]);
    assert_eq!(sandbox.submit(&manifest("accuracy")).succeeds()["best"]["value"], 12);
    assert_eq!(sandbox.gates.notes("trained").len(), 12);
}
