//! What the page makes of a search: progress, importances, fronts, failures, and how to run it again.

use serde_json::{Value, json};

use crate::{
    open, page,
    samples::{self, MARKUP},
};

#[test]
fn a_running_search_shows_its_best_so_far_its_fronts_its_failures_and_its_code() {
    let mut browser = open("costly", &samples::costly());
    assert_eq!(browser.texts("h1, #message"), ["tour Running", "7 of 9 trials finished"]);
    assert_eq!(browser.texts("#totals div")[..4], ["Best accuracy0.9", "Succeeded4", "Failed3", "Running1"]);
    assert!(browser.texts("#totals div").contains(&"GPU-hours10".to_owned()));

    // In the order of drawing, which is the worst first.
    for (chart, mark, expected) in [(0, 0, ["0.87", "0.8784", "2", "3"]), (1, 2, ["0.89", "0.89", "3", "7"])] {
        browser.hover(&format!("placeIn(chart('progress', {chart}), marks(chart('progress', {chart}))[{mark}].value)"));
        assert_eq!(browser.texts("#tooltip dd")[..4], expected);
    }
    let steps = "[0, 1].map((at) => marks(chart('progress', at), 1).map(([across]) => across))";
    assert_eq!(browser.run(steps), json!([[0.125, 0.375, 0.5, 1], [0.2, 0.7, 1, 1]]), "of 8 trials and 10 hours");

    let front = "marks(chart('versus')).map((mark) => mark.symbol === 'diamond')";
    assert_eq!(browser.run(front), json!([false, true, true, true]), "trial 1 is better and quicker than 0");
    browser.run("choose('[name=acrossAim]', 'high')");
    assert_eq!(browser.run(front), json!([false, false, false, true]));
    browser.run("choose('[name=across]', 'cost')");
    assert_eq!(browser.run(front), json!([true, true, false, true]), "trial 2 is better and cheaper than 3");

    assert_eq!(
        browser.texts("#failures button, #failures code"),
        ["3 trials", "out of memory: wanted 20 MiB", "1 trial", MARKUP]
    );
    assert_eq!(browser.texts("#failures .note")[0], "As in tour-4 · 1 of them tried again, and not given up");
    browser.click("placeOf('#failures button')");
    assert_eq!(browser.run("column('Trial')"), json!(["tour-4", "tour-5", "tour-7"]));

    let facts = browser.texts("#launch dd");
    assert_eq!(facts[..3], ["example.com/train:1", "sha256:0123456789abcdef", "python 'a b.py' --token <withheld>"]);
    assert!(facts[3].starts_with("abc") && facts[4] == u64::MAX.to_string(), "{facts:?}");
    let pinned = json!({"parameters": [
        {"name": "lr", "value": 0.01}, {"name": "optimizer", "value": {"kind": "adam"}}, {"name": "tag", "value": "true"},
    ]});
    assert_eq!(serde_yaml::from_str::<Value>(&facts[5]).unwrap(), pinned);
    assert!(!page("costly", &samples::costly()).contains("hush"));
}

#[test]
fn the_cost_of_a_result_includes_what_the_trials_beside_it_had_used() {
    let mut report = samples::costly();
    for history in &mut report.trials[..4] {
        history.trial.status.as_mut().unwrap().start_time =
            serde_json::from_value(json!("1970-01-01T00:00:00Z")).unwrap();
    }
    let mut browser = open("concurrent", &report);
    // Trial 1 ends after a minute with its 2 hours, when 0 has used 1/2, 2 has used 3/4 and 3 has used 4/3.
    let hours = "marks(chart('progress', 1), 1).map(([across]) => (10 * across).toFixed(2))";
    assert_eq!(browser.run(hours), json!(["4.58", "9.25", "10.00", "10.00"]));
}

#[test]
fn a_search_of_one_report_trials_opens_on_its_progress_and_says_what_mattered() {
    let mut browser = open("one-shot", &samples::one_shot(80));
    assert!(browser.texts("main h2")[0].starts_with("Best so far") && browser.texts("#curves").is_empty());
    assert_eq!(browser.texts("#importance li span"), ["x", "y", "z"]);
    let hints = browser.texts(".hint");
    assert!(hints.len() == 1 && hints[0].contains("x at its upper end"), "{hints:?}");

    browser.open(&page("too-few", &samples::one_shot(3)));
    assert!(browser.texts("#importance li").is_empty());
    assert!(browser.texts("#importance .note")[0].starts_with("This can't be told: it takes"));
}

