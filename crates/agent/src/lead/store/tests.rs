//! Store tasks against a real folder.

use cultivar_model::{
    CheckpointId, Keep, Metrics, Mode, Objective, Params, Resume, Revision, Run, Score, StoredTrial, fingerprint,
    results::{Change, Row, json},
    text::json_size,
};
use cultivar_protocol::{
    Settings,
    pod::StoreLocation,
    store_task::{Audit, Expected, Findings, Lost, Open, Outcome, Owner, Scope, Settlement, StoreTask},
};
use cultivar_storage::{
    Store,
    checkpoint::{self, Manifest},
    history::Recorder,
    records,
};
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::Mutex;

use super::tasks::{carry_out, refresh_heartbeat};

struct Volume {
    root: TempDir,
    store: Store,
    settings: Settings,
}

fn run(number: u32) -> Run {
    Run { incarnation: 1, number }
}

fn id(number: u32, sequence: u64) -> CheckpointId {
    CheckpointId { run: run(number), sequence }
}

fn stored(trial: &str, number: u32) -> StoredTrial {
    let record = json!({"spec": {"parameters": {"lr": 0.5}}, "status": {"phase": "Stopped"}});
    StoredTrial { trial: trial.into(), run: run(number), record, report: None, ended_by_itself: false }
}

fn opened(folder: &str, incarnation: u32) -> Outcome {
    Outcome::Opened { folder: folder.into(), incarnation, seed: 7, unfenced: false, mended: None, warnings: vec![] }
}

fn claim(uid: &str) -> Open {
    Open {
        folder: "tour".into(),
        resume: Resume::Auto,
        owner: Owner { uid: uid.into(), name: "team/tour".into(), installation: "here".into(), created: 0 },
        rivals: vec![],
        identity: Params::new(),
        spec: json!({}),
        seed: 7,
        revision: None,
        incarnation: None,
        reserved: false,
    }
}

impl Volume {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let store = Store::open(&StoreLocation::Volume { root: root.path().to_str().unwrap().into() }, None);
        let settings = Settings {
            folder: Some("tour".into()),
            objective: Some(Objective { metric: "score".into(), mode: Mode::Maximize, score: Score::Best }),
            keep: Keep { best: 9, latest: 9 },
            ..Settings::default()
        };
        Self { root, store, settings }
    }

    async fn task(&self, task: StoreTask) -> Outcome {
        carry_out(&self.store, &Mutex::new(()), &task, &self.settings, Timestamp::UNIX_EPOCH).await
    }

    async fn open(&self, uid: &str, resume: Resume) -> Outcome {
        self.open_with(uid, resume, None).await
    }

    async fn open_with(&self, uid: &str, resume: Resume, revision: Option<Box<Revision>>) -> Outcome {
        // Each is younger than the one before.
        let created =
            records::read_experiment(&self.store, "tour").await.ok().flatten().map_or(0, |it| it.owner.created + 1);
        let mut request = Open { resume, revision, ..claim(uid) };
        request.owner.created = created;
        self.task(StoreTask::Open(request)).await
    }

    /// By the first owner, of the trial `a` and with a sample's look for `a0` and `a1`.
    async fn audit(&self, checkpoints: Vec<CheckpointId>) -> Outcome {
        let trial =
            Expected { trial: "a".into(), run: 1, checkpoints, record: true, results: true, rows: 0, lineage: true };
        let (claim, scope) =
            (Open { incarnation: Some(1), ..claim("owner") }, Scope::Sample { prefix: "a".into(), count: 2 });
        self.task(StoreTask::Audit(Box::new(Audit { number: 0, claim, trials: vec![trial], scope }))).await
    }

    async fn settle(&self, number: u32, keep: Keep, pins: Vec<CheckpointId>) {
        let settlement = Settlement { run: run(number), keep, holds: pins, stored: stored("a", number) };
        assert_eq!(self.task(StoreTask::Settle(vec![settlement])).await, Outcome::Done);
    }

    async fn record(&self, trial: &str, number: u32) {
        let folder = format!("tour/{trial}");
        records::write_trial(&self.store, &folder, &stored(trial, number), "Running", &Params::new()).await.unwrap();
    }

    /// Leaves the checkpoint unfinished if it has no score.
    async fn save(&self, id: CheckpointId, score: Option<i32>) {
        let folder = checkpoint::folder("tour/a", id);
        self.store.put(&format!("{folder}/rank_0/weights"), "w").await.unwrap();
        if let Some(score) = score {
            let (metrics, params) = (Metrics::from([("score".into(), score.into())]), Params::new());
            let manifest = Manifest { id, iteration: 1, metrics, params, scored: true, world_size: 1, files: vec![] };
            checkpoint::commit(&self.store, &folder, &manifest).await.unwrap();
        }
    }

    async fn checkpoints(&self) -> Vec<CheckpointId> {
        let names = self.store.list_folders("tour/a/checkpoints", None, 100).await.unwrap();
        names.iter().map(|name| name.parse().unwrap()).collect()
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.root.path().join(path)).unwrap()).unwrap()
    }
}

