//! Trials side by side, and the view in the address.

use cultivar_e2e::Browser;
use serde_json::json;

use crate::{open, samples};

fn tick(browser: &mut Browser, trial: &str) {
    browser.click(&format!("placeOf('[aria-label=\"Compare {trial}\"]')"));
}

#[test]
fn compared_trials_stand_side_by_side_with_their_differences_marked() {
    let mut browser = open("costly", &samples::costly());
    for trial in ["tour-0", "tour-1", "tour-2"] {
        tick(&mut browser, trial);
    }
    let row = |name: &str| {
        format!(
            "[...document.querySelectorAll('#compare th[title={name}] ~ td')].map((it) => (it.querySelector('mark') ? '*' : '') + it.textContent)"
        )
    };
    assert_eq!(browser.run(&row("lr")), json!(["0.001", "*0.0010000001", "*0.01"]), "with the digits that differ");
    assert_eq!(
        browser.run(&row("optimizer")),
        json!([r#"{"kind":"adam"}"#, r#"*{"kind":"sgd"}"#, r#"{"kind":"adam"}"#])
    );
    assert_eq!(browser.run(&row("tag")), json!(["true", "true", "true"]));
    let bold =
        "new Set(marks(chart('curves')).filter((it) => it.lineStyle.width === 3).map((it) => it.lineStyle.color)).size";
    assert_eq!(browser.run(bold), 3);

    browser.click("placeOf('#differences')");
    assert_eq!(browser.run(&row("tag")), json!([]));
    browser.click("placeOf('[aria-label=\"Remove tour-0\"]')");
    assert_eq!(browser.run(&row("accuracy")), json!(["0.8784", "*0.9"]));
    assert_eq!(browser.run("document.querySelectorAll('#trials :checked').length"), 2);
}

#[test]
fn a_link_a_reload_and_back_all_keep_the_view() {
    let view = "[texts('#selected h2, #metric :checked, #count, .chip, #compare thead th, [aria-sort]'), column('Trial'), \
                ['#search', '#metric', '[name=across]'].map((it) => document.querySelector(it).value), \
                bounds(chart('curves')), document.documentElement.dataset.theme]";
    let steps: [fn(&mut Browser); 10] = [
        |browser| browser.click("placeOf('td', 'tour-3')"),
        |browser| drop(browser.run("chooseMetric(1)")),
        |browser| browser.drag("placeIn(chart('curves'), [1.2, 35])", "placeIn(chart('curves'), [1.8, 15])"),
        |browser| tick(browser, "tour-1"),
        |browser| browser.click("placeOf('#trials th', 'lr')"),
        |browser| {
            browser.filter("lr");
            browser.type_text("<0.1 #&");
            browser.filter("lr<0.1");
        },
        |browser| browser.drag("placeOnAxis(1, 0.55)", "placeOnAxis(1, 0.95)"),
        |browser| drop(browser.run("choose('[name=across]', 'cost')")),
        |browser| browser.click("placeOf('#theme')"),
        |browser| browser.click("placeOf('#log')"),
    ];
    let mut browser = open("costly", &samples::costly());
    let mut views = vec![browser.run(view)];
    for step in steps {
        step(&mut browser);
        let now = browser.run(view);
        assert!(!views.contains(&now), "a step changed nothing: {now}");
        views.push(now);
    }
    let (link, last) = (browser.run("location.href"), views.pop().unwrap());
    browser.reload();
    assert_eq!(browser.run(view), last);
    let zoomed = views.last().unwrap().clone();
    while let Some(earlier) = views.pop() {
        browser.back();
        assert_eq!(browser.run(view), earlier, "after {} steps", views.len());
    }
    browser.go(link.as_str().unwrap());
    assert_eq!(browser.run(view), last);
    assert_ne!(last[3], zoomed[3]);

    let file = link.as_str().unwrap().split('#').next().unwrap();
    browser.go(&format!("{file}#trial=gone&metric=old&range=%5B&range=7&zoom=1~x&sort=up:none&rows=-5&tab=files"));
    assert_eq!(browser.texts("#notice"), ["The address names what isn't here: gone, the metric old."]);
    assert_eq!(browser.run("column('Trial').length"), 8);
}
