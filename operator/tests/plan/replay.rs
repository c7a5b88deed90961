//! Retraining on a schedule that is read from the store.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, pending, running},
    table::{Row, event, row, updates},
};

fn replaying(status: Value) -> Given {
    let scheduler = json!({"replay": {"checkpoint": "team/first/first-3/checkpoints/001-0002-000001"}});
    given().spec(json!({"scheduler": scheduler, "search": {"samples": 1}})).trial(status).group()
}

pub fn follow() -> Vec<Row> {
    let stretch = |until: Option<u64>| json!({"schedule": {"params": {"lr": 0.3}, "until": until}});
    let training = || running().with(json!({"scheduler": {"decisions": 1, "nextChange": 3}}));
    let at_change = || replaying(training().with(json!({"scheduler": {"entry": {"iteration": 3}}})));
    let takes = |run: u32, next: Option<u64>| {
        let status = json!({"run": run, "parameters": {"lr": 0.3}, "scheduler": {"nextChange": next, "entry": null}});
        updates(0, json!({"spec": {"parameters": {"lr": 0.3}}, "status": status}))
    };
    vec![
        row("the first values", replaying(pending()).answer(stretch(Some(3))), [takes(0, Some(3))]),
        row(
            "a change takes a new run",
            at_change().answer(stretch(None)),
            [takes(2, None), event("Normal Replayed on tour and tour-0: going on from iteration 3 with lr 0.1 -> 0.3")],
        ),
        row("an answer is used once", at_change().answer(stretch(None)).after("replay::follow"), []),
        row("no answer yet", at_change(), []),
        row("a store that fails", at_change().answer(json!({"failed": "timed out"})), []),
        row("between changes", replaying(training()), []),
    ]
}
