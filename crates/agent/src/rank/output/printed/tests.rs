use std::time::Instant;

use cultivar_model::{Metrics, metric_value};
use cultivar_protocol::{StdoutRule, reader::Stream};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::rank::output::{Heard, Printed, lines::Line};

fn read(objective: &str, pattern: Option<&str>, line: &str) -> Value {
    let rule = StdoutRule { objective: objective.into(), pattern: pattern.map(Into::into), ..StdoutRule::default() };
    let mut assembler = Assembler::new(Reader::new(&rule).unwrap());
    let line = Line { bytes: line.into(), whole: true, redrawn: false };
    let mut found = assembler.take(&Heard { stream: Stream::Stdout, line, at: Instant::now() });
    found.extend(assembler.finish());
    json!(found.iter().rev().find_map(|it| if let Printed::Report { metrics, .. } = it { Some(metrics) } else { None }))
}

#[track_caller]
fn assert_reads(objective: &str, cases: &[(&str, Value)]) {
    for (line, metrics) in cases {
        assert_eq!(&read(objective, None, line), metrics, "{line}");
    }
}

#[test]
fn pairs_are_found_behind_any_logger() {
    for line in [
        "loss=0.5",
        "  loss = 0.5  ",
        "loss: 0.5.",
        "loss:0.5",
        "loss\t=\t+.5;",
        "(loss=5e-1)",
        "Evaluating...loss=0.5",
        "INFO:root:loss=0.5",
        "INFO: 1 GPU, loss=0.5",
        "2024-05-01T12:30:01Z INFO     loss=0.5",
        "2024-05-01 12:30:01,123 - train - INFO - loss: 0.5",
        "I0501 12:30:01.123456 140 train.py:42] loss=0.5",
        "2024-05-01 12:30:01.123 | INFO     | __main__:train:42 - loss=0.5",
        "[default0]:loss=0.5 time=12:30 date=2024-05-01 torch=2.11.0 took=3.2s batch=3/10 commit=12e3456",
        "\x1b[32mINFO\x1b[0m \x1b[1mloss\x1b[0m=\x1b[1;36m0.5\x1b[0m",
        "\u{fffd}\u{fffd} loss=0.5 \u{fffd}",
        r#"{"level": "info", "msg": "loss=0.5"}"#,
    ] {
        assert_eq!(read("loss", None, line), json!({"loss": 0.5}), "{line}");
    }
}

#[test]
fn a_line_gives_all_its_numbers() {
    assert_reads(
        "loss",
        &[
            ("epoch=3,loss=0.5,eval/top-1.acc=95.2%", json!({"epoch": 3, "loss": 0.5, "eval/top-1.acc": 95.2})),
            ("Epoch: 3 | loss: 1,234.5 | model: mlp", json!({"Epoch": 3, "loss": 1234.5})),
            ("epoch:3 loss:0.5", json!({"epoch": 3, "loss": 0.5})),
            ("\x08\x08 9/9 [====] - 1s 2ms/step - loss: 0.5 - val_loss: 0.7", json!({"loss": 0.5, "val_loss": 0.7})),
            ("loss=nan a=-inf b=Infinity c=info", json!({"loss": "NaN", "a": "-Infinity", "b": "Infinity"})),
        ],
    );
}

#[test]
fn scalars_are_unwrapped() {
    for value in [
        "tensor(0.5000)",
        "tensor(0.5000, device='cuda:0', grad_fn=<NllLossBackward0>)",
        "tensor([0.5])",
        "np.float64(0.5)",
        "Array(0.5, dtype=float32)",
        "tf.Tensor(0.5, shape=(), dtype=float32)",
        "'0.5'",
        "[0.5]",
    ] {
        for line in [format!("loss={value} n=1"), format!("{{'loss': {value}, 'n': 1}}")] {
            assert_eq!(read("loss", None, &line), json!({"loss": 0.5, "n": 1}), "{line}");
        }
    }
}

