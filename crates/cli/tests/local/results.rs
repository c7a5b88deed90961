//! `download`, `export --trials` and `importance`.

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::machine::{Machine, STEPS, TWO_GAINS, wait_for};

const RUN: &str = "run --local tour.yaml";
const STORE: &str = "--store cultivar-results";

fn files(machine: &Machine, folder: &str) -> Vec<String> {
    let mut find = Command::new("find");
    let listed = find.arg(machine.path(folder)).args(["-type", "f", "-printf", "%P\n"]).output().unwrap().stdout;
    let mut files: Vec<_> =
        str::from_utf8(&listed).unwrap().lines().filter(|it| !it.starts_with('.')).map(Into::into).collect();
    files.sort();
    files
}

#[test]
fn an_unchanged_scripts_model_is_found_and_fetched_by_trial_rank_and_glob() {
    let machine = Machine::new();
    let script = r#"mkdir -p out; seq 700000 > "out/a model.pt"; echo "$RANK" > notes.txt; cultivar-agent report sum=$PARAM_gain"#;
    machine.experiment(&[TWO_GAINS, "\n    workers: {processesPerPod: 2}"].concat(), "{}", script);
    machine.succeeds(RUN);
    machine.fails(&format!("best {STORE} --download model"), "worker_0/out/a model.pt (4.57 MiB)");
    machine.fails(&format!("best {STORE} --download model"), "download ctrial/tour-1 DIR --store cultivar-results");

    let download = |line: &str| machine.succeeds(&format!("download {line} {STORE}")).stderr;
    download("tour some --trial 1 --rank 1 --include *.pt --include result.* --include *.txt --exclude notes.*");
    assert_eq!(files(&machine, "some"), ["tour-1/result.json", "tour-1/worker_1/out/a model.pt"]);
    download("ctrial/tour-0 one --rank 0 --exclude out/**");
    let results = ["events.out.tfevents.000000.cultivar", "params.json", "progress.csv", "result.json"];
    let own = ["notes.txt", "stderr.log", "stdout.log"].map(|name| format!("worker_0/{name}"));
    let expected = results.into_iter().chain(own.iter().map(String::as_str)).map(|name| format!("tour-0/{name}"));
    let stored = |file: &String| {
        file.contains("tfevents") || machine.path(format!("cultivar-results/default/tour/{file}")).exists()
    };
    assert_eq!(files(&machine, "one"), expected.filter(stored).collect::<Vec<_>>());

    download("tour all");
    for file in files(&machine, "all").iter().filter(|file| !file.contains("tfevents")) {
        let [ours, theirs] =
            ["all", "cultivar-results/default/tour"].map(|it| fs::read(machine.path(it).join(file)).unwrap());
        assert!(ours == theirs, "{file}");
    }
    fs::remove_file(machine.path("all/tour-0/params.json")).unwrap();
    machine.write("cultivar-results/default/tour/tour-1/worker_0/notes.txt", "changed");
    assert!(download("tour all").contains("Downloaded 2 new files"));
    assert_eq!(machine.lines("all/tour-1/worker_0/notes.txt"), ["changed"]);

    machine.fails(&format!("download tour all --trial 7 {STORE}"), "tour has no trial 7");
    machine.write("mine/thesis.txt", "");
    machine.fails(&format!("download tour mine {STORE}"), "cannot download to mine: it is not empty");
    machine.write("all/.cultivar/source", "other with the seed 1");
    machine.fails(&format!("download tour all {STORE}"), "it holds another search");
}

