//! A trial's rows as a log: added to, merged, rolled back, damaged, and read meanwhile.

use std::{ops::RangeInclusive, process::Command};

use cultivar_model::results::json;
use cultivar_storage::{
    Store,
    history::{self, Change, Cursor, History, Log, Recorder, Row},
    persist,
};
use serde_json::{from_value, json};

use crate::rig::{Rig, TRIAL, faulty::Faulty, run};

on_both_stores!(
    many_small_writes_leave_few_segments_and_the_same_files_as_one_write,
    a_later_run_outranks_whatever_an_earlier_one_still_writes,
    rows_that_only_result_json_has_come_before_the_logs,
    a_history_that_is_written_once_needs_no_segment,
    the_last_rows_make_the_result_files_at_once_only_in_a_folder_that_has_none,
    a_reader_that_is_overtaken_by_a_merge_misses_nothing,
    a_damaged_segment_is_made_good_from_result_json_or_told_of,
    missing_segments_are_told_of,
    long_rows_come_in_bounded_pages_and_go_through_the_disk,
    a_lost_reply_costs_no_row_and_doubles_none,
);

/// `loss` tells the run that made it.
fn row(iteration: u64, number: u32, padding: usize) -> Row {
    let metrics = from_value(json!({"loss": number, "note": "a".repeat(padding)})).unwrap();
    Row { iteration, metrics, params: from_value(json!({"lr": 0.5})).unwrap(), at_ms: 1000, duration_ms: 10 }
}

fn change(iterations: RangeInclusive<u64>, number: u32, padding: usize) -> Change {
    let (after, through) = (iterations.start() - 1, *iterations.end());
    let lines = iterations.flat_map(|at| json::line("tour-0", &row(at, number, padding), 10 * at)).collect();
    Change { after, through, lines, rolls_back: false }
}

async fn open(rig: &Rig, number: u32) -> Recorder {
    Recorder::open(&rig.store, TRIAL, run(number)).await.unwrap()
}

async fn add_each(recorder: &mut Recorder, iterations: RangeInclusive<u64>, number: u32) {
    for at in iterations {
        recorder.append(&change(at..=at, number, 0)).await.unwrap();
        recorder.show(&change(at..=at, number, 0)).await.unwrap();
        recorder.tidy().await;
    }
}

/// The run that made each row, and the damage.
async fn read(store: &Store) -> (Vec<u64>, Vec<String>) {
    let (mut log, mut rows) = (Log::open(store, TRIAL).await.unwrap(), Vec::new());
    let damage = log.for_each_row(|row| rows.push(row)).await.unwrap();
    assert!(!damage.is_empty() || rows.iter().map(|row| row.iteration).eq(1..=rows.len() as u64), "{rows:?}");
    (rows.iter().map(|row| row.metrics["loss"].as_u64().unwrap()).collect(), damage)
}

async fn segments(rig: &Rig) -> Vec<String> {
    let names = rig.store.list_files(&format!("{TRIAL}/history")).await.unwrap();
    names.iter().map(|name| format!("{TRIAL}/history/{name}")).collect()
}

async fn write_files(rig: &Rig) {
    assert_eq!(history::write_files(&rig.store, TRIAL, &row(1, 1, 0).params).await, Ok(vec![]));
}

async fn assert_files_hold(rig: &Rig, rows: impl Iterator<Item = Row>) {
    let mut whole = History::new("tour-0");
    rows.for_each(|row| whole.push(row));
    whole.write_all(&rig.store, "whole", &row(1, 1, 0).params).await.unwrap();
    for name in ["result.json", "progress.csv", "params.json"] {
        let get = async |folder| rig.store.get(&format!("{folder}/{name}")).await.unwrap().unwrap();
        assert!(get(TRIAL).await == get("whole").await, "{name}");
    }
}

async fn many_small_writes_leave_few_segments_and_the_same_files_as_one_write(rig: Rig) {
    add_each(&mut open(&rig, 1).await, 1..=100, 1).await;
    assert!(segments(&rig).await.len() <= 10, "{:?}", segments(&rig).await);
    // Into the middle of a merged segment.
    add_each(&mut open(&rig, 2).await, 41..=70, 2).await;
    write_files(&rig).await;
    assert_files_hold(&rig, (1..=70).map(|at| row(at, if at > 40 { 2 } else { 1 }, 0))).await;
}

