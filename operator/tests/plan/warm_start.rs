//! `search.from`.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, best, checkpoint, failed, succeeded},
    table::{ORDERS, Row, check, event, row, sets, shows},
};

const READ: &str = "warm_start::read_source";

fn from(source: Value) -> Given {
    given().spec(Value::from_iter([("search", Value::from_iter([("from", Value::from(vec![source]))]))]))
}

fn by_name(reuse: bool) -> Given {
    from(json!({"experiment": "earlier", "reuse": reuse}))
}

/// Its trials have `lr` 0.1 to 0.7, and score the same.
fn earlier() -> Given {
    let trial = |given: Given, lr| {
        given.trial(succeeded().with(json!({"best": best(lr).with(json!({"parameters": {"lr": lr}}))})))
    };
    (1..8).map(|n| f64::from(n) / 10.0).fold(given().status(json!({"phase": "Succeeded"})), trial)
}

fn stored_results() -> Value {
    let result = json!({"trial": "old-3", "value": 0.7, "iteration": 3, "parameters": {"lr": 0.7}});
    json!({"results": {"objective": {"metric": "f1", "mode": "min"}, "results": [result], "omitted": 0}})
}

pub fn read_source() -> Vec<Row> {
    let reads = |count: usize| {
        let results: Vec<_> =
            (0..7).rev().take(count).map(|index| json!({"trial": format!("earlier-{index}")})).collect();
        [
            shows(json!({"sources": [{"results": results}]})),
            event("Normal SourceRead on tour: the Experiment earlier has 7 scores*0.7"),
        ]
    };
    vec![
        row("the five best", by_name(false).neighbour(earlier()), reads(5)),
        row("all, to reuse them", by_name(true).neighbour(earlier()), reads(7)),
        row("once", by_name(true).neighbour(earlier()).after(READ), []),
        row("not while it runs", by_name(false).neighbour(earlier().status(json!({"phase": "Running"}))), []),
        row(
            "from the store",
            from(json!({"path": "team/old"})).group().answer(stored_results()),
            [
                shows(json!({"sources": [{"path": "team/old", "results": [{"trial": "old-3"}]}]})),
                event("Normal SourceRead*"),
            ],
        ),
    ]
}

pub fn reuse_results() -> Vec<Row> {
    let made = |reuse| by_name(reuse).neighbour(earlier()).after(READ).after("population::create_trials");
    let reused = json!({"phase": "Succeeded", "run": 0, "best": {"value": 0.7, "reusedFrom": "earlier-6"}, "end": {"unsettled": true}});
    vec![row("the best is taken over", made(true), [sets(0, reused)]), row("only with reuse", made(false), [])]
}

#[test]
fn no_trial_is_made_before_the_sources_are_read_and_then_their_best_come_first() {
    let creates = |lr: f64| json!({"spec": {"parameters": {"lr": lr}}});
    let named = || by_name(false).neighbour(earlier());
    check(
        "population::create_trials",
        [row("unread", named(), []), row("read", named().after(READ), [creates(0.7), creates(0.6)])],
    );
    let asks = json!({"orders": {"chore": {"readResults": {"folder": "team/earlier", "owner": "team/earlier"}}}});
    check(ORDERS, [row("a deleted Experiment is looked for in the store", by_name(false).group(), [asks])]);
}

#[test]
fn a_reused_result_is_best_by_its_score_alone() {
    let beside = |value: f64, checkpoint: Option<String>| {
        let reused = succeeded().with(json!({"best": {"reusedFrom": "earlier-0"}}));
        let own = succeeded().with(json!({"best": {"value": value, "checkpoint": checkpoint}}));
        given().spec(json!({"search": {"samples": 3}})).trial(reused).trial(own)
    };
    let names = |trial: &str| [shows(json!({"best": {"trial": trial}}))];
    check(
        "summary::summarize",
        [
            row("a better one without a checkpoint", beside(0.6, None), names("tour-1")),
            row("a worse one with", beside(0.4, Some(checkpoint(1, 1, 1))), names("tour-0")),
        ],
    );
}

