//! When the store is audited, what a lead is asked, and what the Experiment makes of the answer.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, checkpoint, paused, running, succeeded},
    table::{ORDERS, Row, check, event, row, shows},
};

/// Its best and latest checkpoint is `001-0001-000001`.
pub fn saved(trial: u32) -> Value {
    let folder = checkpoint(trial, 1, 1);
    succeeded().with(json!({"checkpoint": folder, "best": {"checkpoint": folder}}))
}

pub fn store(patch: Value) -> Value {
    Value::from_iter([("store", patch)])
}

/// A full audit has begun.
pub fn auditing() -> Given {
    given().status(store(json!({"unaudited": true, "audit": {"after": ""}})))
}

/// `tour-0` has lost this.
pub fn lost(of: &Value) -> Value {
    json!({"found": {"losses": [{"trial": "tour-0", "of": of, "cause": "x is missing"}]}})
}

pub fn lost_checkpoint() -> Value {
    lost(&json!({"checkpoint": "001-0001-000001"}))
}

fn closing() -> Given {
    given().status(store(json!({"unaudited": true}))).trial(saved(0)).trial(saved(1)).group()
}

pub fn request() -> Vec<Row> {
    let notice = |reason: &str| json!({"notices": [{"trial": "tour-0", "reason": reason, "message": "x is gone"}]});
    let doubt = || json!({"claimInDoubt": true});
    let training = |given: Given| given.trial(running()).group();
    vec![
        row(
            "a run has found damage",
            training(given()).report(notice("StoreDamaged")),
            [shows(store(json!({"audit": {"after": "", "closing": null}, "damage": "tour-0: x is gone"})))],
        ),
        row("once", training(given()).report(notice("StoreDamaged")).link(json!({"recorded": 1})), []),
        row(
            "during an audit",
            training(auditing()).report(notice("StoreDamaged")),
            [shows(store(json!({"audit": {"again": true}})))],
        ),
        row("another notice", training(given()).report(notice("ProgressLost")), []),
        row("the heartbeat has", training(given()).report(doubt()), [shows(store(json!({"audit": {"after": ""}})))]),
        row("which any page looks into", training(auditing()).report(doubt()), []),
        row(
            "the folder is known to be another's",
            training(given()).status(store(json!({"displacedBy": "team/other"}))).report(doubt()),
            [],
        ),
    ]
}

pub fn turn_page() -> Vec<Row> {
    let clean = || json!({"found": {}});
    let mended = || json!({"found": {"mended": "x is missing"}});
    let midway = || auditing().trial(saved(0)).trial(running()).group();
    let many = || auditing().spec(json!({"search": {"samples": 99}})).trials(70, &succeeded()).group();
    let owner = json!({"held": {"uid": "rival", "name": "team/other", "installation": "", "created": 0}});
    let full = || store(json!({"unaudited": true, "audit": {"after": "", "closing": true}}));
    vec![
        row(
            "the last page leaves the closing audit to come",
            midway().answer(clean()),
            [shows(store(json!({"audit": null, "unaudited": true, "auditedPages": 1, "damage": null})))],
        ),
        row("another follows", many().answer(clean()), [shows(store(json!({"audit": {"after": "tour-66"}})))]),
        row("a page is turned once", many().answer(clean()).after("audit::turn_page"), []),
        row(
            "though its trials have changed meanwhile",
            midway().answer(clean()).trial(paused()),
            [shows(store(json!({"audit": null})))],
        ),
        row("a store that fails", midway().answer(json!({"failed": "timed out"})), []),
        row(
            "a lost checkpoint takes the place of lesser damage",
            midway().status(store(json!({"damage": "earlier"}))).answer(lost_checkpoint()),
            [
                shows(store(json!({"damage": "x is missing, so status names that checkpoint no more"}))),
                event("Warning StoreDamaged on tour: x is missing, so *"),
            ],
        ),
        row(
            "a claim that is lost midway has the earlier pages checked again",
            many().status(store(json!({"audit": {"after": "tour-66"}}))).answer(mended()),
            [
                shows(store(json!({"audit": {"after": ""}}))),
                event("Warning StoreDamaged on tour: x is missing, so it has been written again"),
            ],
        ),
        row(
            "the folder has changed hands",
            midway().answer(owner),
            [shows(store(json!({"displacedBy": "team/other", "audit": null, "unaudited": null})))],
        ),
        row(
            "a clean sample closes",
            closing().answer(clean()),
            [shows(store(json!({"unaudited": null, "audit": null})))],
        ),
        row(
            "one that misses a folder calls for a full audit",
            closing().answer(json!({"found": {"lacksFolders": true}})),
            [shows(full())],
        ),
        row("so does a loss", closing().answer(lost_checkpoint()), [shows(full()), event("Warning StoreDamaged *")]),
        row(
            "and earlier damage",
            closing().status(store(json!({"damage": "earlier"}))).answer(clean()),
            [shows(full())],
        ),
        row(
            "which closes, whatever it finds",
            closing().status(full()).answer(lost(&json!("results"))),
            [shows(store(json!({"unaudited": null, "audit": null}))), event("Warning StoreDamaged *backup*")],
        ),
    ]
}

#[test]
fn a_lead_is_asked_about_a_bounded_number_of_trials_at_rest() {
    let asks = |audit: Value| [json!({"orders": {"chore": Value::from_iter([("audit", audit)])}})];
    let nothing = || json!({"orders": {"chore": null}});
    let thousand = given().spec(json!({"search": {"samples": 1000}})).trials(999, &succeeded()).trial(saved(999));
    let first = json!({"trial": "tour-0", "checkpoints": ["001-0001-000001"], "record": true, "results": true});
    check(
        ORDERS,
        [
            row(
                "a running trial is left to its run",
                auditing().trial(saved(0)).trial(running()).group(),
                asks(json!({"claim": {"folder": "team/tour", "incarnation": 1, "seed": 1}, "trials": [first]})),
            ),
            row(
                "the closing audit has the best few",
                thousand.status(store(json!({"unaudited": true}))).group(),
                asks(json!({
                    "trials": [{"trial": "tour-999"}, {}, {}, {}],
                    "scope": {"sample": {"prefix": "tour-", "count": 1000}},
                })),
            ),
            row("not before the end", closing().spec(json!({"search": {"samples": 3}})), [nothing()]),
            row("nor after an end under 0.1.0", given().trials(2, &succeeded()).group(), [nothing()]),
            row("version 1 is never asked", auditing().group().link(json!({"version": 1})), [nothing()]),
            row(
                "a newer lead is",
                auditing().group().link(json!({"version": 1})).group(),
                [nothing(), json!({"orders": {"chore": {"audit": {"number": 0}}}})],
            ),
        ],
    );
}
