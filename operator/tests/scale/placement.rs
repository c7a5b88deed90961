use cultivar_api::Trial;
use cultivar_operator::view::TrialExt;
use cultivar_protocol::control::Directive;
use serde_json::json;

use crate::{parameters, rig::Rig};

#[test]
fn a_slot_that_was_given_out_twice_stays_with_the_trial_that_has_started() {
    let (search, stop) = (json!({"samples": 2}), json!({"iterations": 1000}));
    let mut rig = Rig::new(json!({"parameters": parameters(1), "search": search, "stop": stop}));
    rig.stalled = |trial| trial == "tour-0";
    (0..10).for_each(|_| rig.step(10));
    assert_eq!(rig.directives(), [("tour-0", Directive::Continue), ("tour-1", Directive::Continue)].into());

    let trials = &rig.api.memory.trials;
    let [mut late, started] = ["tour-0", "tour-1"].map(|name| Trial::clone(&trials.get("team", name).unwrap()));
    late.state_mut().worker = started.worker().cloned();
    rig.api.save(trials, &late);
    (0..2).for_each(|_| rig.step(10));
    assert_eq!(rig.directives(), [("tour-0", Directive::Leave), ("tour-1", Directive::Continue)].into());
}