#[test]
fn one_tensorboard_follows_a_download_and_has_the_hparams() {
    let machine = Machine::new();
    machine.experiment(
        &TWO_GAINS.replace("]}]", "]}, {name: kind, value: '007'}, {name: on, value: false}]"),
        "{}",
        STEPS,
    );
    let runner = machine.start(RUN);
    machine.wait_at_the_gate();
    let follower = machine.start(&format!("download tour copy --follow {STORE}"));
    wait_for("the folder", || machine.path("copy/tour-1").exists().then_some(()));

    let mut python = Command::new(env::var_os("CULTIVAR_PYTHON").expect("./dev test sets it"));
    python.args(["-c", include_str!("watch_tensorboard.py")]).arg(machine.path("copy"));
    let mut board = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (board.stdin.take().unwrap(), BufReader::new(board.stdout.take().unwrap()).lines());
    let mut shown = move |points: u8| {
        writeln!(input, "{points}").unwrap();
        serde_json::from_str::<Value>(&output.next().unwrap().unwrap()).unwrap()
    };
    assert_eq!(shown(2)["tour-1"], json!([{"gain": 10.0, "kind": "007", "on": false}, [10.0, 20.0], 20.0]));
    machine.write("open", "");
    assert_eq!([runner.wait().code, follower.wait().code], [Some(0); 2]);
    assert_eq!(shown(4)["tour-0"], json!([{"gain": 1.0, "kind": "007", "on": false}, [1.0, 2.0, 3.0, 4.0], 4.0]));
    assert_eq!(machine.lines("copy/tour-0/result.json").len(), 4);
    drop(shown);
    board.wait().unwrap();
}

#[test]
fn a_search_whose_trial_waits_to_be_retried_is_never_called_suspended() {
    let machine = Machine::new();
    machine.experiment("failures: {retries: 9}", "{}", r#"echo >> "$HERE/tries"; exit 1"#);
    let _runner = machine.start(RUN);
    wait_for("the first try", || machine.path("tries").exists().then_some(()));
    wait_for("the pause before another", || {
        let status = machine.read("status");
        assert_ne!(status["phase"], "Suspended", "{status}");
        (status["counts"]["paused"] == 1).then_some(())
    });
}

#[test]
fn each_trial_has_a_row_and_the_parameter_that_matters_is_named_with_its_edge() {
    let machine = Machine::new();
    let spec = "
        objective: {metric: f1, mode: max}
        parameters: [{name: width, grid: [2, 4, 8, 16]}, {name: idle, grid: [a, b, c, '=d']}]
        failures: {retries: 0}
        workers: {trialsPerGroup: 4}";
    let script = r#"[ "$PARAM_width$PARAM_idle" != "2=d" ] || exit 9; cultivar-agent report f1=$PARAM_width"#;
    machine.experiment(spec, "{}", script);
    machine.succeeds(RUN);

    let rows = machine.read("export --trials");
    let rows = rows.as_array().unwrap();
    let failed: Vec<_> = rows.iter().filter(|row| row["phase"] == "Failed").collect();
    assert_eq!((rows.len(), failed.len()), (16, 1));
    let found = ["cause", "exit_code", "score", "config"].map(|field| &failed[0][field]);
    assert_eq!(json!(found), json!(["Exit", 9, null, {"width": 2, "idle": "=d"}]));
    assert!(
        rows.iter().all(|row| row["pod_seconds"].is_number() && row["metrics"]["f1"].as_f64() == row["score"].as_f64()),
        "{rows:?}"
    );
    let table = machine.succeeds(&format!("export --trials {STORE}")).stdout;
    assert!(
        table.starts_with("trial_id,phase,score,") && table.contains(",metrics/f1,config/idle,config/width\n"),
        "{table}"
    );
    assert!(table.lines().count() == 17 && table.contains(",'=d,2\n"), "{table}");

    let found = machine.read("importance");
    assert_eq!(
        json!([found["trials"], found["importances"][0]["parameter"], found["caveat"]]),
        json!([15, "width", null])
    );
    assert!(found["importances"][0]["share"].as_f64() > Some(0.9), "{found}");
    let hint = machine.succeeds(&format!("importance {STORE}")).stderr;
    assert!(hint.contains("the best trials have width at its upper end; try values above 16\n"), "{hint}");
}