#[test]
fn a_source_that_is_of_no_use_fails_the_experiment_with_the_cause() {
    let fails = |cause: &str| {
        [shows(json!({"phase": "Failed", "message": format!("search.from names *{cause}*")})), event("Warning Failed*")]
    };
    let unscored = given().status(json!({"phase": "Failed"})).trial(failed());
    let renamed = json!({"parameters": [{"name": "rate", "float": {"min": 0, "max": 1}}]});
    let running = earlier().status(json!({"phase": "Running"}));
    check(
        "summary::summarize",
        [
            row("no such Experiment", by_name(false).without_storage(), fails("none of that name")),
            row(
                "no such folder",
                from(json!({"path": "a"})).group().answer(json!({"refused": "it is empty"})),
                fails("it is empty"),
            ),
            row("no score", by_name(false).neighbour(unscored), fails("none of its trials has a score")),
            row("other parameters", by_name(false).spec(renamed).neighbour(earlier()), fails("no parameter in common")),
            row(
                "another objective",
                from(json!({"path": "a", "reuse": true})).group().answer(stored_results()),
                fails("objective differs"),
            ),
            row(
                "one that runs is waited for",
                by_name(false).neighbour(running),
                [shows(json!({"phase": "Pending"})), event("Warning SourceRunning*")],
            ),
        ],
    );
}

#[test]
fn a_source_that_is_added_later_has_its_best_tried_next_and_each_once() {
    let creates = |lr: f64| json!({"spec": {"parameters": {"lr": lr}}});
    let late = by_name(false).spec(json!({"search": {"samples": 99}})).trials(9, &succeeded());
    let late = late.neighbour(earlier()).after(READ);
    let wider = late.clone().after("population::create_trials").spec(json!({"parallelism": 4}));
    check(
        "population::create_trials",
        [row("first", late, [creates(0.7), creates(0.6)]), row("then", wider, [creates(0.5), creates(0.4)])],
    );
}

#[test]
fn what_a_source_gave_is_not_drawn_again_once_it_is_removed() {
    let values = [5, 6, 7];
    let space = json!({"parameters": [{"name": "lr", "choice": values}], "search": {"samples": 3}});
    for algorithm in ["Random", "Sobol"] {
        let read = by_name(false).spec(space.clone()).neighbour(earlier()).after(READ);
        let removed = read.spec(json!({"search": {"algorithm": algorithm, "from": null}}));
        let rows = values.map(|left| {
            let tried = |given: Given, lr| {
                let values = json!({"parameters": {"lr": lr}});
                given.trial(succeeded().with(json!({"best": values}))).trial_spec(values)
            };
            let given = values.into_iter().filter(|lr| *lr != left).fold(removed.clone(), tried);
            row(algorithm, given, [json!({"spec": {"parameters": {"lr": left}}})])
        });
        check("population::create_trials", rows);
    }
}

#[test]
fn a_replays_score_is_not_that_of_its_parameters() {
    let replay = earlier().spec(json!({"scheduler": {"replay": {"checkpoint": checkpoint(0, 1, 1)}}}));
    let made = by_name(true).neighbour(replay).after(READ).after("population::create_trials");
    check("warm_start::reuse_results", [row("it is trained", made, [])]);
}

#[test]
fn a_search_that_ends_without_its_sources_best_says_so() {
    let ended = by_name(true).without_storage().neighbour(earlier()).after(READ).trials(2, &succeeded());
    let says = shows(json!({"phase": "Succeeded", "message": "*; search.from has the better 0.7 from earlier-6"}));
    check("summary::summarize", [row("the samples are used up", ended, [says, event("Normal Completed*")])]);
}

#[test]
fn a_refusal_is_remembered_without_the_warnings_that_followed_it() {
    let warned = json!({"warnings": [{"reason": "SourceCut", "message": "too many"}]});
    let refused = from(json!({"path": "a"})).status(warned).trial(crate::parts::running());
    let refused = refused.group().answer(json!({"refused": "it is empty"})).after("summary::summarize");
    assert!(refused.view().status().message.ends_with("entry; warning: too many"));
    assert_eq!(refused.clone().after("summary::summarize").view().status().message, refused.view().status().message);
}
