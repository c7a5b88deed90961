//! What runs report goes into their Trials. Failures, revisions and recalls have tables of their own.

use serde_json::json;

use crate::{
    given::given,
    parts::{
        Patch, arrived, at, checkpoint, cloned, completed, ended, numbered, pbt, reached, run_of, running, start,
        unsaved_clone, worker,
    },
    table::{Row, check, event, row, sets},
};

pub fn record() -> Vec<Row> {
    let reports = |run| given().trial(running()).group().run(run);
    let arrival = |barrier: u64| {
        let arrival = json!({"barrier": barrier, "iteration": 3, "score": 0.5, "checkpoint": "001-0001-000001"});
        reports(run_of(0).with(json!({"state": {"waiting": arrival}}))).spec(pbt())
    };
    let notice = json!({"notices": [{"trial": "tour-0", "reason": "SlowCheckpoint", "message": "it took long"}]});
    let clone_saved = run_of(0).with(numbered(2)).with(json!({"cloneSaved": true}));
    vec![
        row(
            "progress",
            reports(reached(5)),
            [sets(0, json!({"phase": "Running", "iteration": 5, "metrics": {"score": 0.5}}))],
        ),
        row("no report of the run yet", given().trial(running()).group(), []),
        row("a report that is already recorded", reports(reached(5)).link(json!({"recorded": 1})), []),
        row("an earlier run's report", reports(reached(5)).trial_status(json!({"run": 2})), []),
        row("a deleted namesake's report", reports(reached(5).with(json!({"uid": "deleted"}))), []),
        row(
            "a lead that is merely out of touch",
            given().trial(running()).group().link(json!({"lostAt": at(-600)})),
            [],
        ),
        row(
            "what holds the run up",
            reports(run_of(0).with(json!({"problem": "the volume is full"}))),
            [sets(0, json!({"message": "the volume is full"}))],
        ),
        row(
            "a notice",
            given().trial(running()).group().report(notice),
            [event("Warning SlowCheckpoint on tour and tour-0: it took long")],
        ),
        row(
            "the limit is reached",
            reports(completed()),
            [sets(
                0,
                json!({
                    "phase": "Succeeded", "worker": null, "checkpoint": checkpoint(0, 1, 1),
                    "end": {"atLimit": true, "unsettled": null},
                }),
            )],
        ),
        row(
            "a limit that was raised meanwhile",
            reports(completed()).spec(json!({"stop": {"iterations": 20}})),
            [sets(0, json!({"end": {"atLimit": true}}))],
        ),
        row(
            "the program ends by itself",
            reports(ended(json!("completed"))),
            [sets(0, json!({"phase": "Succeeded", "end": {"atLimit": null}}))],
        ),
        row(
            "a stop rule",
            reports(ended(json!({"stopped": {"reason": "a plateau"}}))),
            [
                sets(0, json!({"phase": "Stopped", "stopReason": "a plateau"})),
                event("Normal Stopped on tour-0: stopped at iteration 3: a plateau"),
            ],
        ),
        row(
            "it leaves as told",
            reports(ended(json!("left"))),
            [sets(0, json!({"phase": "Paused", "worker": null, "failures": 0}))],
        ),
        row(
            "an edit relabels nothing that the run reports",
            reports(completed()).edit(json!({"lr": 0.05})),
            [sets(0, json!({"parameters": {"lr": 0.1}, "best": {"parameters": {"lr": 0.1}}}))],
        ),
        row("an arrival is frozen", arrival(1), [sets(0, arrived(0, 0.5))]),
        row("and stays as it is", arrival(1).trial_status(arrived(0, 0.9)), []),
        row(
            "an arrival at a barrier that has moved on",
            arrival(1).trial_status(json!({"scheduler": {"decisions": 1}})),
            [],
        ),
        row(
            "a clone has saved",
            given().spec(pbt()).trial(unsaved_clone()).trial_spec(cloned()).group().run(clone_saved),
            [sets(0, json!({"scheduler": {"unsavedClone": null}}))],
        ),
    ]
}

#[test]
fn a_head_start_gets_its_status_at_the_first_result_or_after_two_seconds() {
    let fresh = || given().head_start(&start()).group();
    check(
        "progress::record",
        [
            row("not at once", fresh(), []),
            row(
                "after two seconds",
                fresh().trial_metadata(json!({"creationTimestamp": at(-2)})),
                [sets(0, json!({"phase": "Running", "run": 1, "startTime": at(-2)}))],
            ),
            row(
                "with the values that it began with",
                fresh().edit(json!({"lr": 0.05})).run(completed()),
                [sets(
                    0,
                    json!({
                        "phase": "Succeeded", "parameters": {"lr": 0.1}, "origin": "tour-0",
                        "best": {"revision": {"template": "$template"}},
                    }),
                )],
            ),
            row(
                "one of 0.1.0 names no code",
                given().head_start(&worker(0)).group().run(completed()),
                [sets(0, json!({"phase": "Succeeded", "attempts": 1, "origin": null, "revisions": null}))],
            ),
        ],
    );
}
