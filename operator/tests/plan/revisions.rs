//! Results name the code that made them.

use serde_json::{Value, json};

use crate::{
    given::{Given, given},
    parts::{
        Patch, best, checkpoint, earlier_build, failed, numbered, page, paused, pending, reached, released, revision,
        running, span, stored, succeeded, template, waiting,
    },
    table::{ORDERS, check, event, row, sets, shows},
};

const SUMMARIZE: &str = "summary::summarize";

fn earlier_template() -> Value {
    revision().with(json!({"template": "0ld"}))
}

fn made_by(revision: &Value) -> Value {
    succeeded().with(json!({"revisions": [span(0, 1, revision.clone())], "best": {"revision": revision}}))
}

#[test]
fn a_run_starts_only_when_its_code_is_known() {
    let spans = |spans: Value| [sets(0, json!({"phase": "Running"}).with(Value::from_iter([("revisions", spans)])))];
    let trained_by =
        |revisions: Vec<Value>| given().trial(paused().with(Value::from_iter([("revisions", revisions)]))).group();
    let many = (0..8).map(|run| span(0, run, earlier_build())).collect();
    let mut last_eight: Vec<_> = (1..8).map(|run| json!({"run": run})).collect();
    last_eight.push(revision());
    let rebuilt = json!({"imageID": "mirror.example.com/train@sha256:cccc"});
    check(
        "placement::assign",
        [
            row(
                "the kubelet has yet to report the image",
                given().trial(pending()).group().container(waiting("PodInitializing")),
                [],
            ),
            row("or that of a follower", given().trial(pending()).pair().container(waiting("PodInitializing")), []),
            row("a first run", given().trial(pending()).group(), spans(json!([span(0, 1, revision())]))),
            row(
                "the same code again",
                trained_by(vec![span(0, 1, revision())]),
                spans(json!([span(0, 1, revision())])),
            ),
            row(
                "other code",
                trained_by(vec![span(0, 1, earlier_build())]),
                spans(json!([span(0, 1, earlier_build()), span(3, 2, revision())])),
            ),
            row("only the last eight changes are kept", trained_by(many), spans(json!(last_eight))),
            row(
                "pods with different images under one tag",
                given().trial(pending()).pair().container(rebuilt),
                spans(json!([{"digest": "sha256:aaaa+sha256:cccc"}])),
            ),
        ],
    );
}

#[test]
fn the_folder_is_opened_only_when_the_code_is_known() {
    let opening = |resume: &str| given().unopened().spec(json!({"storage": {"resume": resume}})).group();
    let task = |task: Value| [Value::from_iter([("orders", Value::from_iter([("chore", task)]))])];
    let open = |resume: &str, revision: Value| {
        task(Value::from_iter([("open", Value::from_iter([("resume", json!(resume)), ("revision", revision)]))]))
    };
    check(
        ORDERS,
        [
            row(
                "the kubelet has yet to report the image",
                opening("Auto").container(waiting("PodInitializing")),
                task(Value::Null),
            ),
            row(
                "the same under IfUnchanged",
                opening("IfUnchanged").container(waiting("PodInitializing")),
                task(Value::Null),
            ),
            row("Auto compares no code", opening("Auto"), open("Auto", Value::Null)),
            row(
                "IfUnchanged, to an agent of version 2",
                opening("IfUnchanged").link(json!({"version": 2})),
                open("IfUnchanged", revision()),
            ),
            row(
                "to one of version 1, which starts afresh",
                opening("IfUnchanged").link(json!({"version": 1})),
                open("Never", Value::Null),
            ),
            row("Auto, to one of version 1", opening("Auto").link(json!({"version": 1})), open("Auto", Value::Null)),
        ],
    );
}

/// The trial's third run, which has the present code, reports iteration 9 after starting from `from`.
fn third_run(status: Value, from: u64, best: Value) -> Given {
    let progress = Value::from_iter([("from", json!(from)), ("best", best)]);
    let report = reached(9).with(numbered(3)).with(json!({"progress": progress}));
    given().trial(running().with(json!({"run": 3, "iteration": 6})).with(status)).group().run(report)
}

