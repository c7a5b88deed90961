//! Which trial gets which slot.

use serde_json::{Value, json};

use crate::{
    given::given,
    parts::{Patch, arrived, at, paused, pbt, pending, running, running_on, template, worker},
    table::{Row, row, sets},
};

fn starts(trial: u32, group: u32) -> Value {
    sets(trial, json!({"phase": "Running", "worker": worker(group)}))
}

pub fn assign() -> Vec<Row> {
    let one = || given().trial(pending()).group();
    let retry = |wait| given().trial(paused().with(json!({"restart": {"cause": "x", "notBefore": at(wait)}}))).group();
    let packed = || given().spec(json!({"workers": {"trialsPerGroup": 2}}));
    let variant =
        |lr: f64| json!({"metadata": {"annotations": {"cultivar.dev/variant": json!({"lr": lr}).to_string()}}});
    let shaped = given().spec(json!({"workers": {"template": template("train:${params.lr}")}})).trial(pending());
    vec![
        row(
            "a first run",
            one(),
            [sets(
                0,
                json!({
                    "phase": "Running", "worker": worker(0), "run": 1, "attempts": 1, "parameters": {"lr": 0.1},
                    "origin": "tour-0",
                    "startTime": at(0),
                }),
            )],
        ),
        row(
            "a turn is no new attempt",
            given().trial(paused()).group(),
            [sets(0, json!({"run": 2, "attempts": 1, "startTime": at(-50)}))],
        ),
        row("a retry is", retry(0), [sets(0, json!({"run": 2, "attempts": 2}))]),
        row("and waits for its back-off", retry(1), []),
        row(
            "a new Trial says what it waits for",
            given().trial(Value::Null),
            [sets(0, json!({"phase": "Pending", "message": "waiting for a worker group"}))],
        ),
        row("a slot is given once", one().trial(pending()), [starts(0, 0)]),
        row("a taken one not at all", one().trial(running()), []),
        row("two slots in a group", packed().trials(2, &pending()).group(), [starts(0, 0), starts(1, 0)]),
        row("the fullest group first", packed().trial(running_on(1)).trial(pending()).group().group(), [starts(1, 1)]),
        row("no more than parallelism", one().trial(pending()).group().spec(json!({"parallelism": 1})), [starts(0, 0)]),
        row(
            "the least trained first",
            given().spec(pbt()).trial(paused().with(json!({"scheduler": {"decisions": 1}}))).trial(pending()).group(),
            [starts(1, 0)],
        ),
        row(
            "the group that its parameters shape",
            shaped.group().pod(variant(0.2)).group().pod(variant(0.1)),
            [starts(0, 1)],
        ),
        row("not a member at its barrier", given().spec(pbt()).trial(paused().with(arrived(0, 0.5))).group(), []),
        row("not a trial that is to stop", one().trial_spec(json!({"stop": true})), []),
        row("not while suspended", one().spec(json!({"suspend": true})), []),
        row("not while the store is being read", one().resuming(), []),
        row("not on a group that isn't ready", one().report(json!({"ready": false})), []),
        row("not on one that is out of touch", one().link(json!({"lostAt": at(-1)})), []),
        row("not on an earlier template", one().outdated(), []),
        row("not on a pod that is going", one().pod(json!({"metadata": {"deletionTimestamp": at(30)}})), []),
        row("not on a helper", given().trial(pending()).helper(), []),
        row(
            "not on used pods under reuse: Never",
            one().spec(json!({"workers": {"reuse": "Never"}})).report(json!({"used": true})),
            [],
        ),
    ]
}
