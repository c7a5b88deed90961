//! The finalizer behind `storage.reclaim: Delete`.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    table::{Row, event, row},
};

const FINALIZER: &str = "cultivar.dev/reclaim";

fn asked_for() -> Given {
    given().spec(json!({"storage": {"reclaim": "Delete"}})).metadata(json!({"finalizers": ["other"]}))
}

fn held() -> Given {
    asked_for().metadata(json!({"finalizers": ["other", FINALIZER]}))
}

fn released() -> Value {
    json!({"setFinalizers": ["other"]})
}

pub fn set_finalizer() -> Vec<Row> {
    vec![
        row("it joins the others", asked_for(), [json!({"setFinalizers": ["other", FINALIZER]})]),
        row("once", held(), []),
        row("not by default", given(), []),
        row("not after the deletion", asked_for().deleted(), []),
    ]
}

pub fn release_finalizer() -> Vec<Row> {
    let emptying = || held().deleted().helper();
    vec![
        row("the Experiment lives", held(), []),
        row("the folder is yet to be emptied", emptying(), []),
        row(
            "it has been",
            emptying().answer(json!("done")),
            [released(), event("Normal Reclaimed on tour: *team/tour")],
        ),
        row("a worker may still write there", emptying().answer(json!("done")).group(), []),
        row("the store fails", emptying().answer(json!({"failed": "timed out"})), []),
        row(
            "the folder is another's",
            emptying().answer(json!({"refused": "taken over"})),
            [released(), event("Warning NotReclaimed on tour: taken over")],
        ),
        row("Retain is the way out", emptying().spec(json!({"storage": {"reclaim": "Retain"}})), [released()]),
        row("no folder was opened", held().unopened().deleted(), [released()]),
        row(
            "the namespace is going",
            held().deleted().refused("NamespaceTerminating"),
            [released(), event("Warning NotReclaimed on tour: *namespace*")],
        ),
    ]
}
