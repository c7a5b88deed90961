use std::fs;

use cultivar_protocol::process::Request;
use cultivar_trainer::Progress;
use serde_json::json;

use crate::harness::{Bench, Script, assert_identical, stderr};

fn interrupt_one_rank_and_resume(ranks: usize, optimizer: &str, precision: &str) {
    let bench = Bench::new();
    let params = json!({
        "optimizer": optimizer, "lr": 0.01, "schedule": "cosine", "hidden": [16, 8], "dropout": 0.3,
        "batch_size": 32, "epochs": 3, "precision": precision,
    });
    let script = Script::new(ranks, params);
    let undisturbed = bench.train(&script);

    let interrupted = bench.run(&Script { interrupt: Some((1, 1)), ..script.clone() });
    for rank in &interrupted {
        assert!(rank.output.status.success(), "{}", stderr(&rank.output));
        assert!(matches!(rank.requests[..], [Request::Report { .. }, Request::SaveAndLeave { .. }]));
    }
    let checkpoint = interrupted[0].last_checkpoint();
    let progress: Progress = serde_json::from_slice(&fs::read(checkpoint.join("progress.json")).unwrap()).unwrap();
    assert_eq!((progress.epoch, progress.position), (1, 32));

    let resumed = bench.train(&script.restoring(checkpoint, 1));
    assert_eq!(resumed.reports(), undisturbed.reports()[1..]);
    assert_identical(resumed.last_checkpoint(), undisturbed.last_checkpoint());
}

#[test]
fn an_interrupt_that_one_of_two_ranks_sees_stops_both_mid_epoch_and_resumes_bit_for_bit() {
    interrupt_one_rank_and_resume(2, "adamw", "float32");
}

/// From three ranks on, the order of additions and the way of dividing change how gradients round.
#[test]
fn three_ranks_resume_bit_for_bit_too() {
    interrupt_one_rank_and_resume(3, "sgd", "float32");
}

#[test]
fn a_run_under_autocast_resumes_bit_for_bit_too() {
    interrupt_one_rank_and_resume(2, "adamw", "bfloat16");
}

#[test]
fn only_the_final_epoch_is_reported_as_the_last() {
    let rank = Bench::new().train(&Script::new(1, json!({"hidden": 4, "epochs": 2})));
    assert!(matches!(rank.requests[..], [Request::Report { last: false, .. }, Request::Report { last: true, .. }]));
}

#[test]
fn without_epochs_the_agent_ends_the_run() {
    let rank = Bench::new().train(&Script { leave_after: Some(12), ..Script::new(1, json!({"hidden": 4})) });
    assert_eq!(rank.reports().len(), 12);
}

#[test]
fn a_diverged_run_reports_nan_and_can_be_resumed() {
    let bench = Bench::new();
    let script = Script::new(2, json!({"optimizer": "sgd", "lr": 1e30, "hidden": 4, "batch_size": 20, "epochs": 2}));
    let interrupted = bench.train(&Script { interrupt: Some((1, 1)), ..script.clone() });
    assert!(matches!(interrupted.requests.last(), Some(Request::SaveAndLeave { .. })));
    let resumed = bench.train(&script.restoring(interrupted.last_checkpoint(), 1));
    assert_eq!(resumed.reports()[0]["train_loss"], "NaN");
}
