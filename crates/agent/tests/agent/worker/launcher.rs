//! One process that starts the pod's ranks itself.

use serde_json::json;

use super::*;

const RANKS: [u32; 2] = [2, 3];

fn external(setup: &mut Setup) {
    (setup.external_launcher, setup.shape.ranks_per_pod) = (true, 2);
}

fn start_ranks(worker: &mut Worker, launch: &Launch, warm: bool) {
    for rank in RANKS {
        assert_eq!(worker.at(0, rank).prepare(launch.clone()), Event::Prepared { warm });
    }
    // The head last, so that the other has to wait for it.
    for rank in RANKS.into_iter().rev() {
        worker.at(0, rank).send(&Command::Start { master_port: 29500, warm });
    }
}

fn finish_ranks(worker: &mut Worker) {
    for rank in RANKS {
        worker.at(0, rank).send(&Command::Finish);
    }
    assert_eq!(RANKS.map(|rank| worker.at(0, rank).event()), [Event::Finished, Event::Finished]);
    assert_eq!(worker.files_of_runs(), [""; 0]);
}

#[test]
fn a_launcher_starts_once_its_ranks_report_apart_and_its_exit_is_theirs() {
    let script = "echo $PET_NNODES $PET_NPROC_PER_NODE $PET_NODE_RANK $PET_MASTER_ADDR $PET_MASTER_PORT ${RANK-unset}
        for rank in 2 3; do RANK=$rank cultivar-agent report note=from$rank & done; wait; report a=1; exit 5";
    let mut worker = Worker::with_setup(script, external);
    start_ranks(&mut worker, &launch(), false);
    assert_eq!(RANKS.map(|rank| worker.at(0, rank).note()), ["from2", "from3"]);
    for rank in RANKS {
        let exit = worker.at(0, rank).exited();
        assert_eq!(exit.failure.unwrap(), "exited with code 5");
        assert!(exit.output.contains("RANK is not set"), "{}", exit.output);
    }
    finish_ranks(&mut worker);
    assert_eq!(worker.read("store/tour/tour-0/worker_2/stdout.log"), "2 2 1 127.0.0.2 29500 unset\n");
}

#[test]
fn a_launcher_that_cannot_start_fails_every_rank() {
    let mut worker = Worker::joined(&["torchrnu"], external);
    start_ranks(&mut worker, &launch(), false);
    for rank in RANKS {
        assert!(worker.at(0, rank).exited().failure.unwrap().contains("command not found: torchrnu"));
    }
    finish_ranks(&mut worker);
}

#[test]
fn torchruns_ranks_are_kept_together_and_the_first_to_fail_is_named_with_its_own_words() {
    // Alone, since the test has no pod 0. The ranks are therefore renumbered.
    let torchrun = "unset PET_NNODES PET_NODE_RANK PET_MASTER_ADDR PET_MASTER_PORT
        exec \"$0\" -m torch.distributed.run --local-addr=127.0.0.1 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0 \
            --no-python \"$0\" -c \"$1\"";
    let program = r#"
import os, time
os.environ["RANK"] = str(2 + int(os.environ["LOCAL_RANK"]))
import cultivar
def train(trial):
    (trial.output_dir / "own").write_text(f"{trial.name} {trial.rank}")
    trial.report({"note": os.getpid()})
    if trial.params.get("fail"):
        time.sleep(600) if trial.rank == 2 else {}["no such layer"]
cultivar.run(train)
"#;
    let mut worker = Worker::joined(&["sh", "-c", torchrun, &python(), program], |setup| {
        external(setup);
        setup.reuse_processes = true;
    });
    start_ranks(&mut worker, &launch_of("a"), false);
    let pids = RANKS.map(|rank| worker.at(0, rank).note());
    for rank in RANKS {
        worker.at(0, rank).succeeded();
    }
    finish_ranks(&mut worker);

    start_ranks(&mut worker, &Launch { params: [("fail".into(), json!(true))].into(), ..launch_of("b") }, true);
    assert_eq!(RANKS.map(|rank| worker.at(0, rank).note()), pids);
    let [bystander, culprit] = RANKS.map(|rank| worker.at(0, rank).exited());
    assert_eq!(culprit.failure.unwrap(), "exited with code 1");
    assert!(culprit.output.ends_with("KeyError: 'no such layer'"), "{}", culprit.output);
    assert_eq!(bystander.failure.unwrap(), "was ended by its launcher when rank 3 exited with code 1");
    assert!(culprit.at_ms < bystander.at_ms);
    finish_ranks(&mut worker);
    for (trial, rank) in [("a", 2), ("a", 3), ("b", 2), ("b", 3)] {
        assert_eq!(worker.read(&format!("store/tour/{trial}/worker_{rank}/own")), format!("{trial} {rank}"));
    }
}
