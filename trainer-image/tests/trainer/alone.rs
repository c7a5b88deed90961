use std::{fs, path::Path, process::Command};

use crate::harness::{Bench, assert_identical, assert_refused, bare_trainer, new_group, on_each_rank, stderr};

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn it_learns_fashion_mnist_from_debians_files() {
    let printed = stdout(bare_trainer().args(["epochs=1", "train_examples=10000", "batch_size=100"]));
    let accuracy = printed.split_whitespace().find_map(|pair| pair.strip_prefix("test_accuracy=")).unwrap();
    assert!(accuracy.parse::<f64>().unwrap() > 0.75, "{printed}");
}

#[test]
fn it_resumes_from_its_folder_and_keeps_one_checkpoint_there() {
    let bench = Bench::new();
    let train = |folder: &Path, more: &[&str]| {
        stdout(bench.trainer().args(["hidden=8", "dropout=0.2", "--checkpoints"]).arg(folder).args(more))
    };
    let (straight, resumed) = (bench.path().join("straight"), bench.path().join("resumed"));
    let printed = train(&straight, &[]);
    assert_eq!(printed.lines().count(), 10);

    let first_part = train(&resumed, &["epochs=4"]);
    fs::create_dir(resumed.join("epoch-5.partial")).unwrap();
    fs::write(resumed.join("epoch-5.partial/model.safetensors"), "cut short").unwrap();
    assert_eq!(first_part + &train(&resumed, &[]), printed);
    assert_identical(&resumed.join("epoch-10"), &straight.join("epoch-10"));
    assert_eq!(fs::read_dir(&resumed).unwrap().count(), 1);
}

#[test]
fn a_checkpoint_that_leaves_nothing_to_do_says_so_and_one_that_a_rank_lacks_is_refused() {
    let bench = Bench::new();
    let folders = [bench.path().join("first"), bench.path().join("second")];
    let trainer = |rank: usize, epochs: &str| {
        let mut command = bench.trainer();
        command.args(["hidden=8", epochs, "--checkpoints"]).arg(&folders[rank]);
        command
    };
    stdout(&mut trainer(0, "epochs=2"));
    assert!(stderr(&trainer(0, "epochs=2").output().unwrap()).contains("at epoch 2; raise epochs"));

    let group = new_group(2);
    on_each_rank(2, |rank| {
        let mut command = trainer(rank, "epochs=3");
        command.envs([("WORLD_SIZE", "2"), ("GLOO_SOCKET_IFNAME", "lo"), ("MASTER_ADDR", &group.master_addr)]);
        command.env("MASTER_PORT", group.master_port.to_string()).env("RANK", rank.to_string());
        assert_refused(&mut command, "ranks 0 and 1 would go on from different places");
    });
    assert!(folders[0].join("epoch-2").exists());
}

#[test]
fn bad_parameters_are_named() {
    let bench = Bench::new();
    for (arguments, expected) in [
        ("lr=-1", "\"lr\" is -1, but must be a number of at least 0"),
        ("batch_size=2.5", "\"batch_size\" is 2.5, but must be a whole number"),
        ("model=lstm", "\"model\" is \"lstm\", but must be mlp, convnet, resnet or"),
        ("hidden=[8,0]", "\"hidden\" is [8,0]"),
        ("hidden=[8] layers=2", "\"layers\" needs one width"),
        ("model=convnet channels=[1,1,1,1,1]", "\"channels\" is [1, 1, 1, 1, 1]"),
        ("_helper=1 batch_size=32.0 learning_rate=0.1", "nothing reads the parameter \"learning_rate\""),
    ] {
        assert_refused(bench.trainer().args(arguments.split(' ')), expected);
    }
    assert_refused(bench.trainer().envs([("WORLD_SIZE", "2"), ("RANK", "2")]), "RANK is \"2\"");
}

#[test]
fn a_damaged_or_missing_data_file_is_named() {
    let bench = Bench::new();
    let file = bench.path().join("t10k-images-idx3-ubyte");
    fs::write(&file, &fs::read(&file).unwrap()[..1000]).unwrap();
    assert_refused(&mut bench.trainer(), "t10k-images-idx3-ubyte is not a whole IDX file");
    fs::remove_file(&file).unwrap();
    assert_refused(&mut bench.trainer(), "t10k-images-idx3-ubyte or its .gz");
}
