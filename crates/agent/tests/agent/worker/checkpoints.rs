//! Staging, uploading, restoring and collecting a rank's share of checkpoints.

use std::os::unix::net::UnixStream;

use cultivar_model::StoredFile;
use cultivar_protocol::{
    peer::Source,
    process::{Offer, Reply, Request},
};
use cultivar_storage::{Store, checkpoint::Manifest};

use super::*;

/// Rewrites one file in place for each report.
const COUNTING: &str =
    "mkdir state; for i in 1 2 3; do echo $i >state/w; report --checkpoint state i=$i; done; sleep 600";

fn stored_weights(worker: &Worker, sequence: u64) -> String {
    worker.read(&format!("store/{}/rank_1/w", checkpoint(sequence)))
}

fn paths(files: &[StoredFile]) -> Vec<&str> {
    files.iter().map(|file| file.path.as_str()).collect()
}

fn commit(worker: &Worker, sequence: u64, files: Vec<StoredFile>) {
    let store = Store::open(&StoreLocation::Volume { root: worker.path("store").to_str().unwrap().into() }, None);
    let (metrics, params) = ([].into(), [].into());
    let manifest =
        Manifest { id: id(sequence), iteration: sequence, metrics, params, scored: true, world_size: 2, files };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(cultivar_storage::checkpoint::commit(&store, &checkpoint(sequence), &manifest)).unwrap();
}

/// Plays an SDK inside the rank, up to the point where it is asked to save. Gives its connection and the folder.
fn ask_to_save(worker: &mut Worker) -> (BufReader<UnixStream>, PathBuf) {
    worker.start(launch());
    let mut sdk = BufReader::new(UnixStream::connect(worker.note()).unwrap());
    request(&mut sdk, &Request::Report { metrics: [].into(), offer: Some(Offer::Lazy), last: false });
    worker.reported();
    worker.send(&Command::Save { id: id(1) });
    let Reply::Save { dir } = reply(&mut sdk) else { panic!("the rank was not asked to save") };
    fs::write(Path::new(&dir).join("w"), "weights").unwrap();
    (sdk, dir.into())
}

const HOSTING_AN_SDK: &str = "note $CULTIVAR_SOCKET; sleep 600";

fn request(sdk: &mut BufReader<UnixStream>, request: &Request) {
    writeln!(sdk.get_mut(), "{}", serde_json::json!(request)).unwrap();
}

fn reply(sdk: &mut BufReader<UnixStream>) -> Reply {
    sdk.get_ref().set_read_timeout(Some(PATIENCE)).unwrap();
    serde_json::from_str(&sdk.lines().next().unwrap().unwrap()).unwrap()
}

#[test]
fn an_sdk_saves_straight_into_staging_which_is_empty_once_stored() {
    let mut worker = Worker::with_script(HOSTING_AN_SDK);
    let (mut sdk, dir) = ask_to_save(&mut worker);
    assert!(dir.starts_with(worker.path("home/staging")));
    request(&mut sdk, &Request::Saved);
    assert_eq!(worker.event(), Event::Staged { id: id(1) });
    assert!(matches!(worker.event(), Event::Stored { files, .. } if paths(&files) == ["w"]));
    assert_eq!(stored_weights(&worker, 1), "weights");
    assert!(!dir.exists());
    worker.send(&CONTINUE);
    assert_eq!(reply(&mut sdk), Reply::Verdict(Verdict::Continue));
}

#[test]
fn a_save_that_hits_a_full_disk_says_so_and_frees_its_space() {
    let mut worker = Worker::with_script(HOSTING_AN_SDK);
    let (mut sdk, dir) = ask_to_save(&mut worker);
    let cause = fs::write("/dev/full", "weights").unwrap_err().to_string();
    request(&mut sdk, &Request::SaveFailed { cause: cause.clone() });
    assert_eq!(worker.event(), Event::SaveFailed { id: id(1), cause: format!("the staging disk is full: {cause}") });
    assert!(!dir.exists());
}

#[test]
fn a_rank_that_dies_while_saving_stores_nothing_and_its_exit_comes_first() {
    let mut worker = Worker::with_script(HOSTING_AN_SDK);
    let (_still_connected, dir) = ask_to_save(&mut worker);
    worker.send(&Command::Kill);
    assert_eq!(worker.exited().failure.unwrap(), "was killed by SIGKILL");
    assert!(matches!(worker.event(), Event::SaveFailed { .. }));
    assert!(!dir.exists() && !worker.path("store").join(checkpoint(1)).exists());
}

