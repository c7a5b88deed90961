//! A run's writes against a real folder, which other runs and other people also change.

use std::{collections::BTreeSet, fs};

use cultivar_lead::{
    job::{Answer, Snapshot, TrialFolder, Write},
    recap::Query,
};
use cultivar_model::{
    CheckpointId, Keep, Metrics, Params, Run, RunSpec, StoredFile, StoredTrial,
    results::{Change, Row, json},
};
use cultivar_protocol::{Settings, pod::StoreLocation, store_task::Settlement};
use cultivar_storage::{Store, checkpoint, records};
use serde_json::json;
use tempfile::TempDir;

use super::{place::Place, settle::settle};

struct Volume(TempDir, Store);

struct Runner {
    store: Store,
    place: Place,
    run: Run,
}

impl Volume {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let store = Store::open(&StoreLocation::Volume { root: root.path().to_str().unwrap().into() }, None);
        Self(root, store)
    }

    async fn surveyed(&self, number: u32) -> Runner {
        let run = Run { incarnation: 1, number };
        let spec = RunSpec { parameters: Params::new(), seed: 0, world_size: 1, revision: None };
        let trial = TrialFolder { experiment: "tour".into(), trial: "a".into(), run, spec, origin: None };
        let runner = Runner { store: self.1.clone(), place: Place::new(self.1.clone(), trial), run };
        let survey = Write::Survey { donor: None, likely: BTreeSet::new() };
        assert!(matches!(runner.write(survey).await[..], [Answer::Surveyed(_)]));
        runner
    }

    async fn trained(&self, iterations: u64) -> Runner {
        let runner = self.surveyed(1).await;
        assert_written(&runner.record().await);
        for iteration in 1..=iterations {
            runner.upload(iteration).await;
            assert_written(&runner.commit(iteration, true).await);
        }
        runner
    }

    fn lines(&self, name: &str) -> usize {
        fs::read_to_string(self.0.path().join("tour/a").join(name)).unwrap().lines().count()
    }

    async fn recorded(&self) -> StoredTrial {
        records::read_trial(&self.1, "tour/a").await.unwrap().unwrap()
    }
}

impl Runner {
    async fn write(&self, write: Write) -> Vec<Answer> {
        self.place.try_write(&write).await.unwrap()
    }

    fn id(&self, sequence: u64) -> CheckpointId {
        CheckpointId { run: self.run, sequence }
    }

    fn stored(&self) -> StoredTrial {
        let record = json!({"spec": {"parameters": {}}, "status": {"phase": "Running"}});
        StoredTrial { trial: "a".into(), run: self.run, record, report: None, ended_by_itself: false }
    }

    async fn record(&self) -> Vec<Answer> {
        self.write(Write::Record(self.stored())).await
    }

    async fn upload(&self, iteration: u64) {
        self.store.put(&format!("{}/rank_0/w", checkpoint::folder("tour/a", self.id(iteration))), "").await.unwrap();
    }

    async fn commit(&self, iteration: u64, with_row: bool) -> Vec<Answer> {
        self.commit_as(iteration, with_row.then(|| change(iteration)), !with_row).await
    }

    async fn commit_as(&self, iteration: u64, history: Option<Change>, follows_look: bool) -> Vec<Answer> {
        let Row { metrics, params, .. } = row(iteration);
        let files = vec![StoredFile { rank: 0, path: "w".into(), size: 0, checksum: String::new(), executable: false }];
        self.write(Write::Commit {
            history,
            id: self.id(iteration),
            state: Snapshot { iteration, metrics, params },
            files,
            follows_look,
        })
        .await
    }

    async fn seal(&self, naming: u64) -> Vec<Answer> {
        let report = json!({
            "trial": "a", "uid": "", "run": self.run, "cloneSaved": false,
            "state": {"ended": {"ending": "completed", "surplus": false}},
            "progress": {"iteration": naming, "metrics": {}, "latest": self.id(naming)},
        });
        let stored = StoredTrial { report: serde_json::from_value(report).unwrap(), ..self.stored() };
        self.write(Write::Seal { history: None, stored }).await
    }
}

fn row(iteration: u64) -> Row {
    let metrics = Metrics::from([("score".into(), 1.into())]);
    Row { iteration, metrics, params: Params::new(), at_ms: 0, duration_ms: 1 }
}

fn change(iteration: u64) -> Change {
    let lines = json::line("a", &row(iteration), iteration);
    Change { after: iteration - 1, through: iteration, lines, rolls_back: false }
}

#[track_caller]
fn assert_written(answers: &[Answer]) {
    assert!(matches!(answers, [Answer::Written]), "{answers:?}");
}

#[tokio::test]
async fn a_run_does_not_record_itself_over_an_ending_that_came_after_its_survey() {
    let volume = Volume::new();
    let (given_up, successor) = (volume.trained(2).await, volume.surveyed(2).await);
    assert_written(&given_up.seal(2).await);
    assert!(matches!(successor.record().await[..], [Answer::Outdated]));
    assert!(volume.recorded().await.report.is_some());
}

#[tokio::test]
async fn a_run_that_has_a_successor_neither_commits_nor_ends_the_trial() {
    for iterations in [1, 2] {
        let volume = Volume::new();
        let (given_up, successor) = (volume.trained(iterations).await, volume.surveyed(2).await);
        assert_written(&successor.record().await);
        assert!(matches!(given_up.seal(iterations).await[..], [Answer::Fenced(_)]));
        given_up.upload(3).await;
        assert!(matches!(given_up.commit(3, true).await[..], [Answer::Fenced(_)]));
        let listing = checkpoint::list(&volume.1, "tour/a").await.unwrap();
        assert_eq!((listing.committed.len() as u64, listing.uncommitted), (iterations, vec![]));
        assert_eq!(volume.recorded().await, successor.stored());
    }
}

