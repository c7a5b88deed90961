use cultivar_protocol::{
    Params,
    chore::{Owner, StoredTrial},
};
use cultivar_storage::{
    Error,
    history::History,
    records::{self, StoredExperiment},
};
use serde_json::{Value, json};

use crate::rig::{Rig, TRIAL, assert_error, faulty::Faulty, id, run};

on_both_stores!(
    records_come_back_as_written,
    a_bad_record_is_never_taken_for_a_missing_one,
    trials_are_read_in_pages,
    reclaiming_leaves_nothing_of_ours,
    reclaiming_spares_what_is_not_ours,
    an_interrupted_reclaim_can_be_repeated,
);

const FOLDER: &str = "team/tour";

fn experiment() -> StoredExperiment {
    StoredExperiment {
        owner: Owner { uid: "u".into(), name: "team/tour".into(), installation: "i".into(), created: 1 },
        heartbeat: "2026-01-02T03:04:05.678Z".parse().unwrap(),
        incarnation: 2,
        seed: u64::MAX,
        identity: Params::from([("search".into(), json!({"min": 1.0}))]),
        spec: json!({"parallelism": 4}),
    }
}

fn trial(name: &str) -> StoredTrial {
    let record = json!({"score": 0.1 + 0.2});
    StoredTrial { trial: name.into(), run: run(3), record, report: None, ended_by_itself: false }
}

async fn write_trial(rig: &Rig, folder: &str, name: &str) {
    let parameters = Params::from([("lr".into(), json!(0.5))]);
    records::write_trial(&rig.store, &format!("{folder}/{name}"), &trial(name), "Running", &parameters).await.unwrap();
}

/// Writes an Experiment with one of everything, and gives its checkpoint's folder.
async fn populate(rig: &Rig) -> String {
    records::write_experiment(&rig.store, FOLDER, &experiment()).await.unwrap();
    write_trial(rig, FOLDER, "tour-0").await;
    History::new("tour-0").write_all(&rig.store, TRIAL, &Params::new()).await.unwrap();
    rig.put(TRIAL, &[("worker_0/experiment.json", r#"{"the": "program's own"}"#)]).await;
    rig.save(id(1, 1), &[&[("model", "w")]]).await
}

async fn records_come_back_as_written(rig: Rig) {
    assert_eq!(records::read_experiment(&rig.store, FOLDER).await, Ok(None));
    assert_eq!(records::read_trial(&rig.store, TRIAL).await, Ok(None));
    populate(&rig).await;
    assert_eq!(records::read_experiment(&rig.store, FOLDER).await, Ok(Some(experiment())));
    assert_eq!(records::read_trial(&rig.store, TRIAL).await, Ok(Some(trial("tour-0"))));
    let file: Value = serde_json::from_str(&rig.stored(TRIAL).await["trial.json"]).unwrap();
    assert_eq!(json!([file["formatVersion"], file["phase"], file["parameters"]]), json!([1, "Running", {"lr": 0.5}]));
}

async fn a_bad_record_is_never_taken_for_a_missing_one(rig: Rig) {
    let damaged: fn(String) -> Error = Error::Damaged;
    for (text, kind) in [("", damaged), ("{}", damaged), (r#"{"formatVersion": 2}"#, Error::Refused)] {
        rig.put(FOLDER, &[("experiment.json", text), ("tour-0/trial.json", text)]).await;
        assert_error(records::read_experiment(&rig.store, FOLDER).await, kind, "team/tour/experiment.json");
        assert_error(records::read_trial(&rig.store, TRIAL).await, kind, "tour-0/trial.json");
    }
    assert_error(records::read_trials(&rig.store, FOLDER, None, 9).await, Error::Refused, "format version 2");
    assert_error(records::delete_experiment(&rig.store, FOLDER, None).await, Error::Refused, "format version 2");
    assert_eq!(rig.stored(FOLDER).await.len(), 2);
}

async fn trials_are_read_in_pages(rig: Rig) {
    for name in ["tour-0", "tour-1", "tour-10", "tour-3"] {
        write_trial(&rig, FOLDER, name).await;
    }
    rig.put(FOLDER, &[("notes/trial.json", "{}"), ("plots/a", ""), ("tour-2/trial.json", "{")]).await;
    let (mut trials, mut unreadable, mut after) = (Vec::new(), Vec::new(), None);
    for is_last in [false, false, false, true] {
        let page = records::read_trials(&rig.store, FOLDER, after.as_deref(), 2).await.unwrap();
        assert_eq!(page.next.is_none(), is_last);
        trials.extend(page.trials);
        unreadable.extend(page.unreadable.into_iter().map(|(name, _)| name));
        after = page.next;
    }
    assert_eq!(trials, ["tour-0", "tour-1", "tour-10", "tour-3"].map(trial));
    assert_eq!(unreadable, ["tour-2"]);
}

async fn reclaiming_leaves_nothing_of_ours(rig: Rig) {
    let checkpoint = populate(&rig).await;
    rig.put(FOLDER, &[("tour-1/trial.json", "{ damaged"), ("tour-1/worker_12/plot", "")]).await;
    for digit in ["1", "f"] {
        rig.put(FOLDER, &[(&records::code_archive(&digit.repeat(64)), "")]).await;
    }
    if let Some(bucket) = &rig.bucket {
        bucket.begin_upload(&format!("{checkpoint}/rank_1/model")).await;
    } else {
        rig.folder(&format!("volume/{checkpoint}/rank_1"), &[]);
        rig.folder("volume/team/tour", &[(".cultivar-unfinished-1", ""), ("tour-0/.cultivar-unfinished-2", "")]);
    }
    for _ in 0..2 {
        records::delete_experiment(&rig.store, FOLDER, None).await.unwrap();
        rig.assert_empty().await;
    }
}

async fn reclaiming_spares_what_is_not_ours(rig: Rig) {
    let initial = rig.save(id(1, 2), &[&[("model", "initial")]]).await;
    for nested in ["team/tour-2", "team/tour/inner", "team/tour/deep/er", "team/tour/tour-0/worker_0/odd"] {
        records::write_experiment(&rig.store, nested, &experiment()).await.unwrap();
        write_trial(&rig, nested, "inner-0").await;
    }
    rig.put(FOLDER, &[("notes.txt", ""), ("other-tool/trial.json", "{}"), ("other-tool/result.json", "")]).await;
    rig.put(TRIAL, &[("my-plot.png", ""), ("checkpoints/my-copy/manifest.json", ""), ("worker_notes/a", "")]).await;
    rig.put(TRIAL, &[("clones/my-notes.json", "")]).await;
    let inner_code = format!("inner/{}", records::code_archive(&"a".repeat(64)));
    rig.put(FOLDER, &[("code-backup.tar.gz", ""), (&inner_code, "")]).await;
    let others = rig.stored("team").await;

    populate(&rig).await;
    records::delete_experiment(&rig.store, FOLDER, Some(&format!("{initial}/./"))).await.unwrap();
    assert_eq!(rig.stored("team").await, others);
}

async fn an_interrupted_reclaim_can_be_repeated(rig: Rig) {
    for steps in 1.. {
        populate(&rig).await;
        if records::delete_experiment(&Faulty::dying_after(steps, &rig.store), FOLDER, None).await.is_ok() {
            assert!(steps > 9, "every file is a step");
            break;
        }
        assert_eq!(rig.committed().await, [], "the manifest goes first");
        assert_eq!(records::read_experiment(&rig.store, FOLDER).await, Ok(Some(experiment())), "the owner goes last");
        records::delete_experiment(&rig.store, FOLDER, None).await.unwrap();
        rig.assert_empty().await;
    }
}
