use cultivar_model::{Ending, Params, StoredTrial};
use cultivar_protocol::control::{Assignment, Directive};
use serde_json::json;

use super::sim::{Lane, Sim, assignment, checkpoint, run};

fn rate(value: u32) -> Params {
    [("lr".to_owned(), value.into())].into()
}

/// The first run of a Trial with this UID, which the operator takes for new.
fn first_run(uid: &str, lr: u32) -> Assignment {
    let record = json!({"spec": {"parameters": rate(lr)}, "status": {"run": 1, "origin": uid}});
    Assignment { uid: uid.into(), params: rate(lr), record, ..assignment("a", 1) }
}

fn leave(sim: &mut Sim, score: f64) {
    sim.order(|orders| orders.assignments[0].directive = Directive::Leave);
    sim.train(&[score]);
    assert_eq!(sim.ending(), Some(&Ending::Left));
}

fn rates_of_rows(sim: &Sim) -> Vec<Params> {
    sim.store.trials["a"].rows.iter().map(|row| row.params.clone()).collect()
}

#[test]
fn later_orders_do_not_relabel_a_run() {
    let mut sim = Sim::running(1, |_| {});
    sim.train(&[1.0]);
    sim.order(|orders| orders.assignments[0].params = rate(9));
    sim.train(&[2.0]);
    assert_eq!(rates_of_rows(&sim), [rate(1), rate(1)]);
    assert_eq!(sim.progress().best.as_ref().unwrap().params, rate(1));
}

#[test]
fn going_on_with_other_parameters_is_recorded_as_a_clone_of_oneself() {
    let mut sim = Sim::running(1, |_| {});
    leave(&mut sim, 5.0);
    sim.assign(assignment("a", 2));
    leave(&mut sim, 4.0);
    sim.assign(Assignment { params: rate(2), ..assignment("a", 3) });

    let [entry] = &sim.store.trials["a"].clones[..] else { panic!("{:?}", sim.store.trials["a"].clones) };
    assert_eq!((entry.after, &entry.donor, entry.donor_iteration), (run(1), &checkpoint("a", 1, 1), 1));
    assert_eq!((&entry.donor_parameters, &entry.parameters), (&rate(1), &rate(2)));
    assert_eq!(rates_of_rows(&sim), [rate(1), rate(2)]);
    assert_eq!(sim.progress().best.as_ref().unwrap().params, rate(1));
}

#[test]
fn a_trial_that_was_made_again_touches_nothing_and_tells_what_the_folder_holds() {
    for damaged in [false, true] {
        let mut sim = Sim::new(1, |_| {});
        sim.assign(first_run("first", 1));
        leave(&mut sim, 5.0);
        sim.store.trial("a").stored.take_if(|_| damaged);
        let before = sim.store.clone();

        sim.assign(first_run("second", 9));
        assert_eq!((&sim.store, sim.starts()), (&before, 1));
        let found: &StoredTrial = sim.status().found.as_ref().unwrap();
        let record = found.typed_record().unwrap();
        assert_eq!((record.parameters(), record.salvaged, found.run), (&rate(1), damaged, run(1)));
    }
}

#[test]
fn other_code_trains_only_once_the_operator_knows_where_it_takes_over() {
    for (since, starts) in [(1, 1), (2, 0)] {
        let mut sim = Sim::running(1, |_| {});
        sim.train(&[1.0, 2.0]);
        sim.crash();
        let spans = json!([{"after": 0, "run": 0, "template": "old"}, {"after": 1, "run": since, "template": "new"}]);
        let record = json!({"spec": {"parameters": rate(1)}, "status": {"run": 2, "revisions": spans}});
        sim.assign(Assignment { params: rate(1), record, ..assignment("a", 2) });
        sim.stall(Lane::Operator);
        sim.pass(1000);
        assert_eq!(sim.starts(), starts);
        sim.unstall(Lane::Operator);
        assert_eq!((sim.starts(), sim.progress().from), (1, Some(2)));
    }
}
