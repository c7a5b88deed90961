//! What is recorded of the copy to MLflow.

use cultivar_operator::plan;
use cultivar_protocol::{control::Down, tracking::Order};
use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::running,
    table::{Row, event, row, shows},
};

const STAGE: &str = "tracking::record";

fn tracked() -> Given {
    given().spec(json!({"tracking": {"mlflow": {"uri": "http://mlflow"}}}))
}

fn failed(unsettled: bool) -> Value {
    json!({"phase": "Failed", "iteration": 0, "attempts": 1, "failures": 1, "clones": 0, "run": 1, "end": {"time": "2026-01-01T00:00:00Z", "unsettled": unsettled}})
}

fn order(given: &Given) -> Option<Order> {
    plan::orders(&given.view())
        .into_iter()
        .find_map(|(_, down)| if let Down::Orders(it) = down { it.tracking } else { None })
}

/// The lead has done all that it was told.
fn obeyed(given: Given) -> Given {
    let Order { trials, last, .. } = order(&given).unwrap();
    given.report(json!({"tracking": {"ended": trials, "last": last}}))
}

pub fn record() -> Vec<Row> {
    let away =
        || tracked().trial(running()).group().report(json!({"tracking": {"ended": [], "problem": "it is away"}}));
    let ended = || tracked().status(json!({"phase": "Failed"})).trial(failed(false)).helper();
    vec![
        row("no tracking", given().trial(failed(false)).group(), []),
        row("an ending that the server lacks", tracked().trial(failed(false)).group(), []),
        row(
            "a server that is away",
            away(),
            [
                shows(json!({"tracking": {"problem": "it is away"}})),
                event("Warning TrackingBehind on tour: it is away*"),
            ],
        ),
        row("is told once", away().after(STAGE), []),
        row("an Experiment at rest begins to wait", ended(), [shows(json!({"tracking": {"caughtUp": null}}))]),
        row("and its start stands", ended().after(STAGE), []),
    ]
}

#[test]
fn a_helper_stays_until_the_server_has_each_ending_and_then_the_experiments() {
    let mut state =
        tracked().spec(json!({"suspend": true})).status(json!({"phase": "Suspended"})).trial(failed(false)).helper();
    for is_last in [false, true] {
        assert!(state.steps("groups::scale").is_empty());
        let Order { trials, last, .. } = order(&state).unwrap();
        assert_eq!((trials.is_empty(), last.is_some()), (is_last, is_last));
        state = obeyed(state).after(STAGE);
    }
    assert_eq!(state.steps("groups::scale").len(), 1, "the helper is deleted");

    let elsewhere = state.spec(json!({"tracking": {"mlflow": {"uri": "http://other"}}})).helper();
    assert_eq!(order(&elsewhere).unwrap().trials.len(), 1);
}

#[test]
fn no_ending_is_sent_before_it_is_settled_and_no_helper_waits_for_more_than_a_day() {
    assert_eq!(order(&tracked().trial(failed(true)).group()).unwrap().trials, []);
    let waited = json!({"phase": "Failed", "tracking": {"waitingSince": "2000-01-01T00:00:00Z"}});
    assert!(plan::is_at_rest(&tracked().status(waited).trial(failed(false)).view()));
    assert!(!plan::is_at_rest(&tracked().status(json!({"phase": "Failed"})).trial(failed(false)).view()));
}