#[tokio::test]
async fn never_resuming_takes_the_first_free_folder_and_finds_it_again() {
    let mut volume = Volume::new();
    volume.settings.folder = None;
    assert_eq!(volume.open("first", Resume::Never).await, opened("tour", 1));
    for (uid, folder) in [("second", "tour-2"), ("third", "tour-3"), ("second", "tour-2")] {
        assert_eq!(volume.open(uid, Resume::Never).await, opened(folder, 1));
    }
    assert_eq!(volume.open("heir", Resume::Auto).await, opened("tour", 2));
}

#[tokio::test]
async fn a_folder_with_a_strangers_files_is_free_but_one_with_trials_or_a_damaged_record_is_not() {
    let volume = Volume::new();
    volume.store.put("tour/pretrained/weights", "w").await.unwrap();
    assert_eq!(volume.open("first", Resume::Auto).await, opened("tour", 1));

    volume.store.put("tour/experiment.json", "{").await.unwrap();
    assert!(matches!(volume.open("second", Resume::Auto).await, Outcome::Failed(text) if text.contains("damaged")));

    volume.store.delete(&["tour/experiment.json".into()]).await.unwrap();
    volume.record("a", 1).await;
    assert!(matches!(volume.open("second", Resume::Auto).await, Outcome::Refused(_)));
    assert_eq!(volume.store.get("tour/experiment.json").await.unwrap(), None);
}

#[tokio::test]
async fn trials_are_read_page_by_page_and_other_folders_are_passed_over() {
    let volume = Volume::new();
    let names: Vec<_> = (100..170).map(|index| format!("tour-{index}")).collect();
    for name in &names {
        volume.record(name, 1).await;
    }
    volume.store.put("tour/notes/todo.txt", "").await.unwrap();
    let (mut read, mut pages) = (Vec::new(), vec![None]);
    while let Some(after) = pages.pop() {
        let Outcome::Trials { trials, next } = volume.task(StoreTask::ReadTrials { after }).await else { panic!() };
        read.extend(trials.into_iter().map(|stored| stored.trial));
        pages.extend(next.map(Some));
    }
    assert_eq!(read, names);
}

#[tokio::test]
async fn settling_records_the_trial_and_keeps_only_what_the_policy_and_the_holds_say() {
    let volume = Volume::new();
    for (sequence, score) in [(1, Some(9)), (2, Some(1)), (3, Some(2)), (4, None)] {
        volume.save(id(1, sequence), score).await;
    }
    volume.settle(1, Keep { best: 1, latest: 0 }, vec![id(1, 2)]).await;
    assert_eq!(volume.checkpoints().await, [id(1, 1), id(1, 2)]);
    let file = volume.json("tour/a/trial.json");
    assert_eq!((&file["phase"], &file["parameters"]), (&json!("Stopped"), &json!({"lr": 0.5})));

    volume.settle(1, Keep { best: 0, latest: 0 }, vec![id(1, 2)]).await;
    assert_eq!(volume.checkpoints().await, [id(1, 2)]);
}

