//! ASHA and the median rule.

use serde_json::{Value, json};

use crate::{
    given::given,
    parts::{Patch, running, succeeded},
    table::{Row, row, sets},
};

fn at_rung(score: Option<f64>) -> Value {
    running().with(json!({"scheduler": {"decisions": 0, "entry": {"iteration": 3, "score": score}}}))
}

pub fn judge() -> Vec<Row> {
    let asha = || given().spec(json!({"scheduler": {"asha": {"gracePeriod": 3, "reductionFactor": 2}}}));
    let median = || given().spec(json!({"scheduler": {"median": {"gracePeriod": 3, "minSamples": 2}}}));
    let curve = json!([{"iteration": 3, "score": 0.5, "mean": 0.5, "best": 0.5}]);
    let earlier = succeeded().with(json!({"scheduler": {"decisions": 1, "curve": curve}}));
    let passes = |trial| sets(trial, json!({"stopReason": null, "scheduler": {"decisions": 1, "entry": null}}));
    let stops = |trial| {
        sets(trial, json!({"phase": "Running", "stopReason": "*", "scheduler": {"decisions": 0, "entry": null}}))
    };
    vec![
        row("nobody has arrived", asha().trial(running()), []),
        row("the first to arrive passes", asha().trial(at_rung(Some(0.1))), [passes(0)]),
        row(
            "a worse one than an ended trial is to save and stop",
            asha().trial(earlier.clone()).trial(at_rung(Some(0.1))),
            [stops(1)],
        ),
        row("a tie passes", asha().trial(earlier.clone()).trial(at_rung(Some(0.5))), [passes(1)]),
        row(
            "those that arrive together are judged in turn",
            asha().trial(at_rung(Some(0.9))).trial(at_rung(Some(0.1))),
            [passes(0), stops(1)],
        ),
        row("no finite score", asha().trial(at_rung(None)), [stops(0)]),
        row(
            "a run that was lost at the rung arrives again",
            asha().trial(at_rung(None).with(json!({"restart": {"cause": "x"}}))),
            [sets(0, json!({"stopReason": null, "scheduler": {"decisions": 0, "entry": null, "curve": null}}))],
        ),
        row("below the median", median().trials(2, &earlier).trial(at_rung(Some(0.1))), [stops(2)]),
        row("too few to have one", median().trials(1, &earlier).trial(at_rung(Some(0.1))), [passes(1)]),
    ]
}
