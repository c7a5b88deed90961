//! The report in a real browser. Needs `chromium` on the path, which `./dev test` sees to.
//!
//! With `CULTIVAR_REPORTS` naming a folder, the pages are left there to be looked at.

mod answers;
#[cfg(target_os = "linux")]
mod dashboard;
mod handling;
mod looks;
#[cfg(target_os = "linux")]
#[path = "../local/machine.rs"]
#[expect(dead_code, reason = "the tests of local runs use the rest")]
mod machine;
mod samples;
mod sharing;

use cultivar_e2e::Browser;
use cultivar_model::Revision;
use kubectl_cultivar::report::{Curves, Report, render};
use serde_json::json;

use self::samples::MARKUP;

fn page(name: &str, report: &Report) -> String {
    let html = render(report);
    if let Ok(folder) = std::env::var("CULTIVAR_REPORTS") {
        std::fs::write(format!("{folder}/{name}.html"), &html).unwrap();
    }
    html
}

fn open(name: &str, report: &Report) -> Browser {
    let html = page(name, report);
    let mut browser = Browser::start();
    browser.open(&html);
    browser
}

#[test]
fn the_front_is_drawn_and_the_table_says_which_trials_are_feasible() {
    let objective = json!({"metric": "f1", "mode": "max", "others": [{"metric": MARKUP, "mode": "min"}], "constraints": ["kb < 9"]});
    let scored = |f1: f64, other: f64| json!({"best": {"value": f1, "iteration": 1, "parameters": {}, "others": {MARKUP: other}}});
    let statuses = [
        scored(0.9, 5.0),
        scored(0.8, 6.0),
        scored(0.7, 1.0),
        json!({"assessment": {"iteration": 1, "feasible": false}}),
    ];
    let trials =
        (0..).zip(statuses).map(|(index, status)| samples::trial(index, &json!({}), vec![json!({"f1": 1})], status));
    let mut browser = open("front", &samples::report(json!({"objective": objective}), trials.collect()));
    assert_eq!(
        browser.run("[column('Front'), column('Feasible')]"),
        json!([["yes", "–", "yes", "–"], ["yes", "yes", "yes", "no"]])
    );
    let marks = "echarts.getInstanceByDom(document.querySelector('#front .chart')).getOption().series[0].data.map((it) => it.symbol)";
    assert_eq!(browser.run(marks), json!(["diamond", "circle", "diamond"]));
}

#[test]
fn the_table_starts_with_the_best_trial_and_sorts_by_value_with_gaps_last() {
    let mut browser = open("search", &samples::search());
    assert_eq!(browser.run("column('Trial')"), json!(["tour-10", "tour-2", "tour-1", "tour-3", "tour-4"]));
    assert_eq!(browser.run("column('Phase').slice(2)"), json!(["Succeeded", "Failed", "Pending"]));
    assert_eq!(browser.texts("#selected h2, #selected .score"), ["tour-10Succeeded", "0.5"]);

    for (heading, expected) in [
        ("lr", ["1e-5", "0.0001", "0.001", "0.01", "0.1"]),
        ("lr", ["0.1", "0.01", "0.001", "0.0001", "1e-5"]),
        ("last loss", ["0.5", "2", "10.5", "NaN", "–"]),
        ("last loss", ["10.5", "2", "0.5", "NaN", "–"]),
        ("Trial", ["tour-1", "tour-2", "tour-3", "tour-4", "tour-10"]),
    ] {
        browser.click(&format!("placeOf('th', '{heading}')"));
        assert_eq!(browser.run(&format!("column('{heading}')")), json!(expected));
    }
    browser.click("placeOf('#search')");
    browser.type_text("SGD failed");
    assert_eq!(browser.run("column('Trial')"), json!(["tour-3"]));
    // NaN cuts the line in two.
    let pieces = browser.run("marks(chart('curves')).map((piece) => piece.coords.at(-1))");
    assert_eq!(pieces, json!([[2, 15], [4, 16]]));
}

