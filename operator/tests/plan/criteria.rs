//! Further objectives and constraints.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{Patch, arrived, checkpoint, completed, pbt, running, running_on, stopped, succeeded},
    table::{ORDERS, check, event, row, sets, shows, updates},
};

fn quick_and_small() -> Given {
    let objective = json!({"others": [{"metric": "ms", "mode": "min"}], "constraints": ["kb <= 150"]});
    given().spec(json!({"objective": objective, "search": {"samples": 9}}))
}

fn result(trial: u32, score: f64, ms: f64) -> Value {
    succeeded().with(json!({"best": {"value": score, "others": {"ms": ms}, "checkpoint": checkpoint(trial, 1, 1)}}))
}

fn assessed(excess: f64) -> Value {
    json!({"iteration": 3, "others": {"ms": 1.0}, "feasible": excess <= 0.0, "excess": [excess]})
}

#[test]
fn the_front_is_listed_and_keeps_its_checkpoints() {
    let three = || quick_and_small().trial(result(0, 0.5, 1.0)).trial(result(1, 0.6, 9.5)).trial(result(2, 0.9, 9.0));
    let front = json!({"best": {"trial": "tour-2"}, "pareto": [{"trial": "tour-2"}, {"trial": "tour-0", "others": {"ms": 1.0}}]});
    check("summary::summarize", [row("status", three(), [shows(front)])]);
    let discards = sets(1, json!({"end": {"discarded": true}}));
    check(
        "population::discard_losers",
        [row("keepTrials", three().spec(json!({"checkpoints": {"keepTrials": 1}})), [discards])],
    );
    let listed = json!({"pareto": [result(0, 0.5, 1.0)["best"].take().with(json!({"trial": "tour-0"}))]});
    let pins =
        json!({"orders": {"holds": [{"trial": "tour-0"}], "settings": {"criteria": {"constraints": ["kb <= 150"]}}}});
    check(
        ORDERS,
        [row("one that only the Experiment names", quick_and_small().status(listed).trial(running()).group(), [pins])],
    );
}

#[test]
fn a_trial_that_has_no_score_says_which_constraint_it_breaks() {
    let run = completed().with(json!({"progress": {"best": null, "assessment": assessed(448.0), "elapsedMs": 1}}));
    let says = sets(0, json!({"best": null, "message": "*it breaks `kb <= 150`", "assessment": {"feasible": false}}));
    let of_old_agent = quick_and_small().trial(running()).group().run(completed());
    check(
        "progress::record",
        [
            row("its message", quick_and_small().trial(running()).group().run(run), [says]),
            row("an agent that knows no constraints gives no score", of_old_agent, [sets(0, json!({"best": null}))]),
        ],
    );
}

#[test]
fn schedulers_put_a_breach_below_any_score() {
    let at = |trial, score, excess| {
        running_on(trial).with(arrived(trial, score)).with(json!({"scheduler": {"assessments": [assessed(excess)]}}))
    };
    let two = |spec| {
        quick_and_small()
            .spec(spec)
            .spec(json!({"search": {"samples": 2}}))
            .trial(at(0, 0.1, 0.0))
            .trial(at(1, 0.9, 1.0))
    };
    let verdicts =
        || [sets(0, json!({"stopReason": null})), sets(1, json!({"stopReason": "it ranks 2 of 2 at iteration 3"}))];
    check(
        "pruning::judge",
        [
            row("ASHA", two(json!({"scheduler": {"asha": {"gracePeriod": 3}}})), verdicts()),
            row(
                "the median rule",
                two(json!({"scheduler": {"median": {"gracePeriod": 3, "minSamples": 1}}})),
                verdicts(),
            ),
        ],
    );
    let clone = updates(1, json!({"spec": {"clone": {"donor": "tour-0", "donorScore": 0.1, "score": 0.9}}}));
    check("cloning::write_clones", [row("PBT", two(pbt()), [clone, event("Normal Cloned*")])]);
}

#[test]
fn a_lost_clone_is_told_of_the_member_that_broke_a_constraint_whatever_its_score() {
    let assessments = |excess| json!({"scheduler": {"assessments": [assessed(excess)]}});
    let late = |score, own, others| {
        let left = running_on(1).with(json!({"scheduler": {"decisions": 1, "last": {"iteration": 3, "score": 0.5}}}));
        (quick_and_small().spec(pbt()).spec(json!({"search": {"samples": 2}})).status(json!({"incarnation": 2})))
            .trial(running().with(arrived(0, score)).with(assessments(own)))
            .trial(left.with(assessments(others)))
    };
    let passes = || sets(0, json!({"scheduler": {"decisions": 1}}));
    check(
        "cloning::release",
        [
            row("it broke one", late(0.9, 1.0, 0.0), [passes(), event("Normal CloneLost*")]),
            row("the other did", late(0.1, 0.0, 1.0), [passes()]),
        ],
    );
}

#[test]
fn a_stop_rule_that_was_meant_as_a_constraint_draws_a_warning() {
    let stopped_by = |rule: &str| {
        let best = succeeded()["best"].take();
        let trial = stopped().with(json!({"iteration": 1, "best": best, "stopReason": format!("`{rule}` holds")}));
        given()
            .spec(json!({"stop": {"when": [rule]}}))
            .status(json!({"best": best.with(json!({"trial": "tour-0"}))}))
            .trial(trial)
    };
    let warns = [shows(json!({"warnings": [{"reason": "StopRuleAsLimit"}]})), event("*use objective.constraints")];
    check(
        "warnings::record",
        [row("a size", stopped_by("kb > 150"), warns), row("a good score", stopped_by("score > 0.4"), [])],
    );
}
