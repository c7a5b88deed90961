//! From whole streams to a report for each epoch.

use std::time::{Duration, Instant};

use cultivar_protocol::{StdoutRule, reader::Stream};
use serde_json::{Value, json};

use super::{Assembler, Reader};
use crate::rank::output::{Heard, Printed, lines::Lines};

/// What has come of some output so far.
struct Program {
    assembler: Assembler,
    lines: Lines,
    now: Instant,
    reports: Vec<Value>,
    warnings: Vec<String>,
}

impl Program {
    fn new(objective: &str, step: Option<&str>, pattern: Option<&str>) -> Self {
        let (objective, step, pattern) = (objective.into(), step.map(Into::into), pattern.map(Into::into));
        let assembler = Assembler::new(Reader::new(&StdoutRule { objective, pattern, step, files: vec![] }).unwrap());
        Self { assembler, lines: Lines::with_redrawn(), now: Instant::now(), reports: vec![], warnings: vec![] }
    }

    fn prints(&mut self, text: &str) -> &mut Self {
        for line in self.lines.feed(text.as_bytes()) {
            let found = self.assembler.take(&Heard { stream: Stream::Stdout, line, at: self.now });
            self.note(found);
        }
        self
    }

    fn works(&mut self) -> &mut Self {
        self.now += Duration::from_secs(5);
        let found = self.assembler.pass_time(self.now);
        self.note(found)
    }

    fn exits(&mut self) -> &mut Self {
        let found = self.prints("\n").assembler.finish();
        self.note(found)
    }

    fn note(&mut self, found: Vec<Printed>) -> &mut Self {
        for printed in found {
            match printed {
                Printed::Report { metrics, .. } => self.reports.push(json!(metrics)),
                Printed::Warning(_, text) | Printed::Skipped(text) => self.warnings.push(text),
            }
        }
        self
    }

    fn column(&self, name: &str) -> Value {
        self.reports.iter().map(|report| report[name].clone()).collect()
    }
}

fn bar(label: &str, percent: u32, numbers: &str) -> String {
    format!("\r{label}: {percent:3}%|███  | 1/3 [00:01<00:02, 3.1it/s{numbers}]")
}

#[test]
fn a_bar_that_is_used_for_every_epoch_gives_each_ones_last_numbers() {
    // As Lightning draws it. The third epoch has no validation.
    let mut program = Program::new("val_acc", Some("epoch"), None);
    let mut shown = String::new();
    for (epoch, score) in [(0, Some(0.5)), (1, Some(0.9)), (2, None), (3, Some(0.6))] {
        let label = format!("Epoch {epoch}");
        program.prints(&[0, 67, 100].map(|percent| bar(&label, percent, &shown)).concat());
        if let Some(score) = score {
            program.prints("\n\rValidation: |     | 0/? [00:00<?, ?it/s]\x1b[A").works();
            program.prints(&format!("\n{}\x1b[A\n\r      \x1b[A", bar("Validation", 100, "")));
            shown = format!(", val_acc={score}");
            program.prints(&bar(&label, 100, &shown)).works();
        }
        program.prints(&bar(&label, if epoch < 3 { 0 } else { 100 }, &shown));
    }
    program.exits();
    assert_eq!((program.column("val_acc"), program.column("epoch")), (json!([0.5, 0.9, 0.6]), json!([0, 1, 3])));
    assert_eq!(program.warnings, [""; 0]);
}

#[test]
fn a_bar_that_ends_its_line_counts_soon_and_one_that_is_erased_never() {
    let mut program = Program::new("loss", None, None);
    program.prints(&format!("{}{}\n", bar("train", 50, ", loss=9"), bar("train", 100, ", loss=1"))).works();
    assert_eq!(program.column("loss"), json!([1]));
    program.prints(&format!("{}\r        \rdone", bar("train", 100, ", loss=9"))).exits();
    assert_eq!(program.column("loss"), json!([1]));
}

#[test]
fn metrics_on_lines_of_their_own_stay_with_their_epoch() {
    let mut program = Program::new("score", None, None);
    for epoch in 1..=3 {
        program.prints(&format!("epoch {epoch}:\nloss=9\nINFO:root:loss: {epoch}\nscore={epoch}\nrecall={epoch}\n"));
    }
    let row = |n| json!({"loss": n, "score": n, "recall": n});
    assert_eq!(program.works().reports, [row(1), row(2), row(3)]);
}

#[test]
fn one_that_comes_late_is_waited_for_from_then_on_and_never_given_to_the_next_epoch() {
    let mut program = Program::new("score", None, None);
    for epoch in 1..=3 {
        program.prints(&format!("score={epoch}\n")).works().prints(&format!("recall={epoch}\n")).works();
    }
    assert_eq!((program.column("score"), program.column("recall")), (json!([1, 2, 3]), json!([null, 2, 3])));
}

#[test]
fn an_evaluation_before_training_shifts_no_other_metric() {
    let mut program = Program::new("score", None, None);
    program.prints("score=0\n");
    for epoch in 1..=3 {
        program.works().works().prints(&format!("loss={epoch}\n")).works().prints(&format!("score={epoch}\n"));
    }
    assert_eq!(
        (program.works().column("score"), program.column("loss")),
        (json!([0, 1, 2, 3]), json!([null, 1, 2, 3]))
    );
    assert!(matches!(&program.warnings[..], [only] if only.starts_with("loss first came between")));
}

