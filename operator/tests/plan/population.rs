//! Which Trials exist, and which keep their checkpoints.

use serde_json::{Value, json};

use crate::{
    given::{given, owner},
    parts::{Patch, at, checkpoint, failed, pbt, running, succeeded, waiting},
    table::{Row, row, sets, updates},
};

pub fn adopt_strays() -> Vec<Row> {
    let stray = || given().trial(Value::Null).trial_metadata(json!({"ownerReferences": null}));
    let adopted = |parts: Value| [updates(0, parts.with(json!({"metadata": {"ownerReferences": [{"uid": "tour"}]}})))];
    let space =
        json!({"parameters": [{"name": "lr", "float": {"min": 0.001, "max": 1}}, {"name": "depth", "choice": [4]}]});
    let deep = (0..33).fold(json!(1), |inner, _| json!([inner]));
    let deleted = json!({"ownerReferences": [owner().with(json!({"uid": "deleted"}))]});
    vec![
        row("its values stand", stray(), adopted(json!({"spec": null, "status": null}))),
        row(
            "what it leaves out is drawn",
            stray().spec(space),
            adopted(json!({"spec": {"parameters": {"lr": 0.1, "depth": 4}}})),
        ),
        row(
            "values that are too large stop it",
            stray().edit(json!({"lr": "x".repeat(8 << 10)})),
            adopted(json!({"status": {"stopReason": "*the limit is 8192"}})),
        ),
        row(
            "so do values that are too deep",
            stray().edit(json!({"lr": deep})),
            adopted(json!({"status": {"stopReason": "*nested*"}})),
        ),
        row("not before the store has been read", stray().resuming(), []),
        row("not by a deleted Experiment", stray().deleted(), []),
        row("not from a deleted namesake", stray().trial_metadata(deleted), []),
    ]
}

fn creates(index: u32) -> Value {
    let metadata = json!({
        "labels": {"cultivar.dev/experiment": "tour"}, "ownerReferences": [{"uid": "tour"}], "annotations": null,
    });
    json!({"create": format!("tour-{index}"), "metadata": metadata, "status": null})
}

pub fn create_trials() -> Vec<Row> {
    let of = |samples: u32| given().spec(json!({"search": {"samples": samples}}));
    // It has only just ended, so it is not in the archive yet.
    let after = |seconds: i64| {
        given()
            .trial(succeeded().with(json!({"startTime": at(-seconds), "end": {"time": at(0), "unsettled": true}})))
            .group()
    };
    let head_start = json!({"cultivar.dev/first-worker": "*g0-0*\"parameters\":{\"lr\":*sha256:aaaa*"});
    vec![
        row("as many as may run", of(9), [creates(0), creates(1)]),
        row("one more when one has ended", of(9).trial(succeeded()).trial(running()), [creates(2)]),
        row("no room", of(9).trials(2, &running()), []),
        row("all have been made", given().trials(2, &succeeded()), []),
        row(
            "a deleted one is made again",
            given().trial(succeeded()).trial_metadata(json!({"name": "tour-1"})),
            [creates(0)],
        ),
        row("a population exists all at once", of(3).spec(pbt()), [creates(0), creates(1), creates(2)]),
        row("not before the folder is open", given().unopened(), []),
        row("not before it has been read", given().resuming(), []),
        row("not while suspended", given().spec(json!({"suspend": true})), []),
        row("not after the goal", given().spec(json!({"objective": {"goal": 0.5}})).trial(succeeded()), []),
        row("not after five failures and nothing else", of(9).trials(5, &failed()), []),
        row(
            "a head start after a brief trial",
            after(1),
            [creates(1).with(json!({"metadata": {"annotations": head_start}}))],
        ),
        row("none after a longer one", after(2), [creates(1)]),
        row(
            "none before the kubelet has reported the image",
            after(1).container(waiting("PodInitializing")),
            [creates(1)],
        ),
    ]
}

pub fn discard_losers() -> Vec<Row> {
    let result = |trial, value: f64| {
        json!({
            "checkpoint": checkpoint(trial, 1, 1), "best": {"value": value, "checkpoint": checkpoint(trial, 1, 1)},
        })
    };
    let two = || given().trial(succeeded().with(result(0, 0.9))).trial(succeeded().with(result(1, 0.2)));
    let keep = |trials: u32| json!({"checkpoints": {"keepTrials": trials}});
    let discards = |trial, value: f64| {
        [sets(
            trial,
            json!({
                "checkpoint": null, "best": {"value": value, "checkpoint": null},
                "end": {"discarded": true, "unsettled": true},
            }),
        )]
    };
    vec![
        row("the worse loses its checkpoints and keeps its score", two().spec(keep(1)), discards(1, 0.2)),
        row(
            "the objective says which is worse",
            two().spec(keep(1)).spec(json!({"objective": {"mode": "Minimize"}})),
            discards(0, 0.9),
        ),
        row("there is room for both", two().spec(keep(2)), []),
        row("there is no limit", two(), []),
        row(
            "a running trial keeps its own",
            two().spec(keep(1)).trial_status(json!({"phase": "Running", "end": null})),
            [],
        ),
    ]
}