async fn a_later_run_outranks_whatever_an_earlier_one_still_writes(rig: Rig) {
    let mut given_up = open(&rig, 1).await;
    add_each(&mut given_up, 1..=5, 1).await;
    let mut successor = open(&rig, 2).await;
    add_each(&mut successor, 4..=5, 2).await;
    add_each(&mut given_up, 6..=20, 1).await;
    add_each(&mut successor, 6..=6, 2).await;
    assert_eq!(read(&rig.store).await, (vec![1, 1, 1, 2, 2, 2], vec![]));
    successor.write_files(&row(1, 1, 0).params).await.unwrap();
    assert_files_hold(&rig, (1..=6).map(|at| row(at, if at > 3 { 2 } else { 1 }, 0))).await;
}

async fn rows_that_only_result_json_has_come_before_the_logs(rig: Rig) {
    rig.store.put(&format!("{TRIAL}/result.json"), change(1..=5, 1, 0).lines).await.unwrap();
    assert_eq!(read(&rig.store).await, (vec![1; 5], vec![]));
    let mut recorder = open(&rig, 2).await;
    recorder.append(&Change { after: 3, through: 3, lines: vec![], rolls_back: true }).await.unwrap();
    assert_eq!(read(&rig.store).await, (vec![1; 3], vec![]));
    add_each(&mut recorder, 4..=5, 2).await;
    for _ in 0..2 {
        assert_eq!(read(&rig.store).await, (vec![1, 1, 1, 2, 2], vec![]));
        write_files(&rig).await;
    }
}

async fn a_history_that_is_written_once_needs_no_segment(rig: Rig) {
    let mut recorder = Recorder::in_new_folder(&rig.store, TRIAL, run(1));
    add_each(&mut recorder, 1..=1, 1).await;
    recorder.try_create_files(None, &row(1, 1, 0).params).await.unwrap();
    assert!(recorder.has_current_files() && segments(&rig).await.is_empty());
    assert_files_hold(&rig, [row(1, 1, 0)].into_iter()).await;

    add_each(&mut recorder, 2..=2, 1).await;
    rig.store.delete(&[format!("{TRIAL}/result.json")]).await.unwrap();
    assert_eq!((read(&rig.store).await, recorder.has_current_files()), ((vec![1, 1], vec![]), false));
}

async fn the_last_rows_make_the_result_files_at_once_only_in_a_folder_that_has_none(rig: Rig) {
    for (mark, is_made) in [(1, true), (2, false)] {
        let mut recorder = Recorder::in_new_folder(&rig.store, TRIAL, run(1));
        recorder.try_create_files(Some(&change(1..=2, mark, 0)), &row(1, 1, 0).params).await.unwrap();
        assert_eq!((recorder.has_current_files(), segments(&rig).await.len()), (is_made, 0));
        assert_files_hold(&rig, (1..=2).map(|iteration| row(iteration, 1, 0))).await;
    }
}

async fn a_reader_that_is_overtaken_by_a_merge_misses_nothing(rig: Rig) {
    let mut recorder = open(&rig, 1).await;
    add_each(&mut recorder, 1..=7, 1).await;
    let mut log = Log::open(&rig.store, TRIAL).await.unwrap();
    add_each(&mut recorder, 8..=8, 1).await;
    assert_eq!(segments(&rig).await.len(), 1);
    let page = log.page(Cursor::default()).await.unwrap();
    assert_eq!((page.lines, page.next, page.damage), (change(1..=8, 1, 0).lines, None, vec![]));
}

async fn a_damaged_segment_is_made_good_from_result_json_or_told_of(rig: Rig) {
    let mut recorder = open(&rig, 1).await;
    add_each(&mut recorder, 1..=3, 1).await;
    write_files(&rig).await;
    rig.store.put(&segments(&rig).await[1], change(2..=2, 7, 0).lines).await.unwrap();
    assert_eq!(read(&rig.store).await, (vec![1, 1, 1], vec![]));

    // What `result.json` has for this iteration was rolled back, and must not stand in.
    add_each(&mut open(&rig, 2).await, 3..=4, 2).await;
    rig.store.put(&segments(&rig).await[2], "{").await.unwrap();
    let (rows, damage) = read(&rig.store).await;
    assert_eq!((rows, damage.len()), (vec![1, 1, 2], 1));
    assert!(damage[0].ends_with("so the rows of iterations 3 to 3 may be missing or wrong"), "{damage:?}");
}

