//! The page under a keyboard, a pointer and a finger.

use cultivar_e2e::Browser;
use serde_json::json;

use crate::{open, page, samples};

#[test]
fn a_focused_row_takes_only_the_keys_that_it_has_a_use_for() {
    let mut browser = open("search", &samples::search());
    browser.run("addEventListener('keydown', (event) => (window.wasCancelled = event.defaultPrevented))");
    browser.click("placeOf('td', 'tour-2')");
    browser.press("c", 67, true);
    assert_eq!(browser.run("wasCancelled"), false);
    browser.press("Tab", 9, false);
    browser.press("Enter", 13, false);
    assert_eq!(browser.texts("#selected h2"), ["tour-1Succeeded"]);
    browser.press("ArrowDown", 40, false);
    browser.press(" ", 32, false);
    assert_eq!(browser.texts("#compare thead th"), ["tour-3×"]);
}

#[test]
fn a_dragged_filter_outlasts_a_change_of_metric() {
    let mut browser = open("costly", &samples::costly());
    browser.drag("placeOnAxis(3, 0.5)", "placeOnAxis(3, 1.03)");
    browser.drag("placeOnAxis(1, 0.55)", "placeOnAxis(1, 0.95)");
    assert_eq!(browser.run("column('Trial')"), json!(["tour-3"]), "a high score, with sgd");
    browser.run("chooseMetric(1)");
    assert_eq!(browser.run("column('Trial')"), json!(["tour-3"]));
    let axes = "chart('parallel').getModel().queryComponents({mainType: 'parallelAxis'}).map((it) => it.activeIntervals.length)";
    assert_eq!(browser.run(axes), json!([0, 1, 0, 1, 0]), "the score keeps its axis, beside the latency's");
    let bands = "shapes(chart('parallel')).filter((it) => it.name === 'main').map((it) => it.style.opacity)";
    assert_eq!(browser.run(bands), json!([0.25, 0.25]), "each filter's band is drawn, and the labels show through");
    browser.click("placeOf('.chip:last-child')");
    assert_eq!(browser.run(bands), json!([0.25]));
    assert_eq!(browser.run("column('Trial')"), json!(["tour-2", "tour-3"]));
}

#[test]
fn the_trial_under_the_pointer_stays_the_one_that_is_lit_after_a_click() {
    let mut browser = open("search", &samples::search());
    for (trial, end) in [("tour-1", json!([[4, 10.5]])), ("tour-2", json!([[4, 2]]))] {
        browser.click(&format!("placeOf('td', '{trial}')"));
        assert_eq!(browser.run("litEnds(chart('curves'))"), end);
        assert_eq!(browser.run("[chart('parallel'), chart('scatter')].map(highlighted)"), json!([1, 1]));
    }
}

#[test]
fn the_filter_takes_numbers_and_comparisons_and_says_why_nothing_is_left() {
    let mut browser = open("costly", &samples::costly());
    for (query, expected) in [
        ("0.878", &[1][..]),
        ("0.88", &[1]),
        ("optimizer.kind=adam", &[2, 0]),
        ("optimizer=adam", &[2, 0]),
        ("optimizer!=sgd score>0", &[2, 0]),
        ("lr>0.001", &[2, 1, 4, 5, 6, 7]),
        ("LR <= 1e-3 score > 0.88", &[3]),
        ("latency=20", &[3]),
        ("phase!=succeeded phase!=failed", &[7]),
        ("gpu-hours>=3", &[2, 3]),
    ] {
        browser.filter(query);
        let names: Vec<_> = expected.iter().map(|index| format!("tour-{index}")).collect();
        assert_eq!(browser.run("[column('Trial'), texts('#notice')]"), json!([names, []]), "{query}");
    }
    for (query, why) in [
        ("0.784", "No name, phase, message or value has “0.784”."),
        ("rate>1", "Nothing is called “rate”. There are lr, optimizer, tag, accuracy, latency"),
        ("lr>high", "“lr>high” needs a number after >."),
        ("optimizer.kind=lion", "No trial has optimizer.kind=lion. Its values are adam, sgd."),
        ("failed score>0", "No trial meets all of these at once: “failed” has 3 trials, “score>0” has 4 trials."),
    ] {
        browser.filter(query);
        let said = browser.texts("#count, #notice");
        assert!(said[0] == "0 of 8 trials" && said[1].starts_with(why), "{said:?}");
    }
}

