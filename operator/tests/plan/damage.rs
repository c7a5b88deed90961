//! What Trials say of files that the store has lost, or never got.

use serde_json::{Value, json};

use crate::{
    audit::{auditing, lost, lost_checkpoint, saved, store},
    given::{Given, given},
    parts::{Patch, arrived, checkpoint, completed, paused, pbt, reached, running},
    table::{Row, check, event, row, sets, shows},
};

const LOSS: &str = "rank 0: 9 output files did not reach the store";

fn telling(status: Value) -> Given {
    let notice = json!({"trial": "tour-0", "reason": "ArtifactsLost", "message": LOSS});
    given().trial(status).group().report(json!({"notices": [notice]}))
}

pub fn record_lost_output() -> Vec<Row> {
    let told = || event(&format!("Warning ArtifactsLost on tour and tour-0: {LOSS}"));
    vec![
        row("a run tells", telling(running()), [sets(0, json!({"losses": [LOSS], "message": LOSS})), told()]),
        row("a later run repeats it", telling(running().with(json!({"losses": [LOSS]}))), []),
        row(
            "the last four are kept",
            telling(running().with(json!({"losses": ["a", "b", "c", "d"]}))),
            [sets(0, json!({"losses": ["b", "c", "d", LOSS]})), told()],
        ),
    ]
}

#[test]
fn a_loss_stays_in_the_message_to_the_end() {
    let known = || telling(running()).after("damage::record_lost_output");
    check(
        "progress::record",
        [
            row("in training", known().run(reached(4)), [sets(0, json!({"iteration": 4, "message": LOSS}))]),
            row(
                "at the end",
                known().run(completed()),
                [sets(0, json!({"message": format!("completed 10 iterations; {LOSS}")}))],
            ),
        ],
    );
}

pub fn record_findings() -> Vec<Row> {
    let asked = |status: Value| auditing().trial(status).group();
    let gone = || asked(saved(0)).answer(lost_checkpoint());
    let told = |words: &str| event(&format!("Warning StoreDamaged on tour-0: x is missing*{words}*"));
    vec![
        row(
            "a checkpoint leaves status, and its score stays",
            gone(),
            [
                sets(
                    0,
                    json!({
                        "checkpoint": null, "best": {"value": 0.5, "checkpoint": null}, "message": "x is missing*",
                        "end": {"unusable": [checkpoint(0, 1, 1)], "unsettled": null},
                    }),
                ),
                told("no more"),
            ],
        ),
        row("once", gone().after("damage::record_findings"), []),
        row(
            "its other checkpoint stays",
            asked(saved(0).with(json!({"checkpoint": checkpoint(0, 1, 2)}))).answer(lost_checkpoint()),
            [sets(0, json!({"checkpoint": checkpoint(0, 1, 2), "best": {"checkpoint": null}})), told("")],
        ),
        row(
            "no clone is offered it",
            asked(paused().with(arrived(0, 0.5))).spec(pbt()).answer(lost_checkpoint()),
            [sets(0, json!({"scheduler": {"entry": {"score": 0.5, "checkpoint": null}}})), told("")],
        ),
        row("a trial that has run since is left to that run", gone().trial_status(json!({"run": 2})), []),
        row(
            "a record is written again",
            asked(saved(0)).answer(lost(&json!("record"))),
            [sets(0, json!({"end": {"unsettled": true}, "losses": null})), told("written again")],
        ),
        row(
            "a clone's record is named",
            asked(saved(0)).answer(lost(&json!("lineage"))),
            [sets(0, json!({"losses": ["x is missing*"]})), told("backup")],
        ),
        row(
            "so is output that nobody has told of",
            asked(saved(0)).answer(lost(&json!("output"))),
            [sets(0, json!({"losses": ["x is missing"]})), event("Warning ArtifactsLost on tour and tour-0: *")],
        ),
    ]
}

#[test]
fn the_experiments_best_is_one_that_still_has_its_checkpoint() {
    let found =
        auditing().trial(saved(0)).trial(saved(1)).group().after("summary::summarize").answer(lost_checkpoint());
    let recorded = found.after("damage::record_findings").after("audit::turn_page").just_written();
    let status = json!({"best": {"checkpoint": checkpoint(1, 1, 1)}, "message": "*warning: *x is missing*"});
    check("summary::summarize", [row("the next best", recorded, [shows(status)])]);
}

pub fn disown_checkpoints() -> Vec<Row> {
    let displaced = || given().status(store(json!({"displacedBy": "team/other"})));
    vec![
        row(
            "the folder is another's",
            displaced().trial(saved(0)),
            [sets(0, json!({"checkpoint": null, "best": {"value": 0.5, "checkpoint": null}}))],
        ),
        row("a run leaves first", displaced().trial(running().with(json!({"checkpoint": checkpoint(0, 1, 1)}))), []),
        row("the folder is its own", given().trial(saved(0)), []),
    ]
}
