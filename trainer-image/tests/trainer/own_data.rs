//! The user's files, good and bad.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};

use crate::harness::{Bench, Script, assert_refused, bare_trainer, distance, own_file, stderr};

fn preprocessing(checkpoint: &Path) -> Value {
    serde_json::from_slice(&fs::read(checkpoint.join("preprocessing.json")).unwrap()).unwrap()
}

fn on(file: &str) -> Script {
    Script::new(1, json!({"data": file, "hidden": 8, "batch_size": 10, "epochs": 2, "lr": 0.02}))
}

fn reading(file: &str, more: &str) -> Command {
    let mut trainer = bare_trainer();
    trainer.arg(format!("data={file}")).args(more.split_whitespace());
    trainer
}

#[test]
fn the_same_numbers_train_the_same_model_however_they_were_saved() {
    let bench = Bench::new();
    let expected = bench.train(&on(&own_file("same/plain.npz")));
    let files: Vec<_> = fs::read_dir(own_file("same")).unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 16);
    for file in files {
        let found = bench.train(&on(file.to_str().unwrap()));
        assert_eq!(found.reports(), expected.reports(), "{}", file.display());
    }
    let named = bench.train(&on(&own_file("same/indexed.CSV")));
    let saved = preprocessing(named.last_checkpoint());
    assert_eq!(
        json!([saved["classes"], saved["inputs"]["names"]]),
        json!([["cat", "dog", "émeu"], ["a", "b", "c", "d", "e"]])
    );
}

#[test]
fn images_are_the_same_with_their_channels_first_or_last() {
    let bench = Bench::new();
    let [first, last] =
        ["images.npz", "last.npz"].map(|file| bench.train(&on(&own_file(file)).with("model", "convnet")));
    assert!(distance(first.last_checkpoint(), last.last_checkpoint()) < 1e-5);
    assert!(first.reports()[1]["accuracy"].as_f64() > Some(0.9), "{:?}", first.reports());
}

#[test]
fn a_module_that_views_its_convolutions_output_learns_grey_images() {
    let params = json!({"model": own_file("grey.pt"), "batch_size": 20, "lr": 0.03, "epochs": 6});
    let rank = Bench::new().train(&Script::new(2, params));
    assert!(rank.reports()[5]["accuracy"].as_f64() > Some(0.8), "{:?}", rank.reports());
    assert_eq!(stderr(&rank.output), "");
}

#[test]
fn an_lstm_gets_sequences_that_are_scaled_by_feature() {
    let params =
        json!({"data": own_file("steps.npz"), "layout": "sequence", "model": own_file("lstm.pt"), "epochs": 9});
    let bench = Bench::new();
    let rank = bench.train(&Script::new(1, params).with("lr", 0.05).with("batch_size", 20));
    assert_eq!(preprocessing(rank.last_checkpoint())["inputs"]["mean"].as_array().unwrap().len(), 3);
    assert!(rank.reports()[8]["accuracy"].as_f64() > Some(0.9), "{:?}", rank.reports());
}

#[test]
fn a_table_with_categories_is_learnt_and_its_columns_are_saved_as_text() {
    let script = on(&own_file("mixed.csv"))
        .with("delimiter", ";")
        .with("target", "price")
        .with("task", "regression")
        .with("keep_na", true)
        .with("ignore", "id");
    let bench = Bench::new();
    let rank = bench.train(&script.with("categorical", json!(["town"])).with("epochs", 30).with("test_fraction", 0.2));
    let saved = preprocessing(rank.last_checkpoint());
    assert_eq!(saved["inputs"]["names"], json!(["size", "new", "same", "town=007", "town=7", "town=NA"]));
    assert_eq!(saved["inputs"]["deviation"].as_array().unwrap()[2..], [1.0; 4]);
    assert_eq!(saved["targets"]["names"], json!(["price"]));
    let spread = saved["targets"]["deviation"][0].as_f64().unwrap();
    for metric in ["mae", "train_mae", "test_mae"] {
        assert!(rank.reports()[29][metric].as_f64().unwrap() < spread / 3.0, "{:?}", rank.reports()[29]);
    }
    assert!(stderr(&rank.output).contains("70 examples for training, 10 for validation and 20 for the test"));
}

