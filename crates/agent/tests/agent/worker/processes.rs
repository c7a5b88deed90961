//! Starting a rank, and telling how it ended.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;

fn write_to_image(worker: &Worker, name: &str, content: &str, mode: u32) {
    let path = worker.path("image").join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_rank_gets_its_trial_in_variables() {
    let mut worker = Worker::with_command(&["env"]);
    let params = [("lr".into(), json!(0.5)), ("act".into(), json!("re lu")), ("n".into(), json!(32))].into();
    worker.start(Launch { params, iteration: 4, ..launch() });
    let output = worker.succeeded();

    let output_dir = worker.path("home/trials/tour-0/worker_1");
    let expected = format!(
        "CULTIVAR_TRIAL=tour-0;CULTIVAR_SEED=7;CULTIVAR_ITERATION=4;CULTIVAR_HOSTS=127.0.0.2,127.0.0.1;\
         CULTIVAR_PARAMS={};PARAM_lr=0.5;PARAM_act=re lu;PARAM_n=32;CULTIVAR_OUTPUT_DIR={};RANK=1;WORLD_SIZE=2;\
         LOCAL_RANK=0;LOCAL_WORLD_SIZE=1;MASTER_ADDR=127.0.0.2;MASTER_PORT=29500;GLOO_SOCKET_IFNAME=lo",
        json!({"act": "re lu", "lr": 0.5, "n": 32}),
        output_dir.display(),
    );
    for variable in expected.split(';') {
        assert!(output.lines().any(|line| line == variable), "no {variable} in\n{output}");
    }
    assert!(!output.contains(SETUP_VAR) && !output.contains("CULTIVAR_RESTORE_DIR"), "{output}");
}

#[test]
fn a_parameter_reaches_its_argument_with_no_shell_between() {
    let mut worker = Worker::with_command(&["printf", "[%s]", "--name=${params.name}", "${params.sizes}"]);
    let params = [("name".into(), json!("a b; $(id) '${params.sizes}'")), ("sizes".into(), json!([1, 2]))].into();
    worker.start(Launch { params, ..launch() });
    assert_eq!(worker.succeeded(), "[--name=a b; $(id) '${params.sizes}'][[1,2]]");
}

#[test]
fn a_failure_comes_with_its_code_or_signal_and_the_last_output() {
    for (ending, failure) in [
        ("exit 3", "exited with code 3"),
        ("kill -KILL $$", "was killed by SIGKILL"),
        ("kill -USR1 $$", "was killed by SIGUSR1"),
        ("kill -40 $$", "was killed by signal 40"),
    ] {
        let mut worker = Worker::with_script(&format!("seq 100000; echo no such layer >&2; {ending}"));
        worker.start(launch());
        let exit = worker.exited();
        assert_eq!(exit.failure.as_deref(), Some(failure));
        assert!(exit.output.len() <= 2048 && exit.output.ends_with("99999\n100000\nno such layer"), "{}", exit.output);
    }
}

#[test]
fn a_command_that_cannot_start_says_why() {
    for (program, cause) in [
        ("trian", "command not found: trian (PATH is "),
        ("/opt/none/train", "command not found: /opt/none/train"),
        ("./train", "./train is in "),
        ("${params.image}/data", "/image/data is not executable"),
        ("${params.image}/orphan", "the interpreter or loader that"),
    ] {
        let mut worker = Worker::with_command(&[program]);
        write_to_image(&worker, "train", "#!/bin/sh\n", 0o755);
        write_to_image(&worker, "data", "", 0o644);
        write_to_image(&worker, "orphan", "#!/opt/none/python\n", 0o755);
        worker.start(Launch { params: [("image".into(), json!(worker.path("image")))].into(), ..launch() });
        let failure = worker.exited().failure.unwrap();
        assert!(failure.starts_with("could not start: ") && failure.contains(cause), "{failure}");
        worker.finish();
    }
}

#[test]
fn a_script_that_only_the_images_folder_has_is_told_to_set_working_dir() {
    let module = ["sh", "-c", "echo No module named $1 >&2; exit 1", "-m", "lab", "lab.train"];
    for command in [&["sh", "train.sh"][..], &["sh", "-c", "true; sh train.sh --fast"], &module] {
        let mut worker = Worker::with_command(command);
        write_to_image(&worker, "train.sh", "true", 0o644);
        write_to_image(&worker, "lab/train.py", "", 0o644);
        worker.start(launch());
        let failure = worker.exited().failure.unwrap();
        assert!(failure.contains(&format!("set `workingDir: {}`", worker.path("image").display())), "{failure}");
    }
}

#[test]
fn with_working_dir_set_a_rank_starts_there_and_gets_no_such_hint() {
    let mut worker = Worker::unjoined(&["sh", "train.sh"], |setup| setup.keep_working_dir = true);
    worker.join("key");
    write_to_image(&worker, "train.sh", "echo $0; exit 1", 0o644);
    worker.start(launch());
    let exit = worker.exited();
    assert_eq!((exit.failure.as_deref(), exit.output.as_str()), (Some("exited with code 1"), "train.sh"));
}

#[test]
fn terminate_and_kill_reach_the_whole_process_group() {
    for (command, failure) in [(Command::Terminate, "was killed by SIGTERM"), (Command::Kill, "was killed by SIGKILL")]
    {
        let mut worker = Worker::with_script("sleep 600 & note $!");
        worker.start(launch());
        let child = worker.held_note();
        worker.send(&command);
        assert_eq!(worker.exited().failure.as_deref(), Some(failure));
        await_end_of(&child);
    }
}

#[test]
fn what_a_rank_leaves_behind_holds_nothing_up_and_ends_with_the_run() {
    let script = "sleep 600 & note $!; setsid sleep 600 & note $!; (while :; do echo chatter; done) & note $!";
    let mut worker = Worker::with_script(script);
    worker.start(launch());
    let left_behind = [worker.note(), worker.note(), worker.note()];
    worker.succeeded();
    worker.finish();
    for pid in left_behind {
        await_end_of(&pid);
    }
}

#[test]
fn an_orphan_is_adopted_and_reaped_while_the_rank_runs() {
    let mut worker = Worker::with_script("note $(sleep 600 >/dev/null & echo $!)");
    worker.start(launch());
    let orphan = worker.held_note();
    let status = fs::read_to_string(format!("/proc/{orphan}/status")).unwrap();
    assert!(status.contains(&format!("PPid:\t{}\n", worker.agent.id())), "{status}");
    kill(Pid::from_raw(orphan.parse().unwrap()), Signal::SIGKILL).unwrap();
    await_end_of(&orphan);
    worker.send(&CONTINUE);
    worker.succeeded();
}
