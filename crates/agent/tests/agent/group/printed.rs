//! Programs that only print their metrics.

use cultivar_model::{Ending, RunState};
use cultivar_protocol::{
    Settings, StdoutRule,
    control::{Assignment, Barrier, Directive, Need},
};

use super::{Group, assignment, round_at};

fn printing(script: &str, adjust: impl FnOnce(&mut Settings)) -> Group {
    Group::start(script, |settings| {
        settings.stdout = Some(StdoutRule { objective: "score".into(), ..StdoutRule::default() });
        adjust(settings);
    })
}

#[test]
fn every_line_of_rank_0_counts_once_however_fast_it_exits() {
    let script = r#"
        printf 'objective=score\n\377\376 score=1\r\n\r 50%%|# | [score=7]\rscore=2\n'
        head -c 300000 /dev/zero | tr '\0' x; echo " score=7"
        seq -f score=%g 3 999; printf '{"score": 1000}'"#;
    let mut group = printing(script, |_| {});
    group.assign(assignment("a", 1, 1));
    assert_eq!(group.ending(), Ending::Completed);
    assert_eq!(group.scores("a"), (1..=1000).map(f64::from).collect::<Vec<_>>());
}

#[test]
fn lines_on_stderr_count_and_come_before_a_failure() {
    let mut group = printing("[ $RANK = 0 ] || exec sleep 600; seq -f INFO:root:score=%g 3 >&2; exit 4", |_| {});
    group.assign(assignment("a", 1, 1));
    let end = group.wait_for(|trial| matches!(trial.state, RunState::Ended { .. }));
    let RunState::Ended { ending: Ending::Failed(failure), .. } = end.state else { panic!("{end:?}") };
    assert_eq!((failure.cause.as_str(), end.progress.unwrap().iteration), ("rank 0 exited with code 4", 3));
}

#[test]
fn the_iteration_limit_and_a_stop_rule_end_a_program_that_would_print_for_ever() {
    let script = "[ $RANK = 1 ] || seq -f score=%.0f inf";
    let mut group = printing(script, |settings| settings.iterations = Some(3));
    group.assign(assignment("a", 1, 1));
    assert_eq!((group.ending(), group.scores("a")), (Ending::Completed, vec![1.0, 2.0, 3.0]));

    group.orders.settings.stop.when = vec!["score > 1".into()];
    group.assign(assignment("b", 1, 1));
    assert!(matches!(group.ending(), Ending::Stopped { .. }));
    assert_eq!(group.scores("b"), [1.0, 2.0]);
}

#[test]
fn a_program_leaves_cleanly_at_a_barrier_and_before_its_first_line() {
    let script =
        "trap 'echo terminated; exit 9' TERM; seq -f score=%g $PARAM_gain; touch $TEST_DIR/$CULTIVAR_TRIAL$RANK
        sleep 600 & wait";
    let mut group = printing(script, |_| {});
    let barrier = Some(Barrier { need: Need::Score, ..round_at(2) });
    for (trial, lines) in [("a", 5), ("b", 0)] {
        let run = Assignment { barrier, ..assignment(trial, 1, lines) };
        group.assign(run.clone());
        group.wait_for(|trial| lines == 0 && trial.progress.is_some() || matches!(trial.state, RunState::Waiting(_)));
        super::eventually("both ranks", || {
            (0..2).all(|rank| group.path(&format!("{trial}{rank}")).exists()).then_some(())
        });
        group.assign(Assignment { directive: Directive::Leave, ..run });
        assert_eq!(group.ending(), Ending::Left);
        for rank in 0..2 {
            assert!(group.read(trial, &format!("worker_{rank}/stdout.log")).ends_with("terminated\n"));
        }
    }
    assert_eq!(group.scores("a"), [1.0, 2.0]);
}