#[test]
fn whole_numbers_that_a_double_cannot_tell_apart_are_different_categories() {
    let bench = Bench::new();
    let rank = bench.train(&on(&own_file("cells.parquet")).with("categorical", "e"));
    let expected = [0, 1, 2].map(|n| json!(format!("e={}", (1_u64 << 60) + n)));
    assert_eq!(preprocessing(rank.last_checkpoint())["inputs"]["names"].as_array().unwrap()[4..], expected);
}

/// Each row's feature is a bit of its own, so the mean tells which rows it is over.
#[test]
fn the_split_follows_its_own_seed_and_scaling_sees_the_training_rows_alone() {
    let bench = Bench::new();
    let file = bench.path().join("bits.csv");
    let rows: Vec<_> = (0..20).map(|row| format!("{0},{0}.5\n", 1 << row)).collect();
    fs::write(&file, ["bit,target\n".into(), rows.concat()].concat()).unwrap();
    let script = on(file.to_str().unwrap()).with("validation_fraction", 0.2);
    #[expect(clippy::cast_possible_truncation, reason = "twenty bits")]
    let trained_on = |script: &Script| {
        let saved = preprocessing(bench.train(script).last_checkpoint());
        let [input, target] = ["inputs", "targets"].map(|side| saved[side]["mean"][0].as_f64().unwrap());
        assert!((target - input - 0.5).abs() < 1e-9);
        (input * 16.0) as i64
    };
    let rows = trained_on(&script);
    assert_eq!(rows.count_ones(), 16);
    assert_eq!(trained_on(&Script { seed: 5, ranks: 2, ..script.clone() }), rows);
    assert_ne!(trained_on(&script.with("split_seed", 1)), rows);
}

#[test]
fn a_model_is_never_scored_on_rows_that_it_may_have_been_trained_on() {
    let bench = Bench::new();
    let file = bench.path().join("data.csv");
    let text = fs::read_to_string(own_file("same/plain.csv")).unwrap();
    fs::write(&file, &text).unwrap();
    let script = on(file.to_str().unwrap());
    let donor = bench.train(&script);
    let refusal = |script: Script| stderr(&bench.run(&script.restoring(&donor.checkpoints[0], 1))[0].output);
    assert!(refusal(script.clone().with("split_seed", 3)).contains("test_fraction has changed since it was saved"));
    fs::write(&file, text + "1,2,3,4,5,0\n").unwrap();
    assert!(refusal(script.clone()).contains("the data file has changed since it was saved"));
    assert_eq!(
        bench.train(&script.clone().restoring(donor.last_checkpoint(), 0)).reports().len(),
        2,
        "an initialCheckpoint"
    );
    fs::remove_file(donor.last_checkpoint().join("progress.json")).unwrap();
    assert_eq!(bench.train(&script.restoring(donor.last_checkpoint(), 0)).reports().len(), 2, "one without progress");
}