#[test]
fn long_values_that_begin_alike_are_told_apart_on_an_axis() {
    let mut report = samples::costly();
    for (history, (momentum, size)) in report.trials.iter_mut().zip([(0.5, "base"), (0.9, "large")].iter().cycle()) {
        let Some(best) = &mut history.trial.status.as_mut().unwrap().best else { continue };
        best.parameters.insert("optimizer".into(), json!({"kind": "sgd", "momentum": momentum}));
        best.parameters.insert("tag".into(), format!("microsoft/deberta-v3-{size}").into());
    }
    let words = open("long-values", &report).run("words(chart('parallel'))");
    for label in ["sgd 0.5", "sgd 0.9", "…berta-v3-base", "…erta-v3-large"] {
        assert!(words.as_array().unwrap().contains(&label.into()), "{words}");
    }
}

#[test]
fn a_logarithmic_axis_fits_its_values() {
    let mut browser = open("costly", &samples::costly());
    browser.click("placeOf('#log')");
    assert_eq!(browser.run("chart('curves').getOption().yAxis[0].type"), "log");
    assert_eq!(browser.run("bounds(chart('curves')).slice(2).map((end) => end.toFixed(2))"), json!(["0.86", "0.90"]));
    assert_eq!(
        browser.run("words(chart('curves')).filter((word) => ['0.1', '0.87', '0.89'].includes(word))"),
        json!(["0.87", "0.89"])
    );
}

#[test]
fn on_a_phone_the_names_the_tooltip_and_the_details_stay_on_screen() {
    let mut browser = Browser::start();
    browser.become_a_phone();
    browser.open(&page("search", &samples::search()));
    assert_eq!(browser.run("[innerWidth, document.documentElement.scrollWidth]"), json!([390, 390]));

    browser.tap("placeIn(chart('curves'), [3, 4])");
    browser.wait_until("texts('#tooltip b, #selected h2')", &json!(["tour-2Succeeded", "tour-2"]));
    assert_eq!(
        browser.run("['#tooltip', '#selected h2', '#selected .score'].map((it) => isOnScreen(it))"),
        json!([true, true, true])
    );
    browser.tap("placeOf('#selected .close')");
    browser.wait_until("texts('#tooltip, #selected .close')", &json!([]));

    browser.tap("placeOf('tbody tr:nth-child(3) td:nth-last-child(2)')");
    browser.wait_until("texts('#selected h2')", &json!(["tour-1Succeeded"]));
    assert_eq!(browser.run("document.querySelector('#trials .scroll').scrollLeft > 390"), true);
    assert_eq!(browser.run("[isOnScreen('td', 'tour-1'), isOnScreen('#selected h2')]"), json!([true, true]));
}

#[test]
fn on_a_phone_a_curve_that_is_tapped_at_the_bottom_edge_stays_above_the_panel() {
    let mut browser = Browser::start();
    browser.become_a_phone();
    browser.open(&page("search", &samples::search()));
    let height =
        "chart('curves').getDom().getBoundingClientRect().y + chart('curves').convertToPixel('grid', [3, 4])[1]";
    browser.run("document.body.style.paddingTop = '900px'");
    let across = browser.run("placeIn(chart('curves'), [3, 4])[0]");
    browser.tap(&format!("scrollBy(0, {height} - 800), [{across}, {height}]"));
    browser.wait_until("texts('#tooltip b, #selected h2')", &json!(["tour-2Succeeded", "tour-2"]));
    let [edge, tip] =
        ["#selected", "#tooltip"].map(|it| format!("document.querySelector('{it}').getBoundingClientRect()"));
    let seen = format!("[{height} > 0, {height} < {edge}.top, {tip}.bottom <= {edge}.top + 1]");
    assert_eq!(browser.run(&seen), json!([true, true, true]));
}
