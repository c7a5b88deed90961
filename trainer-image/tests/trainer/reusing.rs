//! `workers.reuse: Process`.

use std::{
    fs,
    io::Write,
    os::unix::net::{UnixListener, UnixStream},
    path::PathBuf,
    process::{Child, Stdio},
    sync::Mutex,
};

use cultivar_protocol::process::{REUSE_VAR, Reply, Request};
use cultivar_trainer::{Kept, Membership};
use serde_json::json;

use crate::harness::{Bench, SOCKET, Script, assert_identical, new_group, on_each_rank};

/// A process, started for its first trial, and the connection on which it waits for its next.
#[derive(Default)]
struct Worker(Option<(Child, UnixStream)>);

impl Worker {
    fn serve(&mut self, bench: &Bench, script: &Script, membership: &Membership) -> (Vec<Request>, Vec<PathBuf>) {
        let folder = bench.new_folder();
        let listener = UnixListener::bind(folder.join(SOCKET)).unwrap();
        let variables = script.variables(membership, &folder);
        let child = if let Some((child, mut waiting)) = self.0.take() {
            let working_dir = folder.to_str().unwrap().into();
            writeln!(waiting, "{}", json!(Reply::Next { variables, working_dir })).unwrap();
            child
        } else {
            bench.trainer_with(variables).env(REUSE_VAR, "1").stdout(Stdio::null()).spawn().unwrap()
        };
        let (_, stream) = self.0.insert((child, listener.accept().unwrap().0));
        bench.answer(stream, script, membership.rank, &folder)
    }

    fn threads_and_files(&self) -> [usize; 2] {
        let id = self.0.as_ref().unwrap().0.id();
        ["task", "fd"].map(|kind| fs::read_dir(format!("/proc/{id}/{kind}")).unwrap().count())
    }

    fn dismiss(self) {
        let (mut child, mut waiting) = self.0.unwrap();
        writeln!(waiting, "{}", json!(Reply::Exit)).unwrap();
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn reused_processes_train_as_fresh_ones_do_and_keep_their_data_but_not_their_groups() {
    let bench = Bench::new();
    let script = Script::new(2, json!({"hidden": 8, "dropout": 0.3, "batch_size": 33, "epochs": 2}));
    let clone = |donor: &PathBuf| script.clone().with("lr", 0.02).restoring(donor, 1);
    let fresh = bench.train(&script);
    let fresh_clone = bench.train(&clone(&fresh.checkpoints[0]));

    let workers: [Mutex<Worker>; 2] = Default::default();
    // `leader` is the worker that gets rank 0.
    let serve = |script: &Script, leader: usize| {
        let group = new_group(2);
        let serve = |rank: usize| {
            workers[(leader + rank) % 2].lock().unwrap().serve(&bench, script, &Membership { rank, ..group.clone() })
        };
        on_each_rank(2, serve).remove(0)
    };
    let held = || workers[0].lock().unwrap().threads_and_files();

    // It differs in all that a process could remember, and ends in the middle of an epoch.
    let other = json!({
        "model": "convnet", "channels": 2, "optimizer": "sgd", "precision": "bfloat16", "train_examples": 64,
        "batch_size": 16,
    });
    let (requests, _) = serve(&Script { seed: 7, interrupt: Some((1, 1)), ..Script::new(2, other) }, 0);
    assert!(matches!(requests[..], [Request::Report { .. }, Request::SaveAndLeave { .. }]));
    let after_one = held();
    fs::remove_file(bench.path().join("train-images-idx3-ubyte")).unwrap();

    for (script, expected, leader) in
        [(&clone(&fresh.checkpoints[0]), &fresh_clone, 0), (&script, &fresh, 1), (&script, &fresh, 0)]
    {
        let (requests, checkpoints) = serve(script, leader);
        assert_eq!(requests, expected.requests);
        assert_identical(checkpoints.last().unwrap(), expected.last_checkpoint());
    }
    // A group has three threads and as many files. The rendezvous has one of each, which end by themselves.
    assert!(held().iter().zip(after_one).all(|(now, then)| *now <= then + 1), "{after_one:?}, then {:?}", held());
    for worker in workers {
        worker.into_inner().unwrap().dismiss();
    }
}

#[test]
fn a_kept_value_is_made_again_for_another_key_and_after_a_failure() {
    let mut kept = Kept::default();
    let mut get = |key, made: Result<u8, ()>| kept.get(key, |_| made).copied();
    assert_eq!(get("a", Ok(1)), Ok(1));
    assert_eq!(get("a", Ok(2)), Ok(1));
    assert_eq!(get("b", Err(())), Err(()));
    assert_eq!(get("b", Ok(3)), Ok(3));
    assert_eq!(get("a", Ok(4)), Ok(4));
}