#[tokio::test]
async fn settling_touches_nothing_of_a_later_run() {
    let volume = Volume::new();
    volume.save(id(1, 1), Some(1)).await;
    volume.save(id(2, 1), None).await;
    volume.settle(1, Keep { best: 1, latest: 0 }, vec![]).await;
    assert_eq!(volume.checkpoints().await, [id(1, 1), id(2, 1)]);

    volume.record("a", 2).await;
    volume.settle(1, Keep { best: 0, latest: 0 }, vec![]).await;
    assert_eq!(volume.checkpoints().await, [id(1, 1), id(2, 1)]);
    assert_eq!(volume.json("tour/a/trial.json")["phase"], "Running");
}

#[tokio::test]
async fn only_the_owner_reclaims_a_folder_and_the_initial_checkpoint_stays() {
    let mut volume = Volume::new();
    volume.settings.initial_checkpoint = Some(checkpoint::folder("tour/a", id(1, 1)));
    volume.open("owner", Resume::Auto).await;
    volume.record("a", 1).await;
    volume.save(id(1, 1), Some(1)).await;
    volume.save(id(1, 2), Some(2)).await;
    let before = volume.store.list_files("tour").await.unwrap();
    assert_eq!(volume.task(StoreTask::Reclaim { owner: "other".into() }).await, Outcome::Done);
    assert_eq!(volume.store.list_files("tour").await.unwrap(), before);

    assert_eq!(volume.task(StoreTask::Reclaim { owner: "owner".into() }).await, Outcome::Done);
    let kept = ["manifest.json", "rank_0/weights"].map(|file| format!("a/checkpoints/{}/{file}", id(1, 1)));
    assert_eq!(volume.store.list_files("tour").await.unwrap(), kept);
}

