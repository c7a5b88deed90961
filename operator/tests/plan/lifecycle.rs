//! Stopping trials, and letting ended ones go on.

use serde_json::{Value, json};

use crate::{
    given::given,
    parts::{Patch, at, failed, paused, pending, running, stopped, succeeded},
    table::{Row, event, row, sets},
};

pub fn stop_all_if_done() -> Vec<Row> {
    let goal = |goal: f64| given().spec(json!({"objective": {"goal": goal}})).trial(succeeded()).trial(running());
    let timed = |status| given().spec(json!({"stop": {"experimentTime": "1m"}})).status(status).trial(pending());
    vec![
        row("the goal is reached", goal(0.5), [sets(1, json!({"stopReason": "tour-0 reached the goal of 0.5"}))]),
        row("it is not", goal(0.6), []),
        row("an earlier reason stands", goal(0.5).trial_status(json!({"stopReason": "pruned"})), []),
        row("the store is still being read", goal(0.5).resuming(), []),
        row(
            "the time has passed",
            timed(json!({"activeSeconds": 30, "activeSince": at(-30)})),
            [sets(0, json!({"stopReason": "*experimentTime*"}))],
        ),
        row("a suspension doesn't count", timed(json!({"activeSeconds": 30, "startTime": at(-600)})), []),
    ]
}

fn goes_on(failures: u32, why: &str) -> [Value; 2] {
    [
        sets(0, json!({"phase": "Pending", "end": null, "failures": failures})),
        event(&format!("Normal Continued on tour-0: going on, because {why}")),
    ]
}

pub fn follow_edits() -> Vec<Row> {
    let stop = || json!({"stop": true});
    let longer = |end: Value| {
        given().spec(json!({"stop": {"iterations": 20}})).trial(succeeded().with(Value::from_iter([("end", end)])))
    };
    let stops = || {
        [
            sets(0, json!({"phase": "Stopped", "end": {"unsettled": true}})),
            event("Normal Stopped on tour-0: *spec.stop*"),
        ]
    };
    vec![
        row("nothing was edited", given().trial(running()).trial(succeeded()).trial(failed()), []),
        row("a paused trial stops", given().trial(paused()).trial_spec(stop()), stops()),
        row("so does one that never started", given().trial(Value::Null).trial_spec(stop()), stops()),
        row("a running one saves first", given().trial(running()).trial_spec(stop()), []),
        row("a stopped one stays so", given().trial(stopped()).trial_spec(stop()), []),
        row("until spec.stop is cleared", given().trial(stopped()), goes_on(0, "spec.stop was cleared")),
        row("a stop by a rule is final", given().trial(stopped().with(json!({"stopReason": "a plateau"}))), []),
        row("the limit is raised", longer(json!({})), goes_on(0, "stop.iterations was raised")),
        row("not for a program that ended by itself", longer(json!({"atLimit": false})), []),
        row("not without its checkpoints", longer(json!({"discarded": true})), []),
        row("not before it is settled", longer(json!({"unsettled": true})), []),
        row("not while the store is being read", longer(json!({})).resuming(), []),
        row(
            "as many retries as failures",
            given().trial(failed()).trial_spec(json!({"retries": 4})),
            goes_on(4, "*more retries"),
        ),
        row(
            "more retries for every trial",
            given().spec(json!({"failures": {"retries": 4}})).trial(failed()),
            goes_on(4, "*more retries"),
        ),
        row("too few", given().trial(failed()).trial_spec(json!({"retries": 3})), []),
        row(
            "another template gives fresh retries",
            given().trial(failed().with(json!({"end": {"failedSetup": "0ld"}}))),
            goes_on(0, "*template*"),
        ),
        row(
            "an edit that comes with it is left for the next run",
            given().trial(stopped()).edit(json!({"lr": 0.05})),
            [sets(0, json!({"phase": "Pending", "parameters": {"lr": 0.1}})), event("Normal Continued *")],
        ),
    ]
}
