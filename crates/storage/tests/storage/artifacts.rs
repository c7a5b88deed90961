use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::symlink,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use cultivar_protocol::ArtifactFilter;
use cultivar_storage::{
    Error, Store,
    artifacts::{Mirror, Skip, Synced, first_shortfall},
};

use crate::rig::{Rig, TRIAL, assert_error, faulty::Faulty, noise, on_disk, tree};

on_both_stores!(
    only_changes_are_sent_and_deletions_are_mirrored,
    a_restored_folder_is_not_sent_again,
    a_file_and_a_folder_can_trade_places,
    filters_leave_files_out_and_say_why,
    a_folder_that_lacks_a_file_is_not_brought_back_until_it_is_written_anew,
    a_stored_file_outlives_a_tighter_filter,
    an_offered_checkpoint_is_no_artifact,
    a_lost_output_folder_deletes_nothing,
    an_interrupted_sync_is_made_good_by_the_next,
    a_pod_that_dies_in_a_large_sync_leaves_word_of_what_is_missing,
    a_small_sync_writes_nothing_but_its_files,
    files_may_grow_shrink_and_vanish_during_a_sync,
    first_logs_are_created_and_then_known_to_be_stored,
    creating_logs_overwrites_nothing_and_sends_nothing_else,
);

const WORKER: &str = "team/tour/tour-0/worker_1";

fn filter(exclude: &[&str], max_bytes: u64) -> ArtifactFilter {
    ArtifactFilter { include: Vec::new(), exclude: exclude.iter().map(ToString::to_string).collect(), max_bytes }
}

async fn restored(rig: &Rig, store: &Store, filter: &ArtifactFilter) -> Mirror {
    let mirror = Mirror::new(store.clone(), TRIAL, 1, rig.path("out"), filter).unwrap();
    mirror.restore().await.unwrap();
    mirror
}

async fn unfiltered(rig: &Rig) -> Mirror {
    restored(rig, &rig.store, &filter(&[], u64::MAX)).await
}

fn skipped(synced: &Synced) -> Vec<(&str, Skip)> {
    synced.skipped.iter().map(|file| (file.path.as_str(), file.reason.clone())).collect()
}

async fn only_changes_are_sent_and_deletions_are_mirrored(rig: Rig) {
    let mirror = unfiltered(&rig).await;
    let out = rig.folder("out", &[("same", "1"), ("edited", "1"), ("plots/gone", "1"), ("rewritten", "1")]);
    assert_eq!(mirror.sync().await.unwrap().sent, ["edited", "plots/gone", "rewritten", "same"]);
    assert_eq!(mirror.sync().await, Ok(Synced::default()));

    // Neither the size nor the modification time gives this edit away.
    let modified = out.join("edited").metadata().unwrap().modified().unwrap();
    rig.folder("out", &[("edited", "2"), ("new", ""), ("rewritten", "1")]);
    File::open(out.join("edited")).unwrap().set_modified(modified).unwrap();
    fs::remove_dir_all(out.join("plots")).unwrap();
    let synced = mirror.sync().await.unwrap();
    assert_eq!(synced.sent, ["edited", "new"]);
    assert_eq!(synced.deleted, ["plots/gone"]);
    assert_eq!(rig.stored(WORKER).await, on_disk(&out));
}

#[tokio::test]
async fn an_edit_to_a_file_that_had_long_been_still_is_noticed() {
    let rig = Rig::volume();
    let mirror = unfiltered(&rig).await;
    let out = rig.folder("out", &[("still", "1"), ("edited", "1")]);
    // Long enough for the mirror to go by the files' times, where it would read fresh ones again.
    let age = || tokio::time::sleep(Duration::from_millis(3100));
    age().await;
    assert_eq!(mirror.sync().await.unwrap().sent, ["edited", "still"]);

    let modified = out.join("edited").metadata().unwrap().modified().unwrap();
    File::open(rig.file("out/edited", "2")).unwrap().set_modified(modified).unwrap();
    age().await;
    assert_eq!(mirror.sync().await.unwrap().sent, ["edited"]);
}

async fn a_restored_folder_is_not_sent_again(rig: Rig) {
    let files = [("stdout.log", "first run\n"), ("plots/a.png", "a")];
    rig.put(WORKER, &files).await;
    rig.put(TRIAL, &[("worker_10/other", "another rank's")]).await;
    let mirror = unfiltered(&rig).await;
    assert_eq!(on_disk(&rig.path("out")), tree(&files));
    assert_eq!(mirror.sync().await, Ok(Synced::default()));
    fs::remove_file(rig.path("out/plots/a.png")).unwrap();
    assert_eq!(mirror.sync().await.unwrap().deleted, ["plots/a.png"]);
}