#[tokio::test]
async fn only_the_owners_warnings_are_recorded_and_they_pass_to_a_successor_and_go_with_the_folder() {
    let volume = Volume::new();
    let warnings = vec![cultivar_model::Warning { reason: "StepUnclear".into(), message: "a: é".into() }];
    let record = async |owner: &str| {
        let task = StoreTask::RecordWarnings { owner: owner.into(), warnings: warnings.clone() };
        assert_eq!(volume.task(task).await, Outcome::Done);
        records::read_warnings(&volume.store, "tour").await.unwrap()
    };
    let inherited = async |owner| match volume.open(owner, Resume::Auto).await {
        Outcome::Opened { warnings, .. } => warnings,
        other => panic!("{other:?}"),
    };
    assert_eq!(record("owner").await, []);
    assert_eq!(inherited("owner").await, []);
    assert_eq!(record("other").await, []);
    assert_eq!(record("owner").await, warnings);
    assert_eq!(inherited("second").await, warnings);

    volume.store.put("tour/warnings.json", b"{".to_vec()).await.unwrap();
    assert!(inherited("third").await[0].message.contains("tour/warnings.json is damaged"));
    volume.task(StoreTask::Reclaim { owner: "third".into() }).await;
    assert_eq!(volume.store.list_files("tour").await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_heartbeat_refreshes_its_owners_record_and_no_other() {
    let (volume, later) = (Volume::new(), Timestamp::from_second(60).unwrap());
    assert_eq!(refresh_heartbeat(&volume.store, "tour", "owner", later).await, Ok(false));
    assert_eq!(volume.store.get("tour/experiment.json").await.unwrap(), None);

    volume.open("owner", Resume::Auto).await;
    for (uid, heartbeat) in [("other", Timestamp::UNIX_EPOCH), ("owner", later)] {
        assert_eq!(refresh_heartbeat(&volume.store, "tour", uid, later).await, Ok(uid == "owner"));
        let stored = records::read_experiment(&volume.store, "tour").await.unwrap().unwrap();
        assert_eq!((stored.owner.uid.as_str(), stored.heartbeat), ("owner", heartbeat));
    }
}

#[tokio::test]
async fn of_claims_that_cross_one_gets_the_folder_and_the_others_are_told_whose_it_is() {
    let volume = Volume::new();
    let claims = (0..6).map(|index| volume.task(StoreTask::Open(claim(&format!("e{index}")))));
    let outcomes = futures::future::join_all(claims).await;
    let owner = records::read_experiment(&volume.store, "tour").await.unwrap().unwrap().owner;
    for (index, outcome) in outcomes.into_iter().enumerate() {
        let has_won = owner.uid == format!("e{index}");
        assert_eq!(outcome, if has_won { opened("tour", 1) } else { Outcome::Held(owner.clone()) });
    }
}

#[tokio::test]
async fn a_folder_that_an_older_experiment_is_to_have_is_left_untouched() {
    let volume = Volume::new();
    let request = Open { resume: Resume::Never, reserved: true, ..claim("younger") };
    assert_eq!(volume.task(StoreTask::Open(request)).await, opened("tour-2", 1));
    assert_eq!(volume.open("older", Resume::Auto).await, opened("tour", 1));
}

#[tokio::test]
async fn a_resume_rebuilds_a_lost_or_damaged_claim_from_the_trials_records() {
    for damage in [None, Some("{")] {
        let volume = Volume::new();
        let mut trial = StoredTrial { run: Run { incarnation: 2, number: 1 }, ..stored("b", 1) };
        let identity = fingerprint::identity_digest(&Params::new());
        trial.record["experiment"] = json!({"owner": claim("old").owner, "seed": 99, "identity": identity});
        records::write_trial(&volume.store, "tour/b", &trial, "Stopped", &Params::new()).await.unwrap();
        // A later incarnation shows only in a checkpoint's id.
        volume.save(CheckpointId { run: Run { incarnation: 3, number: 1 }, sequence: 1 }, Some(1)).await;
        volume.store.put("tour/a/trial.json", "{").await.unwrap();
        if let Some(damage) = damage {
            volume.store.put("tour/experiment.json", damage).await.unwrap();
        }
        let outcome = volume.open("new", Resume::Auto).await;
        assert!(matches!(outcome, Outcome::Opened { incarnation: 4, seed: 99, mended: Some(_), .. }), "{outcome:?}");
        assert_eq!(volume.json("tour/experiment.json")["owner"]["uid"], "new");
    }
}

#[tokio::test]
async fn an_audit_mends_its_own_claim_and_leaves_a_successors_alone() {
    let volume = Volume::new();
    let mended = async || match volume.audit(vec![]).await {
        Outcome::Found(findings) => findings.mended,
        other => panic!("{other:?}"),
    };
    assert_eq!(mended().await.unwrap(), "tour/experiment.json is missing");
    assert_eq!(mended().await, None);
    volume.store.put("tour/experiment.json", "{").await.unwrap();
    assert!(mended().await.unwrap().starts_with("tour/experiment.json is damaged"));

    assert_eq!(volume.open("heir", Resume::Auto).await, opened("tour", 2));
    assert!(matches!(volume.audit(vec![]).await, Outcome::Held(owner) if owner.uid == "heir"));
    assert_eq!(volume.json("tour/experiment.json")["owner"]["uid"], "heir");
}

#[tokio::test]
async fn an_audit_names_each_thing_that_is_missing_or_damaged_and_nothing_else() {
    let volume = Volume::new();
    volume.open("owner", Resume::Auto).await;
    let ids = vec![id(1, 1), id(1, 2), id(1, 3)];
    for id in &ids {
        volume.save(*id, Some(1)).await;
    }
    for trial in ["a", "a0", "a1"] {
        volume.record(trial, 1).await;
    }
    for (name, content) in [
        ("result.json", "{\"training_iteration\": 1}\n"),
        ("progress.csv", "training_iteration\n1\n"),
        ("params.json", "{}"),
    ] {
        volume.store.put(&format!("tour/a/{name}"), content).await.unwrap();
    }
    assert_eq!(volume.audit(ids.clone()).await, Outcome::Found(Findings::default()));

    let manifest = |id| format!("{}/manifest.json", checkpoint::folder("tour/a", id));
    volume.store.delete(&[manifest(ids[0]), "tour/a/result.json".into()]).await.unwrap();
    volume.store.delete_folder("tour/a1").await.unwrap();
    for key in [&manifest(ids[2]), "tour/a/trial.json", "tour/a/clones/001-0001.json"] {
        volume.store.put(key, "{").await.unwrap();
    }
    let Outcome::Found(findings) = volume.audit(ids.clone()).await else { panic!() };
    let found: Vec<_> = findings.losses.iter().map(|loss| (loss.of, loss.cause.split(':').next().unwrap())).collect();
    assert_eq!(
        found,
        [
            (Lost::Checkpoint(ids[0]), &*format!("{} is missing", manifest(ids[0]))),
            (Lost::Checkpoint(ids[2]), &*format!("{} is damaged", manifest(ids[2]))),
            (Lost::Record, "tour/a/trial.json is damaged"),
            (Lost::Results, "tour/a/result.json is missing"),
            (Lost::Lineage, "tour/a/clones/001-0001.json is damaged"),
        ]
    );
    assert!(findings.lacks_folders);
}

#[tokio::test]
async fn an_audit_writes_lost_results_again_from_the_log() {
    let volume = Volume::new();
    volume.record("a", 1).await;
    let row = Row { iteration: 1, metrics: Metrics::new(), params: Params::new(), at_ms: 0, duration_ms: 1 };
    let mut recorder = Recorder::open(&volume.store, "tour/a", run(1)).await.unwrap();
    recorder
        .append(&Change { after: 0, through: 1, lines: json::line("a", &row, 1), rolls_back: false })
        .await
        .unwrap();
    volume.store.put("tour/a/result.json", "").await.unwrap();
    assert!(matches!(volume.audit(vec![]).await, Outcome::Found(findings) if findings.losses.is_empty()));
    assert_eq!(volume.json("tour/a/result.json")["training_iteration"], 1);
}

#[tokio::test]
async fn an_old_settlement_does_not_name_a_checkpoint_again_that_a_later_one_has_deleted() {
    let volume = Volume::new();
    volume.save(id(1, 1), Some(1)).await;
    volume.settle(1, Keep { best: 0, latest: 0 }, vec![]).await;
    let settled = volume.json("tour/a/trial.json");
    let mut stored = stored("a", 1);
    stored.record["status"]["checkpoint"] = checkpoint::folder("tour/a", id(1, 1)).into();
    let old = Settlement { run: run(1), keep: Keep { best: 1, latest: 1 }, holds: vec![id(1, 1)], stored };
    assert_eq!(volume.task(StoreTask::Settle(vec![old])).await, Outcome::Done);
    assert_eq!((volume.json("tour/a/trial.json"), volume.checkpoints().await), (settled, vec![]));
}

#[tokio::test]
async fn settling_a_trial_that_was_cut_off_tells_which_output_never_came() {
    let volume = Volume::new();
    let unsent = json!({"formatVersion": 1, "new": ["came", "x", "y"], "changed": []});
    volume.store.put("tour/a/worker_1/.cultivar-unsent.json", unsent.to_string()).await.unwrap();
    volume.store.put("tour/a/worker_1/came", "").await.unwrap();
    let mut stored = stored("a", 1);
    stored.record["status"]["cutOff"] = true.into();
    let settlement = Settlement { run: run(1), keep: Keep { best: 1, latest: 1 }, holds: vec![], stored };
    let Outcome::Found(findings) = volume.task(StoreTask::Settle(vec![settlement])).await else { panic!() };
    assert!(findings.losses[0].cause.starts_with("rank 1: 2 output files, such as x, did not"), "{findings:?}");
}

#[tokio::test]
async fn if_unchanged_takes_the_first_folder_in_which_the_same_code_has_run() {
    let volume = Volume::new();
    let code = |digest: &str| Revision { template: "t".into(), image: Some("i".into()), digest: Some(digest.into()) };
    for (uid, digest, folder, incarnation) in [
        ("a", "one", "tour", 1),
        ("b", "two", "tour-2", 1),
        ("b", "two", "tour-2", 1),
        ("c", "one", "tour", 2),
        ("d", "two", "tour-2", 2),
    ] {
        let outcome = volume.open_with(uid, Resume::IfUnchanged, Some(Box::new(code(digest)))).await;
        assert_eq!(outcome, opened(folder, incarnation), "{uid}");
        let mut trial = stored("a", 1);
        trial.record["status"]["revisions"] =
            json!([{"after": 0, "run": 1, "template": "t", "image": "i", "digest": digest}]);
        records::write_trial(&volume.store, &format!("{folder}/a"), &trial, "Running", &Params::new()).await.unwrap();
    }
    // As 0.1.0 left it, with no revision.
    volume.record("a", 1).await;
    assert_eq!(volume.open_with("e", Resume::IfUnchanged, Some(Box::new(code("one")))).await, opened("tour-3", 1));
}

#[tokio::test]
async fn a_page_of_large_records_stays_small_and_none_is_passed_over() {
    let volume = Volume::new();
    let metrics: Metrics = (0..250).map(|index| (format!("m{index}"), "a".repeat(4000).into())).collect();
    let names: Vec<_> = (10..30).map(|index| format!("tour-{index}")).collect();
    for name in &names {
        let mut trial = stored(name, 1);
        trial.record["spec"]["parameters"]["essay"] = "a".repeat(300 << 10).into();
        let progress = json!({"iteration": 1, "metrics": metrics});
        let report = json!({"trial": name, "uid": "", "run": run(1), "state": "running", "cloneSaved": false, "progress": progress});
        trial.report = serde_json::from_value(report).unwrap();
        records::write_trial(&volume.store, &format!("tour/{name}"), &trial, "Running", &Params::new()).await.unwrap();
    }
    let (mut read, mut pages) = (Vec::new(), vec![None]);
    while let Some(after) = pages.pop() {
        let Outcome::Trials { trials, next } = volume.task(StoreTask::ReadTrials { after }).await else { panic!() };
        assert!(json_size(&trials) <= 2 << 20);
        assert!(trials.iter().all(|stored| json_size(&stored.report) < 20 << 10));
        read.extend(trials.into_iter().map(|stored| stored.trial));
        pages.extend(next.map(Some));
    }
    assert_eq!(read, names);
}

#[tokio::test]
async fn a_trial_whose_record_is_damaged_is_read_from_its_latest_checkpoint() {
    let volume = Volume::new();
    volume.save(id(3, 1), Some(1)).await;
    volume.save(id(4, 1), None).await;
    let without_spec = json!({"formatVersion": 1, "trial": "a", "run": run(3), "record": {"status": {}}});
    for damage in ["{\"formatVersion\": 1, \"tri".to_owned(), without_spec.to_string()] {
        volume.store.put("tour/a/trial.json", damage).await.unwrap();
        let trials = vec![StoredTrial::salvaged("a", run(4), 1, Params::new())];
        assert_eq!(volume.task(StoreTask::ReadTrials { after: None }).await, Outcome::Trials { trials, next: None });
    }
}
