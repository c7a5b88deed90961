//! Several trials, and several ranks of each, in one pod.

use cultivar_protocol::peer::Source;

use super::*;

/// In the order of slot and rank, for pod 1 of 2.
const SEATS: [(u32, u32, &str); 4] = [(0, 2, "a"), (0, 3, "a"), (1, 2, "b"), (1, 3, "b")];

fn packed(script: &str) -> Worker {
    Worker::with_setup(script, |setup| setup.shape = Shape { replicas: 2, ranks_per_pod: 2, slots: 2 })
}

#[test]
fn each_seat_has_its_own_rank_folders_and_restore() {
    let mut worker = packed(
        "echo $CULTIVAR_TRIAL $RANK >own; note $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK $WORLD_SIZE $CULTIVAR_HOSTS
        cat own $CULTIVAR_RESTORE_DIR/w",
    );
    for (slot, rank, trial) in SEATS {
        fs::create_dir_all(worker.path(&format!("store/{trial}"))).unwrap();
        fs::write(worker.path(&format!("store/{trial}/w")), format!("weights of {trial}")).unwrap();
        worker.at(slot, rank).start(Launch { source: Some(Source::Initial(trial.into())), ..launch_of(trial) });
        assert_eq!(worker.held_note(), format!("{}/2 1 4 127.0.0.2,127.0.0.1", rank - 2));
    }
    // Each goes on only after those before it have cleared up.
    for (slot, rank, trial) in SEATS {
        worker.at(slot, rank).send(&CONTINUE);
        assert_eq!(worker.succeeded(), format!("{trial} {rank}\nweights of {trial}"));
        worker.finish_seat();
        assert_eq!(worker.read(&format!("store/tour/{trial}/worker_{rank}/own")), format!("{trial} {rank}\n"));
    }
    assert_eq!(fs::read_dir(worker.path("home/trials")).unwrap().count(), 0);
    assert_eq!(worker.files_of_runs(), [""; 0]);
}

#[test]
fn a_run_takes_its_own_leftovers_with_it_and_no_other_seats() {
    let mut worker = packed(
        "orphan() { setsid \"$@\" >/dev/null & echo $!; }; note $(orphan sleep 600) $(orphan env -i sleep 600) $$; sleep 600",
    );
    let [first, second] = [(0, "a"), (1, "b")].map(|(slot, trial)| {
        worker.at(slot, 2).start(launch_of(trial));
        let pids: Vec<_> = worker.note().split(' ').map(String::from).collect();
        let is_sleeping = |pid: &String| fs::read_to_string(format!("/proc/{pid}/comm")).unwrap() == "sleep\n";
        eventually("the orphans to settle", || pids[..2].iter().all(is_sleeping).then_some(()));
        pids
    });
    worker.at(0, 2).send(&Command::Kill);
    assert_eq!(worker.exited().failure.unwrap(), "was killed by SIGKILL");
    worker.finish_seat();
    await_end_of(&first[0]);
    assert!(second.iter().all(|pid| is_running(pid)), "{second:?}");

    worker.at(1, 2).finish();
    for pid in first.iter().chain(&second) {
        await_end_of(pid);
    }
}

#[test]
fn the_pods_log_has_whole_lines_that_say_whose_they_are() {
    let mut worker = packed("printf 'start of '; note waiting; printf \"$CULTIVAR_TRIAL$RANK\\nunended\"");
    for (slot, rank, trial) in SEATS {
        worker.at(slot, rank).start(launch_of(trial));
        worker.held_note();
    }
    for (slot, rank, trial) in SEATS {
        worker.at(slot, rank).send(&CONTINUE);
        worker.succeeded();
        worker.finish_seat();
        let log = worker.read("log");
        for line in [format!("start of {trial}{rank}"), "unended".into()] {
            assert!(log.lines().any(|found| found == format!("[{trial} rank {rank}] {line}")), "{log}");
        }
        let stored = worker.read(&format!("store/tour/{trial}/worker_{rank}/stdout.log"));
        assert_eq!(stored, format!("start of {trial}{rank}\nunended"));
    }
}

#[test]
fn a_trial_that_moves_to_another_slot_waits_for_its_folder() {
    let mut worker = packed("echo run >>runs; note $(cat runs)");
    worker.start(launch());
    assert_eq!(worker.held_note(), "run");
    worker.at(1, 2).send(&Command::Prepare(Box::new(Launch { run: Run { incarnation: 1, number: 2 }, ..launch() })));
    worker.at(0, 2).finish_seat();
    assert_eq!(worker.at(1, 2).event(), Event::Prepared { warm: false });
    worker.send(&Command::Start { master_port: 29500, warm: false });
    assert_eq!(worker.held_note(), "run run");
}