#[test]
fn spans_follow_a_rollback() {
    let (old, middle, new) =
        (span(0, 1, earlier_template()), span(4, 2, earlier_build()), |after, run| span(after, run, revision()));
    let case = |name, before: &[&Value], from, after: &[&Value]| {
        row(name, third_run(json!({"revisions": before}), from, Value::Null), [sets(0, json!({"revisions": after}))])
    };
    check(
        "progress::record",
        [
            case("nothing was lost", &[&old, &new(6, 3)], 6, &[&old, &new(6, 3)]),
            case("the new code trains the lost iterations", &[&old, &new(6, 3)], 2, &[&old, &new(2, 3)]),
            case("the store was ahead of the status", &[&old, &new(6, 3)], 8, &[&old, &new(8, 3)]),
            case("a span whose rows are all dropped goes", &[&old, &middle, &new(6, 3)], 4, &[&old, &new(4, 3)]),
            case("a start from scratch leaves one", &[&old, &middle, &new(6, 3)], 0, &[&new(0, 3)]),
            case("spans of the same code join", &[&new(0, 1), &middle, &new(6, 3)], 3, &[&new(0, 1)]),
            case("a retry keeps its span's start", &[&old, &new(4, 2)], 6, &[&old, &new(4, 2)]),
            case("unless it goes back before that", &[&old, &new(4, 2)], 2, &[&old, &new(2, 2)]),
        ],
    );
}

#[test]
fn a_run_that_never_reported_is_credited_only_with_what_it_saved() {
    let (old, new) = (span(0, 1, earlier_build()), |after| span(after, 2, revision()));
    let case = |name, from_run: u32, after| {
        let report = reached(9).with(numbered(3)).with(json!({"progress": {"from": 6, "fromRun": from_run}}));
        let trial = running().with(json!({"run": 3, "iteration": 4, "revisions": [old, new(4)]}));
        row(name, given().trial(trial).group().run(report), [sets(0, json!({"revisions": [old, new(after)]}))])
    };
    check("progress::record", [case("the run before it saved", 1, 6), case("it saved", 2, 4)]);
}

#[test]
fn the_best_result_names_its_code() {
    let mixed = || json!({"revisions": [span(0, 1, earlier_build()), span(6, 3, revision())]});
    let result = |iteration: u64, id: Option<&str>| {
        json!({
            "score": 0.5, "iteration": iteration, "params": {"lr": 0.1}, "checkpoint": id,
        })
    };
    let of = |revision: Value| [sets(0, json!({"best": Value::from_iter([("revision", revision)])}))];
    let known =
        json!({"best": best(0.5).with(json!({"checkpoint": checkpoint(0, 1, 1), "revision": earlier_build()}))});
    let upgraded = || json!({"revisions": [span(6, 3, revision())]});
    check(
        "progress::record",
        [
            row("this run's checkpoint", third_run(mixed(), 6, result(7, Some("001-0003-000001"))), of(revision())),
            row("an earlier run's", third_run(mixed(), 6, result(6, Some("001-0001-000001"))), of(earlier_build())),
            row("this run's row", third_run(mixed(), 6, result(7, None)), of(revision())),
            row("an earlier run's row", third_run(mixed(), 6, result(6, None)), of(earlier_build())),
            row(
                "a checkpoint that has outlived its row",
                third_run(mixed().with(known), 2, result(3, Some("001-0001-000001"))),
                of(earlier_build()),
            ),
            row(
                "the same, if the status had not named it",
                third_run(mixed(), 2, result(3, Some("001-0001-000001"))),
                of(earlier_build()),
            ),
            row(
                "one from before the upgrade names none",
                third_run(upgraded(), 6, result(3, Some("001-0001-000001"))),
                of(Value::Null),
            ),
        ],
    );
}