#[tokio::test]
async fn an_emptied_folder_is_noticed_at_the_next_commit_and_nothing_that_has_gone_is_committed() {
    let volume = Volume::new();
    let runner = volume.trained(2).await;
    runner.upload(3).await;
    volume.1.delete_folder("tour").await.unwrap();
    let answers = runner.commit(3, true).await;
    assert!(
        matches!(&answers[..], [Answer::Mended(loss)] if loss.left.is_empty() && loss.cause.contains("was deleted"))
    );
    assert_eq!(volume.recorded().await, runner.stored());
    assert!(matches!(runner.commit(3, false).await[..], [Answer::Incomplete(_)]));

    runner.upload(4).await;
    assert_written(&runner.commit(4, true).await);
    let answers = runner.seal(4).await;
    assert!(
        matches!(&answers[..], [Answer::Damage(cause), Answer::Written] if cause.contains("iterations 1 to 2 are missing"))
    );
    assert_eq!(volume.lines("result.json"), 2);
}

#[tokio::test]
async fn a_damaged_record_is_written_again_and_costs_nothing_else() {
    let volume = Volume::new();
    let runner = volume.trained(2).await;
    volume.1.put("tour/a/trial.json", "{").await.unwrap();
    assert!(matches!(&runner.seal(2).await[..], [Answer::Mended(loss)] if loss.left.len() == 2));
    assert_written(&runner.seal(2).await);
    assert_eq!((volume.recorded().await.report.is_some(), volume.lines("result.json")), (true, 2));
}

#[tokio::test]
async fn an_ending_names_no_checkpoint_that_was_deleted_by_hand() {
    let volume = Volume::new();
    let runner = volume.trained(2).await;
    volume.1.delete_folder(&checkpoint::folder("tour/a", runner.id(1))).await.unwrap();
    assert!(matches!(&runner.seal(1).await[..], [Answer::Mended(loss)] if loss.left == BTreeSet::from([runner.id(2)])));
}

#[tokio::test]
async fn a_recap_has_the_rows_up_to_the_checkpoint_and_knows_of_those_beyond() {
    let volume = Volume::new();
    volume.trained(3).await;
    let query = Query { iteration: 2, is_measured: true, has_row: true, since: Some(1), ..Query::default() };
    let [Answer::Recalled(recap)] = &volume.surveyed(2).await.write(Write::Recall(query)).await[..] else { panic!() };
    assert_eq!((recap.reached, recap.tally.last, recap.mark), (3, (2, 2), (1, 1)));
}

#[tokio::test]
async fn settling_a_trial_whose_pod_was_killed_makes_its_result_files_whole() {
    let volume = Volume::new();
    let killed = volume.trained(3).await;
    let mut stored = killed.stored();
    stored.record["status"]["phase"] = "Failed".into();
    let settlement = Settlement { run: killed.run, keep: Keep { best: 0, latest: 1 }, holds: vec![], stored };
    settle(&volume.1, "tour", &Settings::default(), &settlement).await.unwrap();
    assert_eq!((volume.lines("result.json"), volume.lines("progress.csv")), (3, 4));
}

#[tokio::test]
async fn a_run_that_wakes_after_its_successor_has_finished_leaves_the_folder_as_it_was() {
    // After one iteration there is no log yet, so the run's first segment would be the only one with that row.
    for (done, has_paused) in [(2, false), (1, true)] {
        let (volume, next) = (Volume::new(), done + 1);
        let (given_up, successor) = (volume.trained(done).await, volume.surveyed(2).await);
        assert_written(&successor.record().await);
        successor.upload(next).await;
        assert_written(&successor.commit(next, true).await);
        assert_written(&successor.seal(next).await);
        let contents = async || {
            let paths = volume.1.list_files("tour").await.unwrap().into_iter();
            paths.map(|path| (fs::read(volume.0.path().join("tour").join(&path)).unwrap(), path)).collect::<Vec<_>>()
        };
        let before = contents().await;
        if has_paused {
            given_up.place.note_pause().await;
        }
        given_up.upload(next).await;
        assert!(matches!(given_up.commit(next, true).await[..], [Answer::Fenced(_)]));
        assert_eq!(contents().await, before);
    }
}

#[tokio::test]
async fn a_record_stands_for_the_look_of_one_commit_that_follows_it_closely() {
    let volume = Volume::new();
    let first = volume.trained(0).await;
    assert_written(&volume.surveyed(2).await.record().await);
    for iteration in [1, 2] {
        first.upload(iteration).await;
    }
    // The successor waits for this one, as for any commit that was under way.
    assert_written(&first.commit_as(1, Some(change(1)), true).await);
    assert_eq!(volume.lines("result.json"), 1);
    assert!(matches!(first.commit_as(2, Some(change(2)), true).await[..], [Answer::Fenced(_)]));
}

#[tokio::test]
async fn a_run_whose_only_row_comes_with_its_ending_overwrites_no_file_of_its_successor() {
    let volume = Volume::new();
    let (given_up, successor) = (volume.trained(0).await, volume.surveyed(2).await);
    assert_written(&successor.record().await);
    for iteration in [1, 2] {
        successor.upload(iteration).await;
        assert_written(&successor.commit(iteration, true).await);
    }
    assert_written(&successor.seal(2).await);
    let stored = StoredTrial { run: given_up.run, ..volume.recorded().await };
    assert!(matches!(given_up.write(Write::Seal { history: Some(change(1)), stored }).await[..], [Answer::Fenced(_)]));
    assert_eq!((volume.lines("result.json"), volume.lines("progress.csv")), (2, 3));
}