#[test]
fn a_missing_checkpoint_and_a_score_below_the_peak_are_explained() {
    let one = |spec: Value, best: Value, status: Value| {
        let best = samples::overlaid(json!({"value": 0.7, "iteration": 3, "parameters": {}}), best);
        let reports = [0.5, 0.9, 0.7].map(|f1| json!({"f1": f1})).into();
        let trial = samples::trial(0, &json!({}), reports, samples::overlaid(json!({"best": best}), status));
        let objective = samples::overlaid(json!({"metric": "f1", "mode": "Maximize"}), spec);
        samples::report(json!({"objective": objective}), vec![trial])
    };
    let ended = |discarded| json!({"end": {"time": "1970-01-01T00:00:00Z", "discarded": discarded}});
    let mut browser = open("unsaved", &one(json!({}), json!({"value": 0.9, "iteration": 2}), ended(false)));
    assert_eq!(browser.texts("#selected .note"), ["The program offered none with its reports, or none was due."]);
    assert!(browser.texts("#selected h3").contains(&"No checkpoint".to_owned()));

    let saved = || json!({"checkpoint": "a/checkpoints/001-0001-000003"});
    for (report, why) in [
        (one(json!({}), saved(), ended(false)), "only a result that has a kept checkpoint behind it counts"),
        (one(json!({"score": "Last"}), saved(), ended(false)), "objective.score is Last"),
        (one(json!({"constraints": ["kb < 9"]}), json!({}), ended(false)), "only a result that meets kb < 9 counts"),
        (one(json!({}), json!({}), ended(true)), "checkpoints.keepTrials or asha.promote has let this trial's go"),
    ] {
        browser.open(&page("below-peak", &report));
        let notes = browser.texts("#selected .note").join(" ");
        assert!(notes.starts_with("The curve reaches 0.9 at iteration 2") && notes.contains(why), "{notes}");
    }
}

#[test]
fn where_the_best_score_has_no_checkpoint_the_page_names_the_experiments_best_too() {
    let mut report = samples::costly();
    let saved = report.trials[3].trial.status.as_mut().unwrap().best.as_mut().unwrap();
    saved.checkpoint = Some("a/checkpoints/001-0001-000002".into());
    let named = samples::overlaid(json!(saved), json!({"trial": "tour-3"}));
    report.experiment.status.as_mut().unwrap().best = serde_json::from_value(named).unwrap();
    let mut browser = open("unsaved-best", &report);
    assert_eq!(browser.texts("#totals div")[..2], ["Best accuracy0.9", "With a checkpoint0.89"]);
    assert_eq!(browser.texts("#selected h3")[0], "Best score");
    assert!(browser.texts("#selected .note").iter().any(|note| note.ends_with("best name tour-3.")));
    browser.click("placeOf('td', 'tour-3')");
    assert_eq!(browser.texts("#selected h3")[0], "Best trial with a checkpoint");
}

#[test]
fn under_pbt_the_orange_curve_is_the_winning_models_and_a_discarded_one_says_so() {
    let mut browser = open("population", &samples::population());
    let styled = |style: &str| {
        format!("marks(chart('curves')).filter((it) => it.lineStyle.{style}).map((it) => it.coords.slice(1))")
    };
    let orange = styled("color === chart('family').getOption().series[1].lineStyle.color");
    assert_eq!(browser.run(&orange), json!([[[1, 8], [2, 7]], [[3, 5], [4, 4]], [[5, 2], [6, 1]]]));
    assert_eq!(browser.run(&styled("type === 'dashed'")), json!([[[1, 6], [2, 5], [3, 4], [4, 3]]]));

    browser.hover("placeIn(chart('curves'), [1.2, 7.8])");
    let expected = ["tour-0", "The model of tour-2's score came from here.", "1", "8", "0.1"];
    assert_eq!(browser.texts("#tooltip b, #tooltip .note, #tooltip dd"), expected);
    browser.hover("placeIn(chart('curves'), [2, 5])");
    assert_eq!(
        browser.texts("#tooltip b, #tooltip .note"),
        ["tour-2", "A clone replaced this model after iteration 4."]
    );
}

#[test]
fn of_a_huge_search_the_charts_draw_a_sample_and_every_trial_can_be_found() {
    let mut browser = open("huge", &samples::one_shot(3000));
    // A chart is drawn once it comes into view.
    let marks = "placeOf('#scatter .chart'), chart('scatter').getOption() ? marks(chart('scatter')).length : 0";
    browser.wait_until(&format!("({marks}) > 0"), &json!(true));
    let drawn = browser.run(marks).as_u64().unwrap();
    assert!((950..1050).contains(&drawn), "{drawn}");
    assert!(browser.texts("#sampled")[0].starts_with("The charts mark the best 300 trials"));
    browser.click("placeOf('#pager button', 'Next')");
    assert_eq!(
        browser.run("[column('Rank').length, column('Rank')[0], texts('#pager span')]"),
        json!([100, "101", ["101–200 of 3,000"]])
    );
    browser.filter("rank>2998");
    assert_eq!(browser.run("[column('Rank'), texts('#sampled')]"), json!([["2999", "3000"], []]));
    browser.wait_until(marks, &json!(2));
}
