//! Bringing an ended trial's folder in line with its status.

use cultivar_operator::{plan, view::TrialExt};
use cultivar_protocol::{control::Down, store_task::StoreTask};
use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, checkpoint, cloned, failed, pbt, running, succeeded, terminated, unsaved_clone},
    table::{ORDERS, Row, check, event, row, sets},
};

fn unsettled() -> Value {
    failed().with(json!({"end": {"unsettled": true}}))
}

pub fn record() -> Vec<Row> {
    let asked = || given().trial(unsettled()).group();
    let settled = || [sets(0, json!({"phase": "Failed", "end": {"unsettled": null}}))];
    vec![
        row("done", asked().answer(json!("done")), settled()),
        row("only for the trials that the task named", asked().answer(json!("done")).trial(unsettled()), settled()),
        row(
            "output that a run left behind is told",
            given().trial(unsettled().with(json!({"cutOff": true}))).group().answer(
                json!({"found": {"losses": [{"trial": "tour-0", "of": "output", "cause": "rank 0: 9 files"}]}}),
            ),
            [
                sets(0, json!({"end": {"unsettled": null}, "cutOff": null, "message": "*code 3; rank 0: 9 files"})),
                event("Warning ArtifactsLost on tour and tour-0: rank 0: 9 files"),
            ],
        ),
        row("no answer yet", asked(), []),
        row("a store that fails", asked().answer(json!({"failed": "timed out"})), []),
        row(
            "a trial that has changed since needs another",
            asked().answer(json!("done")).trial_status(json!({"end": {"discarded": true}})),
            [],
        ),
    ]
}

#[test]
fn a_settlement_keeps_what_is_still_needed() {
    let saved = || unsettled().with(json!({"checkpoint": checkpoint(0, 1, 1)}));
    let task = |task: Value| [Value::from_iter([("orders", Value::from_iter([("chore", task)]))])];
    let discarded = unsettled().with(json!({"end": {"discarded": true}}));
    check(
        ORDERS,
        [
            row(
                "what the status names",
                given().trial(saved()).group(),
                task(json!({"settle": [{"holds": ["001-0001-000001"]}]})),
            ),
            row(
                "and what is left of a checkpoint that was found damaged",
                given().trial(unsettled().with(json!({"end": {"unusable": [checkpoint(0, 1, 1)]}}))).group(),
                task(json!({"settle": [{"holds": ["001-0001-000001"]}]})),
            ),
            row(
                "nothing of a discarded trial",
                given().trial(discarded).group(),
                task(json!({"settle": [{"holds": [], "keep": {"best": 0, "latest": 0}}]})),
            ),
            row(
                "a donor waits for its clone to save",
                given().spec(pbt()).trial(unsaved_clone()).trial_spec(cloned()).trial(unsettled()).group(),
                task(Value::Null),
            ),
            row("a settled trial needs none", given().trial(succeeded()).group(), task(Value::Null)),
        ],
    );
}

#[test]
fn a_trial_whose_last_run_left_no_ending_is_settled() {
    let killed = |given: Given| {
        given.trial(running()).group().container(terminated("Error", 137)).report(Value::Null).after("progress::record")
    };
    let failed = || killed(given().spec(json!({"failures": {"retries": 0}}))).helper();
    let stopped = killed(given()).trial_spec(json!({"stop": true})).after("lifecycle::follow_edits").helper();
    let settles = |phase: &str| {
        let record = json!({"status": {"phase": phase, "cutOff": true}});
        [json!({"orders": {"chore": {"settle": [{"stored": {"record": record}}]}}})]
    };
    check(ORDERS, [row("it fails", failed(), settles("Failed")), row("it is stopped", stopped, settles("Stopped"))]);
}

/// Answers each settlement until none is asked for. Gives the trials and the bytes of each.
fn batches(mut given: Given) -> Vec<(usize, usize)> {
    let mut batches = Vec::new();
    loop {
        let view = given.view();
        let Some((_, Down::Orders(orders))) = plan::orders(&view).pop() else { panic!("the lead has no orders") };
        let Some(StoreTask::Settle(batch)) = orders.chore else {
            assert!(view.all_trials().iter().all(|trial| !trial.is_unsettled()), "some are never settled");
            return batches;
        };
        batches.push((batch.len(), json!(batch).to_string().len()));
        assert!(batches.len() < 10, "settling makes no progress: {batches:?}");
        given = given.answer(json!("done")).after("settlement::record");
    }
}

#[test]
fn settlements_go_in_batches_of_bounded_size() {
    let of =
        |count, bytes| batches(given().trials(count, &unsettled().with(json!({"message": "x".repeat(bytes)}))).group());
    for (name, batches, lengths) in [
        ("many small records", of(70, 10), &[32, 32, 6][..]),
        ("a few large ones", of(4, 600 << 10), &[3, 1]),
        ("one that is larger than a batch still goes", of(1, 2 << 20), &[1]),
    ] {
        assert_eq!(batches.iter().map(|(length, _)| *length).collect::<Vec<_>>(), lengths, "{name}");
        assert!(batches.iter().all(|&(length, bytes)| length == 1 || bytes <= 2 << 20), "{name}: {batches:?}");
    }
}