async fn a_file_and_a_folder_can_trade_places(rig: Rig) {
    rig.put(WORKER, &[("a", "file"), ("b/inner", "in a folder")]).await;
    let mirror = unfiltered(&rig).await;
    fs::remove_dir_all(rig.path("out")).unwrap();
    let swapped = [("a/inner", "in a folder"), ("b", "file")];
    rig.folder("out", &swapped);
    mirror.sync().await.unwrap();
    assert_eq!(rig.stored(WORKER).await, tree(&swapped));
}

async fn filters_leave_files_out_and_say_why(rig: Rig) {
    let mirror = restored(&rig, &rig.store, &filter(&["*.log", "cache"], 10)).await;
    let kept = [("stdout.log", "far longer than the limit"), ("stderr.log", ""), ("b", "1234"), ("c", "123456")];
    rig.folder("out", &kept);
    let out = rig.folder("out", &[("a-big", "1234567"), ("cache/x", ""), ("train.log", "")]);
    symlink(rig.file("elsewhere", "x"), out.join("link")).unwrap();
    nix::unistd::mkfifo(&out.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();

    let expected = [
        ("a-big", Skip::OverSize),
        ("cache/x", Skip::Filtered),
        ("link", Skip::NotAFile),
        ("pipe", Skip::NotAFile),
        ("train.log", Skip::Filtered),
    ];
    assert_eq!(skipped(&mirror.sync().await.unwrap()), expected);
    assert_eq!(rig.stored(WORKER).await, tree(&kept));

    fs::remove_file(out.join("b")).unwrap();
    fs::write(out.join("c"), "123").unwrap();
    assert_eq!(mirror.sync().await.unwrap().sent, ["a-big", "c"]);
}

async fn a_folder_that_lacks_a_file_is_not_brought_back_until_it_is_written_anew(rig: Rig) {
    let restart = async || {
        let _ = fs::remove_dir_all(rig.path("out"));
        restored(&rig, &rig.store, &filter(&[], 8)).await
    };
    let mirror = restart().await;
    rig.folder("out", &[("step-1/weights", "far too large"), ("step-1/state", "1"), ("step-10/plot", "2")]);
    mirror.sync().await.unwrap();
    for _ in 0..2 {
        let mirror = restart().await;
        assert_eq!(on_disk(&rig.path("out")), tree(&[("step-10/plot", "2")]));
        assert!(
            mirror
                .withheld()
                .unwrap()
                .starts_with("step-1 is not brought back, because the store lacks step-1/weights")
        );
        assert_eq!((mirror.sync().await, mirror.shortfall()), (Ok(Synced::default()), None));
    }
    let (mirror, anew) = (restart().await, [("step-1/weights", "fits"), ("step-1/state", "3"), ("step-10/plot", "2")]);
    rig.folder("out", &anew);
    mirror.sync().await.unwrap();
    assert_eq!((restart().await.withheld(), rig.stored(WORKER).await), (None, tree(&anew)));
}

async fn a_stored_file_outlives_a_tighter_filter(rig: Rig) {
    rig.put(WORKER, &[("excluded", "old"), ("grown", "old"), ("edited", "old")]).await;
    let mirror = restored(&rig, &rig.store, &filter(&["excluded"], 4)).await;
    rig.folder("out", &[("excluded", "new"), ("grown", "much more"), ("edited", "new")]);
    assert_eq!(skipped(&mirror.sync().await.unwrap()), [("excluded", Skip::Filtered), ("grown", Skip::OverSize)]);
    assert_eq!(rig.stored(WORKER).await, tree(&[("excluded", "old"), ("grown", "old"), ("edited", "new")]));
}

async fn an_offered_checkpoint_is_no_artifact(rig: Rig) {
    let mirror = unfiltered(&rig).await;
    rig.folder("out", &[("saves/[1]/model", "w"), ("saves/[1].txt", "kept"), ("stdout.log", "")]);
    mirror.sync().await.unwrap();
    mirror.leave_out("./saves/[1]/".as_ref());
    rig.folder("out", &[("saves/[1]/optimizer", "o")]);
    assert_eq!(mirror.sync().await, Ok(Synced { deleted: vec!["saves/[1]/model".into()], ..Synced::default() }));
    mirror.leave_out(".".as_ref());
    mirror.sync().await.unwrap();
    assert_eq!(rig.stored(WORKER).await, tree(&[("stdout.log", "")]));
}

async fn a_lost_output_folder_deletes_nothing(rig: Rig) {
    rig.put(WORKER, &[("plot", "1")]).await;
    let mirror = unfiltered(&rig).await;
    fs::remove_dir_all(rig.path("out")).unwrap();
    assert_error(mirror.sync().await, Error::Local, "out");
    assert_eq!(rig.stored(WORKER).await, tree(&[("plot", "1")]));
}

async fn an_interrupted_sync_is_made_good_by_the_next(rig: Rig) {
    let (before, after) = ([("a", "1"), ("b", "1"), ("c", "1")], [("c", "2"), ("d", "2")]);
    for steps in 0..4 {
        rig.put(WORKER, &before).await;
        let mirror = restored(&rig, &Faulty::losing_a_reply_after(steps, &rig.store), &filter(&[], u64::MAX)).await;
        fs::remove_dir_all(rig.path("out")).unwrap();
        rig.folder("out", &after);
        assert_error(mirror.sync().await, Error::Trouble, "no reply");

        // Going back to what was once stored must not pass for no change.
        fs::remove_dir_all(rig.path("out")).unwrap();
        rig.folder("out", &before);
        mirror.sync().await.unwrap();
        assert_eq!(rig.stored(WORKER).await, tree(&before), "after {steps} steps");
    }
}

async fn a_pod_that_dies_in_a_large_sync_leaves_word_of_what_is_missing(rig: Rig) {
    let names: Vec<_> = (10..50).map(|index| format!("file{index}")).collect();
    let files: Vec<_> = names.iter().map(|name| (name.as_str(), "1")).collect();
    // The list, and ten files.
    let dying = restored(&rig, &Faulty::dying_after(11, &rig.store), &filter(&[], u64::MAX)).await;
    rig.folder("out", &files);
    assert_error(dying.sync().await, Error::Trouble, "no reply");
    fs::remove_dir_all(rig.path("out")).unwrap();

    let next = unfiltered(&rig).await;
    let (shortfall, back) = (next.shortfall().unwrap(), on_disk(&rig.path("out")));
    assert_eq!((shortfall.files, shortfall.is_certain, back.len()), (30, true, 10));
    assert!(names.contains(&shortfall.example) && !back.contains_key(&shortfall.example));
    next.sync().await.unwrap();
    assert_eq!(first_shortfall(&rig.store, TRIAL).await, Ok(Some((1, shortfall))));

    rig.folder("out", &files);
    next.sync().await.unwrap();
    assert_eq!((next.shortfall(), rig.stored(WORKER).await), (None, tree(&files)));
}

async fn a_small_sync_writes_nothing_but_its_files(rig: Rig) {
    let mirror = restored(&rig, &Faulty::dying_after(2, &rig.store), &filter(&[], u64::MAX)).await;
    rig.folder("out", &[("a", "1"), ("b", "1")]);
    assert_eq!(mirror.sync().await.unwrap().sent, ["a", "b"]);
}

async fn files_may_grow_shrink_and_vanish_during_a_sync(rig: Rig) {
    let mirror = unfiltered(&rig).await;
    let (out, writing) = (rig.path("out"), Arc::new(AtomicBool::new(true)));
    let program = std::thread::spawn({
        let (out, writing, bulk) = (out.clone(), writing.clone(), noise(2 << 20));
        let mut log = File::create(out.join("stdout.log")).unwrap();
        move || {
            while writing.load(Relaxed) {
                log.write_all(b"a line\n").unwrap();
                fs::create_dir(out.join("brief")).unwrap();
                fs::write(out.join("brief/file"), "x").unwrap();
                fs::write(out.join("truncated"), &bulk).unwrap();
                fs::remove_dir_all(out.join("brief")).unwrap();
            }
            fs::write(out.join("truncated"), "at last").unwrap();
        }
    });
    for _ in 0..10 {
        mirror.sync().await.unwrap();
        let stored = rig.store.get(&format!("{WORKER}/stdout.log")).await.unwrap().unwrap();
        assert!(fs::read(out.join("stdout.log")).unwrap().starts_with(&stored));
    }
    writing.store(false, Relaxed);
    program.join().unwrap();
    assert_eq!(mirror.sync().await.unwrap().skipped, []);
    assert_eq!(rig.stored(WORKER).await, on_disk(&out));
}

async fn first_logs_are_created_and_then_known_to_be_stored(rig: Rig) {
    let (mirror, logs) = (unfiltered(&rig).await, [("stdout.log", "out"), ("stderr.log", "err")]);
    rig.folder("out", &logs);
    assert_eq!(mirror.try_create_logs().await, Ok(true));
    assert_eq!(rig.stored(WORKER).await, tree(&logs));

    rig.folder("out", &[("stdout.log", "out, and more")]);
    assert_eq!(mirror.try_create_logs().await, Ok(false));
    assert_eq!(mirror.sync().await.unwrap().sent, ["stdout.log"]);
}

async fn creating_logs_overwrites_nothing_and_sends_nothing_else(rig: Rig) {
    let mirror = unfiltered(&rig).await;
    rig.folder("out", &[("stdout.log", "out"), ("model", "w")]);
    assert_eq!(mirror.try_create_logs().await, Ok(false));
    assert_eq!(rig.stored(WORKER).await, tree(&[]));

    fs::remove_file(rig.path("out/model")).unwrap();
    rig.store.put(&format!("{WORKER}/stdout.log"), "a later run's").await.unwrap();
    assert_eq!(mirror.try_create_logs().await, Ok(false));
    assert_eq!(rig.stored(WORKER).await, tree(&[("stdout.log", "a later run's")]));
}