#[test]
fn results_of_other_code_draw_one_warning() {
    let mixed = |other: Value| given().trial(made_by(&other)).trial(running()).group();
    let warned = |other: Value, name: &str| {
        let message =
            format!("*; warning: there are results of other code (revision {name};*the best is of revision {name}");
        let status = json!({"message": message, "revision": revision(), "best": {"revision": other}});
        [
            shows(status.with(Value::from_iter([("otherRevisions", vec![other])]))),
            event(&format!("Warning RevisionChanged on tour: *{name}*IfUnchanged*")),
        ]
    };
    let reapplied = |other: Value| {
        let given = given().spec(json!({"search": {"samples": 1}})).resuming().group();
        given
            .answer(page(&[stored(made_by(&other))]))
            .after("resume::restore_trials")
            .after("resume::turn_page")
            .audited()
    };
    let finished = |other: Value| {
        let status = json!({"phase": "Succeeded", "message": "1 of 1 trial finished*results of other code*"});
        [
            shows(status.with(Value::from_iter([("otherRevisions", vec![other])]))),
            event("Normal Completed *other code*"),
            event("Warning RevisionChanged *"),
        ]
    };
    let seen = || mixed(earlier_build()).after(SUMMARIZE);
    let half_and_half = running().with(json!({"revisions": [span(0, 1, earlier_build()), span(2, 2, revision())]}));
    let upgraded = given().trial(released(succeeded())).trial(running()).after(SUMMARIZE);
    check(
        SUMMARIZE,
        [
            row("another template", mixed(earlier_template()), warned(earlier_template(), "0ld-aaaa")),
            row("another digest", mixed(earlier_build()), warned(earlier_build(), "$template-bbbb")),
            row(
                "a finished folder, applied with another template",
                reapplied(earlier_template()),
                finished(earlier_template()),
            ),
            row("or another digest", reapplied(earlier_build()), finished(earlier_build())),
            row("the next pass has nothing to add", seen(), []),
            row(
                "progress repeats no Event",
                seen().trial_status(json!({"phase": "Paused", "worker": null})),
                [shows(json!({"otherRevisions": [earlier_build()]}))],
            ),
            row("the warning outlasts the pods", seen().outdated(), []),
            row(
                "a further revision is news again",
                seen().trial(made_by(&earlier_template())),
                [shows(json!({"otherRevisions": [{}, {}]})), event("Warning RevisionChanged *0ld*")],
            ),
            row(
                "the warning goes with the code's return",
                seen().container(json!({"imageID": "sha256:bbbb"})).trial_status(json!({"iteration": 0})),
                [shows(json!({"otherRevisions": null, "message": "*from tour-0"}))],
            ),
            row(
                "two revisions within one trial",
                given().trial(half_and_half).group(),
                [shows(json!({"otherRevisions": [earlier_build()]})), event("Warning RevisionChanged *")],
            ),
            row(
                "results of 0.1.0, once the template is seen to change",
                upgraded
                    .trial_status(json!({"iteration": 0}))
                    .spec(json!({"workers": {"template": template("train:2")}})),
                [
                    shows(json!({"otherRevisions": [{"template": "unrecorded"}]})),
                    event("Warning RevisionChanged *unrecorded*"),
                ],
            ),
        ],
    );
}

#[test]
fn results_of_the_same_code_draw_none() {
    let quiet = || [shows(json!({"otherRevisions": null, "message": "*from tour-0"}))];
    let beside =
        |status: Value| given().spec(json!({"search": {"samples": 3}})).trial(succeeded()).trial(status).group();
    let version =
        |version: &str, digest: &str| revision().with(json!({"image": format!("train:{version}"), "digest": digest}));
    let by_parameter = json!({
        "parameters": [{"name": "lr", "value": 0.1}, {"name": "version", "grid": [1, 2, 3]}],
        "search": {"samples": 1},
        "workers": {"template": template("train:${params.version}")},
    });
    let corrected = failed().with(json!({"revisions": [span(0, 1, earlier_build())]}));
    let upgraded = || given().trial(released(succeeded())).trial(released(running()));
    check(
        SUMMARIZE,
        [
            row("the same template and digest", beside(running()), quiet()),
            row(
                "the same digest from a mirror",
                beside(running()).container(json!({"imageID": "mirror/train@sha256:aaaa"})),
                quiet(),
            ),
            row("pods that have yet to start", beside(pending()).container(waiting("PodInitializing")), quiet()),
            row("more replicas", beside(running()).spec(json!({"workers": {"replicas": 2}})).outdated(), quiet()),
            row(
                "an image that a parameter chooses",
                beside(made_by(&version("2", "sha256:cccc"))).spec(by_parameter),
                quiet(),
            ),
            row("a failed trial without results", beside(corrected), quiet()),
            row("an upgrade from 0.1.0", upgraded().group(), quiet()),
            row("and the pass after it", upgraded().group().after(SUMMARIZE), []),
            row("and its first pods", upgraded().after(SUMMARIZE).group(), quiet()),
            row("and its first new results", upgraded().group().after(SUMMARIZE).trial(succeeded()), quiet()),
        ],
    );
}

#[test]
fn a_resume_of_results_that_nothing_vouches_for_says_that_it_cannot_tell() {
    let reading = given().spec(json!({"search": {"samples": 1}})).resuming().group();
    let read = reading.answer(page(&[stored(released(succeeded()))])).after("resume::restore_trials");
    let warned = json!({"otherRevisions": [{"template": "unrecorded"}]});
    check(
        "summary::summarize",
        [row(
            "settled records of 0.1.0",
            read.after("resume::turn_page").audited(),
            [
                shows(warned),
                event("Normal Completed *"),
                event("Warning RevisionChanged *there may be results of other code*"),
            ],
        )],
    );
}
