use super::{
    samples::{edited, entry, experiment, trial},
    *,
};

/// The learning rate, revision and accuracy beside the score, and then those of a later report.
fn standing(is_mixed: bool, trial: &Trial) -> Value {
    let Standing { scored, latest } = Standing::of(&experiment(is_mixed), trial);
    let row = |it: Setting| json!([it.parameters["lr"], it.revision, it.metrics.get("accuracy")]);
    [scored].into_iter().chain(latest).map(row).collect()
}

#[test]
fn the_spec_counts_only_where_the_status_has_no_parameters() {
    assert_eq!(standing(false, &trial(json!({}))), json!([[0.1, null, 0.7]]));
    assert_eq!(standing(false, &trial(json!({"parameters": null}))), json!([[0.1, null, null], [0.99, null, 0.7]]));
}

#[test]
fn after_an_edit_the_score_and_the_latest_report_each_keep_their_own_parameters() {
    assert_eq!(standing(false, &edited(4, 6)), json!([[0.1, null, null], [0.01, null, 0.7]]));
    let mut improved = edited(4, 6);
    improved.status.as_mut().unwrap().best.as_mut().unwrap().parameters = parameters(&improved).clone();
    assert_eq!(standing(false, &improved), json!([[0.01, null, 0.7]]));
}

#[test]
fn a_report_from_before_an_edit_is_never_put_down_to_the_new_values() {
    assert_eq!(standing(false, &edited(3, 3)), json!([[0.1, null, 0.7]]));
    assert_eq!(standing(false, &edited(4, 4)), json!([[0.1, null, null], [0.01, null, null]]));
    for (checkpoint, is_known) in [(Some("001-0001-000002"), false), (Some("001-0002-000001"), true), (None, true)] {
        let mut gone_back = edited(4, 2);
        gone_back.status.as_mut().unwrap().checkpoint = checkpoint.map(|id| format!("tour/tour-0/checkpoints/{id}"));
        assert_eq!(reported_with(&gone_back), is_known.then(|| parameters(&gone_back)), "{checkpoint:?}");
    }
}

#[test]
fn mixed_results_each_name_their_own_code() {
    assert_eq!(standing(true, &trial(json!({}))), json!([[0.1, "old", null], [0.1, "new", 0.7]]));
    assert_eq!(standing(true, &trial(json!({"iteration": 4}))), json!([[0.1, "old", 0.7]]));
    assert_eq!(standing(true, &trial(json!({"best": null, "revisions": []}))), json!([[0.1, "unrecorded", 0.7]]));
    assert_eq!(
        standing(true, &trial(json!({"best": null, "iteration": 0, "metrics": {}}))),
        json!([[0.1, null, null]])
    );
}

#[test]
fn the_best_result_names_its_revision_only_among_mixed_ones() {
    let best = experiment(false).status.unwrap().best.unwrap();
    let mut expected = json!({"trial": "tour-0", "value": 0.9, "iteration": 3, "parameters": {"lr": 0.1}});
    assert_eq!(best_document(&experiment(false), &best), expected);
    expected["revision"] = "old".into();
    assert_eq!(best_document(&experiment(true), &best), expected);
}

#[test]
fn of_the_runs_from_one_checkpoint_only_the_last_counts_and_only_if_it_changed_something() {
    let entries = [
        entry(7, "b", 8, [0.5, 0.6]),
        entry(1, "a", 2, [0.1, 0.2]),
        entry(2, "a", 2, [0.1, 0.2]),
        entry(3, "a", 4, [0.2, 0.3]),
        entry(4, "a", 4, [0.2, 0.2]),
        entry(5, "a", 6, [0.2, 0.3]),
        entry(6, "a", 6, [0.2, 0.4]),
    ];
    let Records { clones, changes } = Records::of("a", &entries);
    assert_eq!((clones, changes), (vec![&entries[0]], vec![&entries[2], &entries[6]]));
}