#[test]
fn bad_arrays_and_parquet_are_refused_by_file_row_and_column() {
    for (file, expected) in [
        ("nan.npz", "array x, row 7 (counting from 0), column 3: the value is NaN"),
        ("pixel.npz", "array x, row 9 (counting from 0), column [2, 0, 5]: the value is inf"),
        ("nan.safetensors", "array y, row 4 (counting from 0), column 0: the value is NaN"),
        ("short.npz", "array y has the shape [99], but x has 100 rows"),
        ("narrow.npz", "array x_val has examples of shape [4], and those for training [5]"),
        ("alone.npz", "array x_test lacks its partner"),
        ("unnamed.npz", "it must have the arrays x and y, and has \"arr_0\", \"arr_1\""),
        ("dev.npz", "array x_dev would not be used"),
        ("xval.npz", "array xval would not be used"),
        ("empty.npz", "array x has no rows"),
        ("objects.npz", "array y: it holds pickled Python objects"),
        ("square.npz", "array x has the shape [100, 3, 3, 3]: its channels could be first or last"),
        ("one-hot.npz", "it has 3 targets for each row"),
        ("constant.npz", "every example has the same label"),
        ("unseen.npz", "array y_val, row 6 (counting from 0), column 0: 3 is a bad label"),
        ("fraction.npz", "array y, row 5 (counting from 0), column 0: 1.5 is a bad label"),
        ("negative.npz", "array y, row 5 (counting from 0), column 0: -1 is a bad label"),
        ("far.npz", "array y, row 5 (counting from 0), column 0: 99 is a bad label"),
        ("prices.npz", "the target has 200 different whole numbers; set the parameter task"),
        ("null.parquet", "row 41 (counting from 0), column \"c\": the value is missing"),
        ("text.parquet", "row 0 (counting from 0), column \"c\": \""),
        ("time.parquet", "row 0 (counting from 0), column \"c\": \""),
        ("lists.parquet", "column \"c\" holds lists or records"),
    ] {
        assert_refused(&mut reading(&own_file(&format!("bad/{file}")), ""), &format!("{file}: {expected}"));
    }
    for (file, way_out) in [
        ("square.npz", "layout=nchw"),
        ("negative.npz", "categorical=y"),
        ("prices.npz", "task=regression"),
        ("text.parquet", "categorical=c"),
        ("time.parquet", "ignore=c"),
        ("lists.parquet", "ignore=c"),
    ] {
        let output = reading(&own_file(&format!("bad/{file}")), way_out).arg("epochs=1").output().unwrap();
        assert!(output.status.success(), "{}", stderr(&output));
    }
}

#[test]
fn a_bad_csv_is_refused_by_file_row_and_column() {
    let bench = Bench::new();
    let file = bench.path().join("bad.csv");
    let cases: [(&[u8], &str); 15] = [
        (b"a,target\n1,cat\n2,\"dog\n3,cat\n", "row 3 (the header is row 1): a quote is never closed"),
        (
            b"a,target\n1,cat\n2,NA\n",
            "row 3 (the header is row 1), column \"target\": the value is NA, so it is missing",
        ),
        (b"a,target\n1,0\n2,l\n3,1\n", "row 3 (the header is row 1), column \"target\": \"l\" is not a number"),
        (b"a,target\r\n1,0\r\n,1\r\n", "row 3 (the header is row 1), column \"a\": the value is missing"),
        (b"a,target\n1,0\nNaN,1\n", "row 3 (the header is row 1), column \"a\": the value is NaN"),
        (b"a,target\n\"1,5\",0\n", "row 2 (the header is row 1), column \"a\": \"1,5\" is not a number"),
        (
            b"a,target\n1,0\n2,NA\n3,1\n",
            "row 3 (the header is row 1), column \"target\": the value is NA, so it is missing",
        ),
        (b"a,target\n1,cat\n2,\n", "row 3 (the header is row 1), column \"target\": the value is missing"),
        (b"a,target\n1,0\n2\n", "row 3 (the header is row 1), column \"target\": the value is missing"),
        (b"a,target\n1,5,0\n", "row 2 (the header is row 1), column 3: it has a value"),
        (b"a,target\n1,caf\xe9\n", "row 2 (the header is row 1), column \"target\": it is not text in UTF-8"),
        (b"a;target\n1;0\n", "it has no column \"target\" for the parameter target. Its columns are \"a;target\"; if"),
        (b"a,a,target\n1,2,0\n", "it has two columns called \"a\""),
        (b"a,target\n", "it has no rows"),
        (b"target\n0\n1\n", "it has no column left for features"),
    ];
    for (text, expected) in cases {
        fs::write(&file, text).unwrap();
        assert_refused(&mut reading(file.to_str().unwrap(), ""), &format!("bad.csv: {expected}"));
    }
}

