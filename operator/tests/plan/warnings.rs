//! What may make the results other than they seem.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, arrived, cloned, pbt, running, running_on},
    table::{Row, event, row, shows},
};

const STAGE: &str = "warnings::record";

/// The second round, at which the clone `tour-0` has this score and its donor 0.95.
fn second_round(score: f64) -> Given {
    let entry = |trial, score| arrived(trial, score).with(json!({"scheduler": {"decisions": 1}}));
    let clone = running().with(entry(0, score)).with(json!({"parameters": {"lr": 0.6}}));
    given().spec(pbt()).trial(clone).trial_spec(cloned()).trial(running_on(1).with(entry(1, 0.95)))
}

fn notices(message: &str) -> Value {
    json!({"notices": [{"trial": "tour-0", "reason": "ObjectiveAmbiguous", "message": message}]})
}

pub fn record() -> Vec<Row> {
    let alone = || given().spec(json!({"scheduler": {"asha": {}}, "search": {"samples": 1}}));
    let ambiguous = || given().trial(running()).group().report(notices("two kinds"));
    vec![
        row("all is well", given().trial(running()).group(), []),
        row(
            "a doubt about the spec",
            alone(),
            [
                shows(json!({"warnings": [{"reason": "DoubtfulSpec"}]})),
                event("Warning DoubtfulSpec on tour: spec.scheduler: has only one trial*"),
            ],
        ),
        row("is told once", alone().after(STAGE), []),
        row(
            "and goes when it is mended",
            alone().after(STAGE).spec(json!({"search": {"samples": 2}})),
            [shows(json!({"warnings": null}))],
        ),
        row(
            "a trial's warning",
            ambiguous(),
            [
                shows(json!({"warnings": [{"message": "tour-0: two kinds"}]})),
                event("Warning ObjectiveAmbiguous on tour: tour-0: two kinds"),
            ],
        ),
        row("is the only one of its kind", ambiguous().after(STAGE).report(notices("two others")), []),
        row(
            "a clone that scores as its donor does",
            second_round(0.95),
            [
                shows(json!({"warnings": [{"reason": "CloneUnchanged"}]})),
                event("Warning CloneUnchanged on tour: tour-0 scored exactly as its donor tour-1 did*"),
            ],
        ),
        row("one that goes its own way", second_round(0.94), []),
    ]
}
