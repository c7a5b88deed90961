//! PBT's rounds: clones are written, and then the members leave.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, arrived, checkpoint, cloned, failed, paused, pbt, running, running_on},
    table::{Row, event, row, sets, updates},
};

/// `tour-0` has arrived with a poor score. The trial that comes next trains with `lr` 0.5.
fn round(other: Value) -> Given {
    let other = other.with(json!({"parameters": {"lr": 0.5}}));
    given().spec(pbt()).trial(running().with(arrived(0, 0.1))).trial(other).edit(json!({"lr": 0.5}))
}

fn complete() -> Given {
    round(running_on(1).with(arrived(1, 0.9)))
}

fn asynchronous() -> Value {
    json!({"scheduler": {"pbt": {"synchronous": false}}})
}

pub fn write_clones() -> Vec<Row> {
    let halving = || json!({"scheduler": {"pbt": {"resampleProbability": 0, "factors": [0.5]}}});
    let clones = || {
        let record = json!({
            "round": 1, "run": 1, "donor": "tour-1", "source": checkpoint(1, 1, 1), "donorParameters": {"lr": 0.5},
            "previousParameters": {"lr": 0.1},
        });
        [
            updates(0, json!({"spec": {"parameters": {"lr": 0.25}, "clone": record}, "status": null})),
            event("Normal Cloned on tour and tour-0: cloned from tour-1 *lr 0.5 -> 0.25"),
        ]
    };
    let gone_on = json!({"scheduler": {"decisions": 1, "last": arrived(1, 0.9)["scheduler"]["entry"]}});
    vec![
        row("the loser takes the donor's state in one write", complete().spec(halving()), clones()),
        row(
            "the donor's values are those that earned its score",
            complete().spec(halving()).edit(json!({"lr": 0.9})),
            clones(),
        ),
        row("a round clones once", complete().after("cloning::write_clones"), []),
        row("a member is still training", round(running_on(1)), []),
        row("a member is yet to be made", complete().spec(json!({"search": {"samples": 3}})), []),
        row(
            "a donor needs a checkpoint",
            complete().trial_status(json!({"scheduler": {"entry": {"checkpoint": null}}})),
            [],
        ),
        row(
            "and one from after its last edit",
            complete().trial_status(json!({"run": 2, "edit": {"iteration": 2, "run": 1}})),
            [],
        ),
        row("a member has left, so the round was decided", round(running_on(1).with(gone_on.clone())), []),
        row(
            "an asynchronous round takes the others' last scores",
            round(running_on(1).with(gone_on)).spec(asynchronous()).spec(halving()),
            clones(),
        ),
    ]
}

pub fn release() -> Vec<Row> {
    let passes = |trial| {
        let scheduler = json!({"decisions": 1, "entry": null, "last": {"checkpoint": null}, "unsavedClone": null});
        sets(trial, json!({"run": 1, "clones": 0, "scheduler": scheduler}))
    };
    let loser = given().spec(pbt()).trial(running().with(arrived(0, 0.1))).trial_spec(cloned());
    let paused_loser = || {
        let loser = given().spec(pbt()).trial(paused().with(arrived(0, 0.1))).trial_spec(cloned());
        loser.trial(running().with(arrived(1, 0.9))).group()
    };
    let late = |score, incarnation: u32| {
        let left = running_on(1).with(json!({"scheduler": {"decisions": 1, "last": {"iteration": 2, "score": 0.5}}}));
        given()
            .spec(pbt())
            .status(json!({"incarnation": incarnation}))
            .trial(running().with(arrived(0, score)))
            .trial(left)
    };
    vec![
        row("a complete round", complete(), [passes(0), passes(1)]),
        row(
            "a clone gets a new run, with the donor's iteration",
            loser.trial(paused().with(arrived(1, 0.9))),
            [
                sets(
                    0,
                    json!({
                        "run": 2, "clones": 1, "iteration": 4, "parameters": {"lr": 0.6},
                        "scheduler": {"unsavedClone": {}},
                    }),
                ),
                passes(1),
            ],
        ),
        row("nobody leaves before a paused clone is in the store", paused_loser(), []),
        row("nor while the store fails", paused_loser().answer(json!({"failed": "timed out"})), []),
        row("and then all do", paused_loser().answer(json!("done")), [sets(0, json!({"clones": 1})), passes(1)]),
        row(
            "a loser whose clone never reached the store",
            late(0.1, 2),
            [passes(0), event("Normal CloneLost on *: it is among the worst*")],
        ),
        row(
            "one that is the worst only now that the loser has its donor's score",
            late(0.3, 2).trial_spec(cloned()),
            [passes(0)],
        ),
        row("a winner that comes to its round again", late(0.99, 2), [passes(0)]),
        row("a round that no resume has cut", late(0.1, 1), [passes(0)]),
        row("a member is still training", round(running_on(1)), []),
        row("nobody waits for a failed member", round(failed()), [passes(0)]),
        row("nor for one that is being stopped", round(running_on(1)).trial_spec(json!({"stop": true})), [passes(0)]),
        row(
            "an asynchronous member goes on, and offers its checkpoint",
            round(running_on(1)).spec(asynchronous()),
            [sets(0, json!({"scheduler": {"decisions": 1, "last": {"checkpoint": checkpoint(0, 1, 1)}}}))],
        ),
        row(
            "a decision resets the count of disruptions",
            complete().trial_status(json!({"stall": {"iteration": 9, "disruptions": 5}})),
            [passes(0), sets(1, json!({"stall": null}))],
        ),
    ]
}
