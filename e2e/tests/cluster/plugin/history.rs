//! Reading a trial that runs, whose rows are in its log.

use cultivar_e2e::{Json, Sandbox};
use serde_json::json;

use super::{json, plugin};

/// A row has 40 KB, so that the first trial's take two pages, between which the second's arrive.
const SCRIPT: &str = r#"
    text=$(printf '%04000d' 0 | tr 0 x)
    while next; do
      report --checkpoint "$state" score=$i $(for n in 0 1 2 3 4 5 6 7 8 9; do echo "text$n=$text"; done)
      [ "$i" != "$PARAM_rows" ] || gate end
    done
"#;

#[test]
fn a_running_trial_is_exported_further_than_its_result_file_goes() {
    let sandbox = Sandbox::new("plugin-history");
    let spec = "
        objective: {metric: score, mode: Maximize}
        parameters: [{name: rows, grid: [36, 2]}]
        parallelism: 2
        workers: {trialsPerGroup: 2}
    ";
    let experiment = sandbox.start("long", spec, SCRIPT);
    experiment.wait_for("the last commits", || {
        experiment.saved_iterations(0).contains(&36) && experiment.saved_iterations(1).contains(&2)
    });

    // The file may happen to be current, or be rewritten meanwhile.
    let mut exported = json!(null);
    experiment.wait_for("an export while result.json lags", || {
        let first = &experiment.results(0)[0];
        sandbox.store.write(&format!("{}/result.json", experiment.folder(0)), format!("{first}\n").as_bytes());
        exported = json(&sandbox, "export long");
        experiment.results(0).len() == 1
    });
    let found: Vec<_> = exported.items().iter().map(|row| (row["trial_id"].text(), row["score"].count())).collect();
    let rows_of = |trial, rows| (1..=rows).map(move |score| (trial, score));
    assert_eq!(found, rows_of("long-0", 36).chain(rows_of("long-1", 2)).collect::<Vec<_>>());
    assert!(plugin(&sandbox, "report long --output -").contains("[35,35.0],[36,36.0]]"));
    assert_eq!(experiment.trial(0)["status"]["phase"], "Running");
}