#[test]
fn training_goes_on_while_the_store_is_away_and_every_wanted_save_arrives_in_order() {
    let mut worker = Worker::with_script(COUNTING);
    assert_eq!(worker.prepare(launch()), Event::Prepared { warm: false });
    worker.break_store();
    worker.send(&Command::Start { master_port: 29500, warm: false });
    let (mut reports, mut staged, mut troubled) = (0, 0, false);
    while staged < 3 || !troubled {
        match worker.event() {
            Event::Reported { .. } => {
                reports += 1;
                worker.send(&Command::Save { id: id(reports) });
            }
            Event::Staged { .. } => {
                staged += 1;
                worker.send(&CONTINUE);
            }
            Event::Trouble(Some(_)) => troubled = true,
            other => panic!("unexpected {other:?}"),
        }
    }
    worker.send(&Command::Discard { id: id(2) });
    let staging = worker.path("home/staging");
    eventually("the discarded files to go", || (files_in(&staging).len() == 2).then_some(()));

    worker.mend_store();
    let events = std::iter::repeat_with(|| worker.event()).filter(|event| !matches!(event, Event::Trouble(_)));
    let stored =
        events.take(2).map(|event| if let Event::Stored { id, .. } = event { id } else { panic!("{event:?}") });
    assert_eq!(stored.collect::<Vec<_>>(), [id(1), id(3)]);
    assert_eq!([stored_weights(&worker, 1), stored_weights(&worker, 3)], ["1\n", "3\n"]);
    assert!(files_in(&staging).is_empty() && !worker.path("store").join(checkpoint(2)).exists());
}

#[test]
fn an_offered_folder_stays_the_ranks_and_is_no_artifact() {
    let script =
        "mkdir -p 'st[a]te/deep' states; echo w | tee plot >'st[a]te/w'; ln -s ../w 'st[a]te/deep/link'; mkfifo 'st[a]te/pipe'
        touch states/kept; report --checkpoint 'st[a]te/./' a=1; cat 'st[a]te/deep/link'";
    let mut worker = Worker::with_script(script);
    worker.start(launch());
    worker.reported();
    assert_eq!(paths(&worker.save(1)), ["deep/link", "w"]);
    worker.send(&CONTINUE);
    assert_eq!(worker.succeeded(), "w");
    worker.finish();
    assert_eq!(files_in(&worker.path("store/tour/tour-0/worker_1")), ["plot", "states/kept", "stdout.log"]);
}

#[test]
fn the_output_folder_itself_can_be_the_checkpoint() {
    let script = "echo 1 >w; echo hello; until [ -e stdout.log ]; do sleep 0.01; done; report --checkpoint . a=1";
    let mut worker = Worker::with_script(script);
    worker.start(launch());
    worker.reported();
    assert_eq!(paths(&worker.save(1)), ["w"]);
    worker.finish();
    assert_eq!(files_in(&worker.path("store/tour/tour-0/worker_1")), ["stdout.log", "w"]);
}

#[test]
fn a_bad_link_costs_only_itself_unless_it_is_all_that_there_is() {
    let targets = [
        ("nowhere", "nowhere"),
        ("b", "nowhere"),
        (".", "nowhere"),
        ("$TEST_DIR/token", "out"),
        ("$TEST_DIR/image", "out"),
    ];
    for (target, fault) in targets {
        let mut worker = Worker::with_script(&format!(
            "mkdir state; touch state/a $TEST_DIR/image/x; ln -s {target} state/b; report --checkpoint state a=1
            rm state/a; report --checkpoint state a=2"
        ));
        let words = format!("b in the checkpoint is a link that leads {fault}");
        worker.start(launch());
        worker.reported();
        worker.send(&Command::Save { id: id(1) });
        assert!(matches!(worker.event(), Event::Notice { message, .. } if message.contains(&words)));
        assert_eq!(worker.event(), Event::Staged { id: id(1) });
        assert!(matches!(worker.event(), Event::Stored { files, .. } if files.len() == 1 && files[0].path == "a"));
        worker.send(&CONTINUE);
        worker.reported();
        worker.send(&Command::Save { id: id(2) });
        assert!(matches!(worker.event(), Event::SaveFailed { cause, .. } if cause.contains(&words)));
        assert!(files_in(&worker.path("home/staging")).is_empty());
    }
}