#[test]
fn charts_place_each_kind_of_parameter_follow_each_other_and_show_markup_as_text() {
    let mut browser = open("search", &samples::search());
    let places = browser.run("marks(chart('scatter', 0)).map((mark) => mark.value[0].toFixed(2)).sort()");
    assert_eq!(places, json!(["0.00", "0.25", "0.50", "0.75", "1.00"]), "powers of ten lie evenly");
    for (chart, words) in [
        ("chart('scatter', 0)", json!(["lr (log)", "0.001", "none"])),
        ("chart('scatter', 2)", json!(["momentum", "inactive"])),
        ("chart('parallel')", json!(["sgd", "adam", "</script><!--…", "inactive", "loss"])),
    ] {
        assert_eq!(browser.run(&format!("{words}.filter((word) => words({chart}).includes(word))")), words);
    }

    browser.hover("placeIn(chart('curves'), [2, 6])");
    assert_eq!(browser.texts("#tooltip b, #tooltip dd"), ["tour-2", "2", "6", "0.001", MARKUP, "–"]);
    assert_eq!(browser.texts("tr.hovered td:nth-child(2)"), ["tour-2"]);
    assert_eq!(browser.run("[chart('parallel'), chart('scatter', 1)].map(highlighted)"), json!([1, 1]));
    browser.click("placeIn(chart('curves'), [2, 6])");
    assert_eq!(browser.texts("#selected h3")[0], "Rank 2 of 3");

    browser.drag("placeOnAxis(0, 0.4)", "placeOnAxis(0, 0.9)");
    assert_eq!(browser.run("column('Trial')"), json!(["tour-2", "tour-4"]));
    browser.click("placeOf('td', 'tour-4')");
    assert_eq!(browser.texts("#count, #selected h2"), ["2 of 5 trials", "tour-4Pending"]);
    browser.drag("placeOnAxis(3, 0.05)", "placeOnAxis(3, 0.5)");
    assert_eq!(browser.run("column('Trial')"), json!(["tour-2"]), "ranges on two axes add up");
    browser.click("placeOf('#reset')");
    browser.drag("placeOnAxis(1, 0.02)", "placeOnAxis(1, 0.3)");
    assert_eq!(browser.run("column('Trial')"), json!(["tour-1", "tour-3"]), "the earlier ranges are gone");

    browser.click("placeOf('td', 'tour-3')");
    browser.run("chooseMetric(1)");
    assert_eq!(browser.texts("#metric option:checked, .warning, #selected p, #curves small"), [MARKUP; 3]);
    assert_eq!(
        browser.run("[...document.querySelector('#metric').options].map((it) => it.text)"),
        json!(["loss", MARKUP, "__proto__/top"])
    );
    assert_eq!(browser.run("document.images.length"), 0);
}

#[test]
fn the_lineage_follows_the_selected_model_through_its_donors() {
    let mut browser = open("population", &samples::population());
    assert_eq!(browser.run("marks(chart('family')).length"), 5, "three founders, and two clones that took");
    let schedule = ["Iterations 1–2 in tour-0", "Iterations 3–4 in tour-1", "Iterations 5–6 in tour-2"];
    let expected: Vec<_> =
        schedule.iter().zip([0.1, 0.12, 0.15]).map(|(span, lr)| format!("{span}lr\u{a0}{lr}")).collect();
    assert_eq!(browser.texts("#schedule li"), expected);
    assert_eq!(browser.run("marks(chart('family'), 1).map((line) => line.coords.at(-1)[0])"), json!([2, 4, 6]));

    // The winner's trial began with other values than it ended with.
    browser.hover("placeIn(chart('curves'), [2, 5])");
    assert_eq!(browser.texts("#tooltip b, #tooltip dd"), ["tour-2", "2", "5", "0.3"]);
    assert_eq!(browser.run("marks(chart('curves'), 3)"), json!([[4, 3]]), "where the clone took its place");

    browser.drag("placeIn(chart('curves'), [3, 6])", "placeIn(chart('curves'), [5, 2])");
    browser.click("placeOf('td', 'tour-1')");
    let is_in_view =
        "[1, 4].map((x) => chart('curves').containPixel('grid', chart('curves').convertToPixel('grid', [x, 4])))";
    assert_eq!(browser.run(is_in_view), json!([false, true]), "a zoom outlasts a selection");
    assert_eq!(browser.texts("#schedule li")[1], "Iterations 3–6 in tour-1lr\u{a0}0.12");
}

#[test]
fn an_edit_is_no_clone_and_leaves_each_result_with_the_parameters_that_made_it() {
    let mut browser = open("edited", &samples::edited());
    let columns = browser.run("['Score', 'lr', 'last loss'].map(column)");
    assert_eq!(columns, json!([["1", "–"], ["0.01", "0.5"], ["–", "–"]]));
    assert!(browser.texts("#family, .warning").is_empty());
    assert!(!browser.texts("th, dt, h3").iter().any(|name| name == "Clones" || name == "Revision"));
    let schedule =
        ["Iterations 1–2 in tour-0lr\u{a0}0.1", "Iteration 3 in tour-0, with changed parameterslr\u{a0}0.01"];
    assert_eq!(browser.texts("#schedule li"), schedule);
    assert_eq!(browser.texts("#selected dd"), ["0.01", "4", "0.001"], "the score's, the last loss, and that one's");
    for (point, expected) in [("[2, 2]", "0.1"), ("[4, 2]", "0.01"), ("[5, 3]", "0.001"), ("[2, 8]", "0.5")] {
        browser.hover(&format!("placeIn(chart('curves'), {point})"));
        assert_eq!(browser.texts("#tooltip dd")[2..], [expected], "{point}");
    }
}

