//! Result files, read back by this crate and by the tools that people use.

use std::process::Command;

use cultivar_storage::history::{History, Row};
use serde_json::{Value, from_value, json};

use crate::rig::{Rig, TRIAL};

on_both_stores!(a_loaded_history_goes_on_as_if_undisturbed, a_damaged_line_costs_only_its_own_row);

fn row(iteration: u64, lr: f64, metrics: Value) -> Row {
    let params = from_value(json!({"lr": lr, "model": "mlp"})).unwrap();
    let at_ms = 1_767_323_045_678 + iteration * 1000;
    Row { iteration, metrics: from_value(metrics).unwrap(), params, at_ms, duration_ms: 1500 }
}

fn rows() -> [Row; 4] {
    [
        row(1, 0.5, json!({"loss": 0.0, "diverged": "NaN", "training_iteration": 70, "config": "mine"})),
        row(2, 0.5, json!({"loss": "NaN", "diverged": "NaN", "note": "a, \"b\"\nc"})),
        row(3, 0.25, json!({"loss": "Infinity", "diverged": "NaN", "eval": {"top 1": 0.75}})),
        row(4, 0.25, json!({"loss": "-Infinity", "diverged": "NaN", "late": 7})),
    ]
}

async fn write(rig: &Rig, mut history: History, rows: &[Row]) {
    rows.iter().cloned().for_each(|row| history.push(row));
    history.write_all(&rig.store, TRIAL, &history.rows().last().unwrap().params).await.unwrap();
}

async fn a_loaded_history_goes_on_as_if_undisturbed(rig: Rig) {
    let fresh = History::load(&rig.store, TRIAL).await.unwrap();
    assert_eq!(fresh, History::new("tour-0"));
    write(&rig, fresh.clone(), &rows()).await;
    let undisturbed = rig.stored(TRIAL).await;

    write(&rig, fresh, &[&rows()[..2], &[row(3, 9.0, json!({"lost": 1}))]].concat()).await;
    let mut resumed = History::load(&rig.store, TRIAL).await.unwrap();
    resumed.roll_back(2);
    write(&rig, resumed, &rows()[2..]).await;
    assert_eq!(rig.stored(TRIAL).await, undisturbed);

    let mut shorter = History::load(&rig.store, TRIAL).await.unwrap();
    shorter.roll_back(1);
    shorter.write_results(&rig.store, TRIAL).await.unwrap();
    assert_eq!(History::load(&rig.store, TRIAL).await.unwrap(), shorter);
    assert_eq!(rig.stored(TRIAL).await["progress.csv"], undisturbed["progress.csv"]);
}

async fn a_damaged_line_costs_only_its_own_row(rig: Rig) {
    write(&rig, History::new("tour-0"), &rows()).await;
    let text = &rig.stored(TRIAL).await["result.json"];
    rig.put(TRIAL, &[("result.json", &text[..text.len() - 10])]).await;
    let history = History::load(&rig.store, TRIAL).await.unwrap();
    assert_eq!((history.unreadable_lines(), history.rows().last().unwrap().iteration), (1, 3));
}

#[tokio::test]
async fn pandas_and_tensorboard_read_the_files() {
    let rig = Rig::volume();
    // Written twice, as in a running trial, which must not double any point.
    write(&rig, History::new("tour-0"), &rows()[..2]).await;
    write(&rig, History::new("tour-0"), &rows()).await;
    let python =
        std::env::var_os("CULTIVAR_PYTHON").expect("CULTIVAR_PYTHON names a Python with pandas and TensorBoard");
    let mut check = Command::new(python);
    let output =
        check.args(["-c", include_str!("read_results.py")]).arg(rig.path("volume").join(TRIAL)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