#[test]
fn a_rank_that_offers_nothing_has_an_empty_share() {
    let mut worker = Worker::with_script("report a=1");
    worker.start(launch());
    worker.reported();
    assert_eq!(worker.save(1), []);
}

#[test]
fn the_last_offer_can_be_saved_after_the_exit_unless_it_has_changed() {
    for (afterwards, unchanged) in [("echo done", true), ("echo 2 >state/w", false), ("rm -r state", false)] {
        let mut worker =
            Worker::with_script(&format!("mkdir state; echo 1 >state/w; report --checkpoint state a=1; {afterwards}"));
        worker.start(launch());
        worker.reported();
        worker.send(&CONTINUE);
        assert_eq!(worker.exited().still_offers, unchanged, "{afterwards}");
        if unchanged {
            worker.save(1);
            assert_eq!(stored_weights(&worker, 1), "1\n");
        }
    }
}

#[test]
fn a_damaged_checkpoint_is_refused_and_the_one_before_is_restored_at_the_same_path() {
    let restoring = "[ -z $CULTIVAR_RESTORE_DIR ] || exec grep -r . $CULTIVAR_RESTORE_DIR";
    let mut worker = Worker::with_script(&format!("{restoring}; {COUNTING}"));
    worker.start(launch());
    for sequence in 1..=3 {
        worker.reported();
        let files = worker.save(sequence);
        commit(&worker, sequence, files);
        worker.send(&CONTINUE);
    }
    worker.finish();
    fs::write(worker.path(&format!("store/{}/rank_1/w", checkpoint(3))), "9\n").unwrap();

    let from = |sequence| Launch { source: Some(Source::Checkpoint(checkpoint(sequence))), ..launch() };
    assert!(matches!(worker.prepare(from(3)), Event::RestoreFailed { cause } if cause.contains("checksum")));
    for sequence in [2, 1] {
        worker.start(from(sequence));
        assert_eq!(worker.succeeded(), format!("{}:{sequence}", worker.path("home/staging/0-1/restore/w").display()));
        worker.finish();
    }
}

#[test]
fn a_staging_volume_holds_the_restore_in_a_folder_of_the_pods_own() {
    let volume = tempfile::tempdir().unwrap();
    fs::write(volume.path().join("neighbour"), "").unwrap();
    let command = ["sh", "-c", "ls $CULTIVAR_RESTORE_DIR/*"];
    let mut worker = Worker::unjoined(&command, |setup| setup.staging = volume.path().to_str().map(Into::into));
    worker.join("key");
    fs::create_dir(worker.path("store/base")).unwrap();
    fs::write(worker.path("store/base/w"), "").unwrap();
    worker.start(Launch { source: Some(Source::Initial("base".into())), ..launch() });
    let restored = PathBuf::from(worker.succeeded());
    assert!(restored.starts_with(volume.path()) && restored.ends_with("restore/w"), "{restored:?}");
    worker.finish();
    assert_eq!(files_in(volume.path()), ["neighbour"]);
}

#[test]
fn trouble_on_the_pods_disk_fails_the_run_rather_than_the_checkpoint() {
    let mut worker = Worker::unjoined(&["true"], |setup| setup.staging = Some(setup.token_path.clone()));
    worker.join("key");
    worker.start(Launch { source: Some(Source::Checkpoint(checkpoint(1))), ..launch() });
    let failure = worker.exited().failure.unwrap();
    assert!(failure.starts_with("could not start: cannot create"), "{failure}");
}

#[test]
fn a_pod_collects_only_its_own_rank_also_after_the_run() {
    let mut worker = Worker::with_script(COUNTING);
    worker.start(launch());
    worker.reported();
    worker.save(1);
    worker.finish();
    let folder = worker.path("store").join(checkpoint(1));
    fs::create_dir(folder.join("rank_0")).unwrap();
    fs::write(folder.join("rank_0/w"), "").unwrap();

    let folders = vec![checkpoint(1), checkpoint(2)];
    worker.send(&Command::Collect { folders: folders.clone() });
    assert_eq!(worker.event(), Event::Collected { folders });
    assert_eq!(files_in(&folder), ["rank_0/w"]);
}
