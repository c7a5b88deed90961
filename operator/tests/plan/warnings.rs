//! What may make the results other than they seem.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, arrived, checkpoint, cloned, pbt, running, running_on, succeeded},
    table::{ORDERS, Row, check, event, row, shows},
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

pub fn note_recorded() -> Vec<Row> {
    let [first, second, of_the_spec] =
        ["StepUnclear", "PodNotClean", "DoubtfulSpec"].map(|reason| json!({"reason": reason, "message": "m"}));
    let warned = |warnings: Value, recorded: u64| {
        given().status(json!({"warnings": warnings, "store": {"recordedWarnings": recorded}})).trial(running()).group()
    };
    let behind = || warned(json!([first, second, of_the_spec]), 1);
    let asks = |task: Value| [json!({"orders": {"chore": task}})];
    let all = json!({"recordWarnings": {"owner": "tour", "warnings": [first, second]}});
    check(
        ORDERS,
        [
            row("a new warning has all that last written", behind(), asks(all)),
            row("but not by an agent of 0.1.0", behind().link(json!({"version": 1})), asks(Value::Null)),
            row("a doubt about the spec is not", warned(json!([first, of_the_spec]), 1), asks(Value::Null)),
        ],
    );
    vec![
        row("the folder has them", behind().answer(json!("done")), [shows(json!({"store": {"recordedWarnings": 2}}))]),
        row("no answer yet", behind(), []),
        row("a store that fails", behind().answer(json!({"failed": "timed out"})), []),
    ]
}

pub fn record() -> Vec<Row> {
    let alone = || given().spec(json!({"scheduler": {"asha": {}}, "search": {"samples": 1}}));
    let saving = || given().spec(json!({"metrics": {"stdout": {}}, "checkpoints": {"files": ["last.pt"]}}));
    let ambiguous = || given().trial(running()).group().report(notices("two kinds"));
    let read = |file: &str, checksum: &str| json!({"checksums": {file: [checksum]}});
    let after = |first: Value, second| given().trial(first.with(read("a.csv", "1"))).trial(second);
    let changed = || {
        [
            shows(json!({"warnings": [{"reason": "InputChanged"}]})),
            event("Warning InputChanged on tour: tour-0 and tour-1 have read different versions of a.csv. *"),
        ]
    };
    vec![
        row(
            "a file has changed since a trial ended",
            after(succeeded(), running().with(read("a.csv", "2"))),
            changed(),
        ),
        row("or between two that run", after(running(), running_on(1).with(read("a.csv", "2"))), changed()),
        row("or between two that have ended", after(succeeded(), succeeded().with(read("a.csv", "2"))), changed()),
        row(
            "or within one",
            given().trial(running().with(json!({"checksums": {"a.csv": ["1", "2"]}}))),
            [shows(json!({})), event("Warning InputChanged on tour: tour-0 has read different versions of a.csv. *")],
        ),
        row("the same file", after(succeeded(), running().with(read("a.csv", "1"))), []),
        row("another file", after(succeeded(), running().with(read("b.csv", "2"))), []),
        row(
            "a script's trial has ended at the limit with no checkpoint",
            saving().trial(succeeded().with(json!({"checkpoint": null, "best": {"checkpoint": null}}))),
            [
                shows(json!({"warnings": [{"reason": "FilesNotTaken"}]})),
                event("Warning FilesNotTaken on tour: tour-0 has reached stop.iterations without a checkpoint*"),
            ],
        ),
        row("or with one", saving().trial(succeeded().with(json!({"checkpoint": checkpoint(0, 1, 1)}))), []),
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