#[test]
fn a_change_of_parameters_adds_no_branch_to_the_lineage() {
    let mut report = samples::population();
    let mut change = samples::edited().trials.remove(0).clones.remove(0);
    (change.iteration, change.donor_iteration) = (1, 1);
    report.trials[0].clones.push(change);
    let mut browser = open("changed", &report);
    assert_eq!(browser.run("marks(chart('family')).length"), 5);
    let first = ["Iteration 1 in tour-0lr\u{a0}0.1", "Iteration 2 in tour-0, with changed parameterslr\u{a0}0.01"];
    assert_eq!(browser.texts("#schedule li")[..2], first);
}

#[test]
fn mixed_results_name_their_revisions() {
    let mut report = samples::edited();
    let status = report.experiment.status.as_mut().unwrap();
    status.revision = Some(Revision::of_template("new"));
    status.other_revisions = vec![Revision::of_template("old"), Revision::unrecorded()];
    let mut browser = open("mixed", &report);
    let warning = "There are results of other code: revision old, unrecorded. The present one is new.";
    assert_eq!(browser.texts(".warning, #selected code"), [warning, "old"]);
    assert_eq!(browser.run("column('Revision')"), json!(["old", "unrecorded"]));
    assert_eq!(browser.texts("#selected dd").last().unwrap(), "new");
    for (point, expected) in [("[4, 2]", "old"), ("[5, 3]", "new"), ("[2, 8]", "unrecorded")] {
        browser.hover(&format!("placeIn(chart('curves'), {point})"));
        assert_eq!(browser.texts("#tooltip dd")[2], expected);
    }
}

#[test]
fn a_thousand_trials_and_a_long_history_make_a_small_page_that_works() {
    let report = samples::large();
    assert!(render(&report).len() < 6 << 20);
    let mut browser = open("large", &report);
    let counts = "[chart('curves'), chart('parallel'), chart('scatter')].map((it) => marks(it).length)";
    assert_eq!(browser.run(counts), json!([1000, 1000, 1000]));
    assert_eq!(browser.run("[column('Trial').length, column('Trial')[0]]"), json!([1000, "tour-777"]));
    let best = browser.run("marks(chart('curves')).at(-1).coords");
    assert!(best.as_array().unwrap().contains(&json!([31_337, 9])), "the spike is kept");

    browser.hover("placeOf('td', 'tour-777')");
    assert_eq!(browser.run("[chart('curves'), chart('parallel')].map(highlighted)"), json!([1, 1]));
    browser.click("placeOf('th', 'lr')");
    assert_eq!(browser.run("column('Trial').at(-1)"), "tour-0");
    browser.drag("placeOnAxis(1, 0.02)", "placeOnAxis(1, 0.3)");
    assert_eq!(browser.run(counts), json!([500, 1000, 500]));
    assert_eq!(browser.run("[...new Set(column('optimizer'))]"), json!(["sgd"]));
}

#[test]
fn an_experiment_without_an_objective_storage_reports_or_trials_shows_what_it_has() {
    let trial = |index, reports| samples::trial(index, &json!({"size": index}), reports, json!({}));
    let mut plain = samples::report(
        json!({"storage": null}),
        [2, 1].map(|index| trial(index, vec![json!({"f1": index}); 2])).into(),
    );
    plain.trials.iter_mut().for_each(|trial| trial.curves = Curves::default());
    let mut browser = open("plain", &plain);
    assert_eq!(
        browser.texts(".empty, #scatter h2 span"),
        ["Without storage, no history is kept.", "last f1 against each parameter"]
    );
    assert_eq!(browser.run("[column('Trial'), column('last f1')]"), json!([["tour-1", "tour-2"], ["1", "2"]]));
    assert_eq!(browser.run("marks(chart('scatter')).length"), 2);

    let objective = json!({"objective": {"metric": "f1", "mode": "Maximize"}});
    browser
        .open(&page("silent", &samples::report(objective.clone(), vec![trial(1, Vec::new()), trial(2, Vec::new())])));
    assert_eq!(browser.run("column('Score')"), json!(["–", "–"]));
    let uneven = vec![trial(1, vec![json!({"f1": 0})]), trial(2, vec![json!({"f1": 1}); 2])];
    browser.open(&page("single", &samples::report(objective.clone(), uneven)));
    assert_eq!(browser.run("marks(chart('curves'), 1).map((dot) => dot.value)"), json!([[1, 0]]));
    browser.open(&page("empty", &samples::report(objective, Vec::new())));
    assert_eq!(browser.texts(".empty"), ["There are no trials yet."]);
}