#[test]
fn dicts_are_read_and_nested_names_are_joined() {
    assert_reads(
        "eval/loss",
        &[
            (r#"{"eval/loss":1e-05,"ok":true,"note":"a, \"b\": 1}","n":2}"#, json!({"eval/loss": 1e-5, "n": 2})),
            (r#"{"eval\/loss": NaN}"#, json!({"eval/loss": "NaN"})),
            ("step=7 {'eval': {'loss': 1., 'by': {0: 2}}}", json!({"step": 7, "eval/loss": 1.0, "eval/by/0": 2})),
            ("[{'sizes': (1, 2), 'act': <class 'ReLU'>, 'x': None, 'eval/loss': '5e-05'}]", json!({"eval/loss": 5e-5})),
            ("{eval/loss=0.5, n=1}", json!({"eval/loss": 0.5, "n": 1})),
        ],
    );
}

#[test]
fn the_objective_may_have_any_name() {
    assert_reads("val acc (%)", &[("train acc (%): 99.0, val acc (%): 91.5", json!({"val acc (%)": 91.5}))]);
}

#[test]
fn a_mention_is_no_report() {
    for line in [
        "monitoring loss",
        "metric=loss patience=3",
        "loss=cross_entropy lr=0.1",
        "loss: None",
        "loss=Huber(1.0)",
        "loss=1cycle",
        "loss: 98/100",
        "loss=0,95",
        "loss=[0.5, 0.4]",
        "if loss == 0 or loss >= 1",
        "val_loss=0.5 train/loss=0.5 aux-loss=1 loss_weight=2",
        "python train.py --loss=1 --lr=0.1",
        "Namespace(loss=1, lr=0.1)",
        r#"{"objective": "loss", "stop": "loss=0.1", "weights": {"loss": 1.0}, "history": [{"loss": 2}]}"#,
        "loss:  40%|████      | 4/10",
        "[default1]:loss=0.5",
    ] {
        assert_eq!(read("loss", None, line), Value::Null, "{line}");
    }
}

#[test]
fn a_progress_bar_counts_only_when_it_is_full() {
    let bar = |percent| format!("Epoch 1: {percent:3}%|████ | 4/10 [00:01<00:02, 3.1it/s, loss=0.7, lr=0.1]");
    assert_reads(
        "loss",
        &[
            (&bar(40), Value::Null),
            (&format!("{}\x1b[A", bar(100)), Value::Null),
            (&bar(100), json!({"loss": 0.7, "lr": 0.1})),
            (&format!("{}{{'loss': 0.6}}", bar(40)), json!({"loss": 0.6})),
        ],
    );
}

#[test]
fn a_pattern_names_its_groups_or_captures_pairs_or_the_objective() {
    let line = "Test set 3: Average loss: 0.03, Accuracy: 9900/10000 (\x1b[1m99%\x1b[0m)";
    let with = |pattern| read("acc", Some(pattern), line);
    assert_eq!(with(r"loss: (?P<loss>\S+) .*\((?P<acc>.*)\)(?P<absent>x)?"), json!({"loss": 0.03, "acc": 99}));
    assert_eq!(with(r"\((\d+)%\)"), json!({"acc": 99}));
    assert_eq!(with(r"loss: (?P<loss>\S+)"), Value::Null);
    assert_eq!(read("acc", Some(r"(\w+) -> (\S+)"), "acc -> 0.9 n -> 2 by -> me"), json!({"acc": 0.9, "n": 2}));
    let rule = StdoutRule { objective: "acc".into(), pattern: Some("(".into()), ..StdoutRule::default() };
    assert!(Reader::new(&rule).err().unwrap().starts_with("metrics.stdout.pattern is not valid"));
}

#[test]
fn endless_nesting_is_passed_over() {
    for unit in ["{'a': ", "{", "a=tensor(", "{'msg': '", "{'a': [", "loss:"] {
        assert_eq!(read("loss", None, &format!("loss {}", unit.repeat(20_000))), Value::Null, "{unit}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn fuzz_any_line_gives_only_numbers(
        line in r#"(loss|loss=|loss: |'loss': |'msg': |tensor\(|nan|%\||\x1b\[|[-{}\[\]()'"\\=:,.e 0-9é]|\PC){0,40}"#,
        pattern in prop::option::of(Just(r"(\S*)=(.*)")),
    ) {
        if let Value::Object(metrics) = read("loss", pattern, &line) {
            prop_assert!(metrics.contains_key("loss"));
            let is_number = |value: &Value| value.as_str().is_none_or(|text| text == "NaN" || text.ends_with("Infinity"));
            prop_assert!(metrics.values().all(is_number), "{metrics:?}");
        }
    }

    #[test]
    fn fuzz_printed_metrics_come_back_exactly(
        numbers in prop::collection::btree_map("[a-z_][a-z0-9_]{0,6}([/.-][a-z]{1,4})?", any::<f64>(), 1..6),
        prefix in prop::sample::select(vec!["", "INFO:root:", "2024-05-01 12:30:01,123 [INFO] ", "\x1b[32m"]),
        form in 0_usize..5,
    ) {
        let pairs = numbers.iter().map(|(name, number)| match form {
            0 => format!("{name}={number:?}"),
            1 => format!("{name} = {number:e}"),
            2 => format!("{name}: tensor({number:?})"),
            3 => format!("\"{name}\":{number:?}"),
            _ => format!("'{name}': np.float64({number:?})"),
        });
        let pairs = pairs.collect::<Vec<_>>().join(", ");
        let line = if form < 3 { format!("{prefix}{pairs}") } else { format!("{prefix}{{{pairs}}}") };
        let expected: Metrics = numbers.iter().map(|(name, number)| (name.clone(), metric_value(*number))).collect();
        prop_assert_eq!(read(numbers.keys().next().unwrap(), None, &line), json!(expected), "{}", line);
    }
}
