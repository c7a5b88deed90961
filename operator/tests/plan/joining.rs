//! A member that is added to a synchronous population.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, checkpoint, newcomer, paused, pbt, pending, running, succeeded, veteran},
    table::{ORDERS, Row, check, event, row, sets, updates},
};

fn beside(member: Value, added: Value) -> Given {
    let halving = json!({"scheduler": {"pbt": {"resampleProbability": 0, "factors": [0.5]}}});
    given().spec(pbt()).spec(halving).trial(member).edit(json!({"lr": 0.5})).trial(added)
}

fn at_round() -> Value {
    veteran().with(json!({"scheduler": {"entry": {"iteration": 15, "score": 0.9, "checkpoint": checkpoint(0, 1, 1)}}}))
}

fn passed(rounds: u64) -> Value {
    json!({"scheduler": {"decisions": rounds}})
}

pub fn enrol() -> Vec<Row> {
    let joins = |passed: u64| {
        let scheduler = json!({"decisions": passed, "joining": true, "entry": null});
        let message = format!("waiting for round {}*", passed + 1);
        [sets(1, json!({"scheduler": scheduler, "message": message, "parameters": {"lr": 0.1}}))]
    };
    let written = || beside(at_round(), newcomer()).after("cloning::write_clones");
    let asynchronous = json!({"scheduler": {"pbt": {"synchronous": false}}});
    vec![
        row("a new Trial joins the present round", beside(veteran(), Value::Null), joins(4)),
        row("so does one that has waited for a group", beside(veteran(), pending()), joins(4)),
        row("once", beside(veteran(), Value::Null).after("joining::enrol"), []),
        row(
            "the round of those who are furthest",
            beside(veteran(), pending()).trial(paused().with(passed(1))),
            joins(4),
        ),
        row("before the first round it is like any other", beside(running(), pending()), []),
        row("one that has trained keeps its work", beside(veteran(), paused()), []),
        row("nobody waits in asynchronous rounds", beside(veteran(), pending()).spec(asynchronous), []),
        row("not before the store has been read", beside(veteran(), pending()).resuming(), []),
        row("a finished population has no round", beside(succeeded().with(passed(4)), pending()), []),
        row("a resume finds that its round has passed", beside(veteran().with(passed(5)), newcomer()), joins(5)),
        row("not if its clone is written", written().trial(veteran().with(passed(5))), []),
        row(
            "the others end before another round",
            beside(succeeded().with(passed(4)), newcomer()),
            [
                sets(1, json!({"scheduler": {"decisions": 0, "joining": null, "entry": null}})),
                event("Normal NotCloned on tour and tour-1: *trains from the start*"),
            ],
        ),
    ]
}

#[test]
fn a_newcomer_waits_at_iteration_zero() {
    let assignments = json!([{"barrier": {"number": 5, "due": {"iteration": 0}}}]);
    let waits = [json!({"to": "g0-0"}), json!({"orders": {"assignments": assignments}})];
    let yields = ["Continue", "Leave"].map(|it| json!({"orders": {"assignments": [{"directive": it}]}}));
    check(
        ORDERS,
        [
            row("for the present round", beside(veteran(), newcomer()).group().group(), waits),
            row(
                "and is the first to give up its group",
                beside(at_round(), newcomer()).trial(paused()).group().group(),
                yields,
            ),
        ],
    );
}

#[test]
fn its_round_makes_a_newcomer_a_clone() {
    let round = || beside(at_round(), newcomer());
    let clones = |lr: f64| {
        let record = json!({
            "round": 5, "iteration": 0, "score": null, "previousParameters": {"lr": 0.1},
            "donor": "tour-0", "source": checkpoint(0, 1, 1), "donorIteration": 15, "donorScore": 0.9,
        });
        updates(1, json!({"spec": {"parameters": {"lr": lr}, "clone": record}, "status": null}))
    };
    let by_hand = || round().spec(json!({"search": {"samples": 1}}));
    let fixed = json!({"parameters": [{"name": "lr", "float": {"min": 0.001, "max": 1}, "mutable": false}]});
    let no_donor = || beside(at_round().with(json!({"scheduler": {"entry": {"checkpoint": null}}})), newcomer());
    let early = |score: f64| json!({"scheduler": {"decisions": 0, "entry": {"iteration": 3, "score": score, "checkpoint": checkpoint(2, 1, 1)}}});
    let extension = beside(succeeded().with(passed(4)), running().with(early(0.1))).trial(running().with(early(0.9)));
    check(
        "cloning::write_clones",
        [
            row(
                "with the donor's values, mutated",
                round(),
                [
                    clones(0.25),
                    event(
                        "Normal Cloned on tour and tour-1: joined round 5 as a clone of tour-0 at iteration 15 (0.9), with lr 0.5 -> 0.25",
                    ),
                ],
            ),
            row("once", round().after("cloning::write_clones"), []),
            row("or with those that a person gave it", by_hand(), [clones(0.1), event("*with lr 0.5 -> 0.1")]),
            row(
                "where they may differ",
                by_hand().spec(fixed),
                [clones(0.5), event("*its own values changed: lr 0.1 -> 0.5")],
            ),
            row("not while a member trains", beside(veteran(), newcomer()), []),
            row(
                "not before it has looked in its folder",
                round().trial_status(json!({"scheduler": {"entry": null}})),
                [],
            ),
            row("not without a donor", no_donor(), []),
            row(
                "the members that extend a finished population have rounds of their own",
                extension,
                [updates(1, json!({"spec": {"clone": {"round": 1, "donor": "tour-2"}}})), event("Normal Cloned*")],
            ),
        ],
    );
    let passes = || sets(0, json!({"scheduler": {"decisions": 5}}));
    let joined = |run: u32, iteration: u64| {
        let scheduler = json!({"decisions": 5, "joining": null, "last": {"iteration": iteration}});
        sets(1, json!({"run": run, "clones": run - 1, "iteration": iteration, "scheduler": scheduler}))
    };
    check(
        "cloning::release",
        [
            row("it goes on in step", round().after("cloning::write_clones"), [passes(), joined(2, 15)]),
            row(
                "or from the start, and says so",
                no_donor(),
                [passes(), joined(1, 0), event("Normal NotCloned on tour and tour-1: *")],
            ),
        ],
    );
}