#[test]
fn a_metric_that_follows_a_shared_line_is_not_given_to_the_next_for_having_come_first_once() {
    let mut program = Program::new("score", None, None);
    program.prints("loss=0\n");
    for epoch in 1..=3 {
        program.works().prints(&format!("epoch={epoch} score={epoch}\nloss={epoch}\n"));
    }
    assert_eq!(program.column("loss"), json!([0, null, null]));
}

#[test]
fn a_metric_on_its_own_joins_a_line_with_several_below_it_and_never_the_next_epochs() {
    let mut program = Program::new("score", None, None);
    for epoch in 1..=2 {
        program.prints(&format!("loss={epoch}\nepoch={epoch} score={epoch}\nrecall={epoch}\n")).works();
    }
    assert_eq!(program.reports, [1, 2].map(|n| json!({"epoch": n, "loss": n, "score": n})));
}

#[test]
fn katibs_patterns_are_read_as_they_are_written() {
    for (objective, pattern, line) in [
        ("acc", r"([\w|-]+)\s*=\s*([+-]?\d*(\.\d+)?([Ee][+-]?\d+)?)", "acc=7.5e-1"),
        ("valid_1 auc", r"(\w+ \w+) : ((\d+)(\.\d+)?)", "[Info] Iteration:1, valid_1 auc : 0.75"),
        ("acc", r"{metricName: ([\w|-]+), metricValue: ((-?\d+)(\.\d+)?)}", "{metricName: acc, metricValue: 0.75}"),
    ] {
        let column = Program::new(objective, None, Some(pattern)).prints(line).exits().column(objective);
        assert_eq!(column, json!([0.75]), "{pattern}");
    }
}

#[test]
fn lines_of_one_step_are_one_report_which_comes_as_soon_as_it_is_sure_to_be_whole() {
    let mut batches = Program::new("loss", Some("epoch"), None);
    batches.prints("epoch=1 loss=9 lr=1\nepoch=1 loss=8\nepoch=1 acc=0.5\nepoch=2 loss=7\nepoch=2 loss=6\n").works();
    assert_eq!(batches.reports, [json!({"epoch": 1, "loss": 8, "lr": 1, "acc": 0.5})]);
    assert_eq!(batches.exits().column("loss"), json!([8, 6]));

    let mut epochs = Program::new("loss", Some("epoch"), None);
    epochs.prints("Epoch 1/9\n9/9 - loss: 3 - acc: 1\nEpoch 2/9\n9/9 - loss: 2 - acc: 1\n");
    assert_eq!((epochs.column("epoch"), epochs.column("loss")), (json!([1, 2]), json!([3, 2])));
}

#[test]
fn a_step_that_is_not_printed_joins_nothing_and_is_told() {
    let mut program = Program::new("loss", Some("epoch"), None);
    program.prints("starting at epoch 0\nloss=3\nloss=2\nloss=1").exits();
    assert_eq!((program.column("loss"), program.warnings.len()), (json!([3, 2, 1]), 1));
}

#[test]
fn two_kinds_of_line_draw_a_pattern_that_takes_only_the_held_out_one() {
    for output in [
        "train Loss: 0.1 Acc: 0.99\nval Loss: 0.9 Acc: 0.6\n",
        "Training... Acc=0.99\nValidating... Acc=0.6\n",
        "train_set Acc: 0.99\nval_set Acc: 0.6\n",
        "Sun 12:00:01 INFO Validation Acc=0.6 | Training Acc=0.99\n",
    ] {
        let warnings = Program::new("Acc", None, None).prints(&output.repeat(2)).exits().warnings.clone();
        let [warning] = &warnings[..] else { panic!("{warnings:?}") };
        let pattern = warning.rsplit('\'').nth(1);
        assert_eq!(Program::new("Acc", None, pattern).prints(output).exits().column("Acc"), json!([0.6]), "{warning}");
    }
}

#[test]
fn times_and_further_metrics_make_no_other_kind_of_line() {
    let output = "Sat Jan 31 23:59 I0131 9/9 2ms/step loss: 3 acc: 1\nSun Feb 1 00:01 I0201 9/9 1s/step lr: 1 loss: nan acc: 2\n";
    assert_eq!(Program::new("acc", None, None).prints(output).exits().warnings, [""; 0]);
}

#[test]
fn a_heading_that_is_a_metric_on_its_own_counts_for_a_line_with_several() {
    let pattern = r"loss (?P<loss>\S+), acc (?P<acc>\S+)";
    for (pattern, epoch) in
        [(Some(pattern), "Epoch N/3\nTest: loss 1, acc 0.N\n"), (None, "Epoch: N\nloss=1 acc=0.N\n")]
    {
        let mut program = Program::new("acc", Some("Epoch"), pattern);
        for number in ["1", "2", "3"] {
            program.prints(&epoch.replace('N', number)).works();
        }
        program.exits();
        assert_eq!((program.column("Epoch"), program.column("acc")), (json!([1, 2, 3]), json!([0.1, 0.2, 0.3])));
        assert_eq!(program.warnings, [""; 0]);
    }
}