#[test]
fn a_file_that_is_cut_short_damaged_or_larger_than_memory_is_refused() {
    let bench = Bench::new();
    let refuses = |name: &str, bytes: &[u8], expected: &str| {
        let file = bench.path().join(name);
        fs::write(&file, bytes).unwrap();
        assert_refused(&mut reading(file.to_str().unwrap(), ""), &format!("{name}: {expected}"));
    };
    let whole = |name: &str| fs::read(own_file(&format!("same/{name}"))).unwrap();
    refuses("a.npz", &whole("plain.npz")[..900], "it is not a whole .npz file");
    refuses("a.parquet", &whole("zstd.parquet")[..900], "it is not a whole Parquet file");
    refuses("a.safetensors", &whole("arrays.safetensors")[..900], "array x: it is cut short");
    let mut flipped = whole("plain.npz");
    flipped[2000] ^= 1;
    refuses("a.npz", &flipped, "array x: it is damaged");

    let (rows, bytes) = (1_u64 << 30, 1_u64 << 50);
    let header = json!({
        "x": {"dtype": "U8", "shape": [rows, bytes / rows], "data_offsets": [0, bytes]},
        "y": {"dtype": "U8", "shape": [rows], "data_offsets": [bytes, bytes + rows]},
    });
    let header = header.to_string().into_bytes();
    let huge = [&(header.len() as u64).to_le_bytes(), &header[..]].concat();
    refuses("a.safetensors", &huge, "array x: it is too large for memory: it needs at least 1073741824 MiB");
}

#[test]
fn a_model_or_a_parameter_that_does_not_fit_the_data_is_named() {
    let model = |file: &str| format!("model={}", own_file(file));
    for (more, expected) in [
        (&*model("bad/traced.pt"), "can't switch between training and evaluation"),
        (&model("bad/averaging.pt"), "forward assigns to the buffer mean"),
        (&model("bad/weights.pt"), "weights.pt: it is not a whole TorchScript file"),
        (&model("bad/narrow.pt"), "gives outputs of shape [3, 2] for 3 examples, but must give [3, 3]"),
        (&model("tangled.pt"), "tangled.pt fails on float32 inputs of shape [3, 5]"),
        (&(model("linear.pt") + " task=regression"), "but must give [3, 1]"),
        (&(model("linear.pt") + " dropout=0.5"), "nothing reads the parameter \"dropout\""),
        ("model=convnet", "needs images"),
        ("model=resnet batch_size=1", "a batch of 1 examples is too small"),
        ("hidden=[4,4] dropout=[0.1]", "must list 2: one for each hidden layer"),
        ("schedule=step", "\"decay_every\" is not set"),
        ("beta2=1", "must be a number from 0 to below 1"),
        ("task=regression label_smoothing=0.1", "must be 0 for a regression"),
        ("validation_fraction=0.3", "the file has such arrays of its own"),
    ] {
        assert_refused(&mut reading(&own_file("vectors.npz"), more), expected);
    }
}

#[test]
fn each_report_has_the_checksums_of_the_data_and_of_the_models_file() {
    let (bench, data, model) = (Bench::new(), own_file("vectors.npz"), own_file("linear.pt"));
    let rank = bench.train(&Script::new(1, json!({"data": data, "model": model, "batch_size": 10, "epochs": 2})));
    let of_data = preprocessing(rank.last_checkpoint())["split"]["checksum"].take();
    for report in rank.whole_reports() {
        let [data, model] = [&data, &model].map(|file| report[&format!("checksum/{file}")].as_str().unwrap());
        assert_eq!(data.strip_prefix("crc64:"), of_data.as_str());
        assert!(model.len() == data.len() && model != data, "{report:?}");
    }
}
