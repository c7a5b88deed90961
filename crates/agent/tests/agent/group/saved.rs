//! Programs that only print, and save files of their own.

use std::fs;

use cultivar_model::{Ending, Keep, RunState};
use cultivar_protocol::{
    Settings, StdoutRule,
    control::{Assignment, Directive},
};
use serde_json::Value;

use super::{Group, assignment, eventually, round_at};

/// `$1` is what it does with each epoch. A save takes a while, and is two files.
const SCRIPT: &str = r#"
[ $RANK = 0 ] || exec sleep 600
save() { mkdir -p out; { echo $epoch; sleep 0.3; echo whole; } > out/model; echo $epoch > out/epoch; }
show() { echo "epoch=$epoch score=$((epoch == 2 ? 9 : epoch))"; }
epoch=$(cat out/epoch 2>/dev/null || echo 0)
while [ $epoch -lt $PARAM_gain ]; do
    sleep 2; epoch=$((epoch + 1)); EACH; echo $epoch > $TEST_DIR/reached
done
"#;

fn saving(each: &str, files: &[&str], adjust: impl FnOnce(&mut Settings)) -> Group {
    Group::start(&SCRIPT.replace("EACH", each), |settings| {
        let (step, files) = (Some("epoch".into()), files.iter().map(ToString::to_string).collect());
        settings.stdout = Some(StdoutRule { objective: "score".into(), pattern: None, step, files });
        adjust(settings);
    })
}

/// Each checkpoint's iteration and score, and its model.
fn checkpoints(group: &Group) -> Vec<(u64, f64, String)> {
    let read = |folder: std::path::PathBuf| {
        let manifest: Value = fs::read_to_string(folder.join("manifest.json")).unwrap().parse().unwrap();
        let model = fs::read_to_string(folder.join("rank_0/out/model")).unwrap();
        (manifest["iteration"].as_u64().unwrap(), manifest["metrics"]["score"].as_f64().unwrap(), model)
    };
    group.checkpoint_folders("a").into_iter().map(read).collect()
}

#[test]
fn whole_files_are_kept_with_their_own_score_whichever_comes_first_and_are_put_back() {
    for each in ["save; show", "show; save"] {
        let mut group = saving(each, &["out/*"], |settings| {
            (settings.keep, settings.iterations) = (Keep { best: 1, latest: 1 }, Some(3));
        });
        group.assign(assignment("a", 1, 99));
        assert_eq!(group.ending(), Ending::Completed);
        assert_eq!(checkpoints(&group), [(2, 9.0, "2\nwhole\n".into()), (3, 3.0, "3\nwhole\n".into())], "{each}");
        assert!(!group.path("store/tour/a/worker_0/out").exists());
        assert!(!group.path("store/tour/a/worker_0/cultivar-unscored").exists());

        group.orders.settings.iterations = Some(4);
        group.assign(assignment("a", 2, 99));
        assert_eq!((group.ending(), group.scores("a")), (Ending::Completed, vec![1.0, 9.0, 3.0, 4.0]), "{each}");
    }
}

#[test]
fn a_program_that_waits_at_a_round_is_paused_and_can_still_be_told_to_leave() {
    let mut group = saving("show; save; echo $$ > $TEST_DIR/pid", &["out"], |_| {});
    let run = Assignment { barrier: Some(round_at(1)), ..assignment("a", 1, 99) };
    group.assign(run.clone());
    group.wait_for(|trial| matches!(trial.state, RunState::Waiting(_)));
    eventually("the program to be paused", || {
        let pid = fs::read_to_string(group.path("pid")).ok()?;
        fs::read_to_string(format!("/proc/{}/stat", pid.trim())).ok()?.contains(") T ").then_some(())
    });
    group.assign(Assignment { directive: Directive::Leave, ..run });
    assert_eq!((group.ending(), checkpoints(&group)), (Ending::Left, vec![(1, 1.0, "1\nwhole\n".into())]));
}

#[test]
fn a_program_that_resumes_by_itself_keeps_the_rows_before_the_step_that_it_goes_on_with() {
    let each = "save; show; [ $epoch != $PARAM_gain ] || exit 1";
    let mut group = saving(each, &[], |_| {});
    let fails_at = |group: &mut Group, run, epoch| {
        group.assign(assignment("a", run, epoch));
        let end = group.wait_for(|trial| matches!(trial.state, RunState::Ended { .. }));
        (group.scores("a"), end.progress.unwrap().best.unwrap().score, end.setback.is_some())
    };
    fails_at(&mut group, 1, 2);
    assert_eq!(fails_at(&mut group, 2, 3), (vec![1.0, 9.0, 3.0], 9.0, false));
    fs::write(group.path("store/tour/a/worker_0/out/epoch"), "0").unwrap();
    assert_eq!(fails_at(&mut group, 3, 1), (vec![1.0], 1.0, true));
}

#[test]
fn a_last_save_that_is_near_no_line_is_stored_as_an_artifact() {
    for (each, glob) in [("show; sleep 2; save", "out"), ("save; sleep 4; show", "**/model")] {
        let mut group = saving(each, &[glob], |_| {});
        group.assign(assignment("a", 1, 1));
        assert_eq!(group.ending(), Ending::Completed, "{each}");
        assert!(!group.path("store/tour/a/checkpoints").exists(), "{each}");
        let model = fs::read_to_string(group.path("store/tour/a/worker_0/cultivar-unscored/out/model"));
        assert_eq!(model.unwrap(), "1\nwhole\n", "{each}");
    }
}