async fn missing_segments_are_told_of(rig: Rig) {
    add_each(&mut open(&rig, 1).await, 1..=5, 1).await;
    let keys = segments(&rig).await;
    rig.store.delete(&[keys[0].clone(), keys[2].clone(), keys[4].clone()]).await.unwrap();
    let (mut recorder, mut found) = (open(&rig, 2).await, Vec::new());
    recorder.replay(5, |row| found.push(row.iteration)).await.unwrap();
    let told = [1, 3, 5].map(|at| format!("the rows of iterations {at} to {at} are missing from {TRIAL}"));
    assert_eq!((found, recorder.take_damage()), (vec![2, 4], told.into()));
}

async fn long_rows_come_in_bounded_pages_and_go_through_the_disk(rig: Rig) {
    let (scratch, padding) = (rig.path("scratch"), |at| if at == 12 { 3 << 19 } else { 200_000 });
    let store = rig.store.clone().with_scratch(&scratch);
    let mut recorder = Recorder::open(&store, TRIAL, run(1)).await.unwrap();
    for stretch in [1..=11, 12..=12, 13..=14] {
        recorder.append(&change(stretch.clone(), 1, padding(*stretch.start()))).await.unwrap();
    }
    recorder.write_files(&row(1, 1, 0).params).await.unwrap();
    assert_files_hold(&rig, (1..=14).map(|at| row(at, 1, padding(at)))).await;
    assert_eq!(std::fs::read_dir(scratch).unwrap().count(), 0);

    let whole = store.get(&format!("{TRIAL}/result.json")).await.unwrap().unwrap();
    for _ in ["from the log", "from result.json"] {
        let (mut next, mut text) = (Some(Cursor::default()), Vec::new());
        while let Some(cursor) = next {
            let page = Log::open(&store, TRIAL).await.unwrap().page(cursor).await.unwrap();
            assert!(page.lines.len() <= 2 << 20 && page.damage.is_empty());
            text.extend(page.lines);
            next = page.next;
        }
        assert!(text == whole);
        store.delete(&segments(&rig).await).await.unwrap();
    }
}

async fn a_lost_reply_costs_no_row_and_doubles_none(rig: Rig) {
    for changes in [0, 1, 6, 7, 8] {
        rig.store.delete_folder(TRIAL).await.unwrap();
        let store = Faulty::losing_a_reply_after(changes, &rig.store);
        let recorder = tokio::sync::Mutex::new(Recorder::in_new_folder(&store, TRIAL, run(1)));
        for at in 1..=10 {
            let append = || async { recorder.lock().await.append(&change(at..=at, 1, 0)).await };
            persist(append, |_| ()).await.unwrap();
            recorder.lock().await.tidy().await;
        }
        assert_eq!(read(&rig.store).await, (vec![1; 10], vec![]), "after {changes}");
    }
}

#[tokio::test]
async fn result_files_of_a_long_history_are_due_only_when_it_has_doubled() {
    let rig = Rig::volume();
    let (mut recorder, mut due) = (open(&rig, 1).await, Vec::new());
    for at in 1..=25 {
        recorder.append(&change(at..=at, 1, 100_000)).await.unwrap();
        if recorder.are_files_due() {
            recorder.write_files(&row(1, 1, 0).params).await.unwrap();
            due.push(at);
        }
    }
    assert_eq!(due, [1, 2, 3, 6, 11, 21]);
}

/// The script says what it sees whenever it is asked, with one server and one Python reader that both stay open.
#[tokio::test]
async fn tensorboard_follows_a_trial_on_a_volume_through_a_rollback() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    let rig = Rig::volume();
    let mut first = Recorder::in_new_folder(&rig.store, TRIAL, run(1));
    add_each(&mut first, 1..=2, 1).await;
    let python = std::env::var_os("CULTIVAR_PYTHON").expect("CULTIVAR_PYTHON names a Python with TensorBoard");
    let mut follower = Command::new(python);
    follower.args(["-c", include_str!("follow_events.py")]).arg(rig.path("volume").join(TRIAL));
    let mut follower = follower.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut questions, mut answers) =
        (follower.stdin.take().unwrap(), BufReader::new(follower.stdout.take().unwrap()).lines());
    let mut expect = |points: &str| {
        writeln!(questions, "{points}").unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), points);
    };
    expect("1 1");
    add_each(&mut first, 3..=4, 1).await;
    first.write_files(&row(1, 1, 0).params).await.unwrap();
    expect("1 1 1 1");
    add_each(&mut open(&rig, 2).await, 3..=5, 2).await;
    expect("1 1 2 2 2");
    drop(questions);
    assert!(follower.wait().unwrap().success());
}
