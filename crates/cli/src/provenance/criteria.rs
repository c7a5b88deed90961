//! Which trials meet `objective.constraints`, and which are on the front of `objective.others`.

use std::collections::BTreeSet;

use cultivar_api::{Experiment, Trial};
use cultivar_model::Front;

use super::state;
use crate::cluster::{index_order, name};

pub fn has_constraints(experiment: &Experiment) -> bool {
    experiment.spec.objective.as_ref().is_some_and(|objective| !objective.constraints.is_empty())
}

pub fn other_objectives(experiment: &Experiment) -> impl Iterator<Item = &str> {
    experiment.spec.objective.iter().flat_map(|objective| &objective.others).map(|other| other.metric.as_str())
}

pub fn has_front(experiment: &Experiment) -> bool {
    other_objectives(experiment).next().is_some()
}

/// True if it has a score, which only a feasible result gives. Otherwise, what its latest report says.
pub fn is_feasible(trial: &Trial) -> Option<bool> {
    state(trial).best.as_ref().map(|_| true).or_else(|| state(trial).assessment.as_ref()?.feasible)
}

/// The names of all on the front, of which status may list only some. `trials` are all of the Experiment's.
pub fn front<'a>(experiment: &Experiment, trials: impl IntoIterator<Item = &'a Trial>) -> BTreeSet<&'a str> {
    let Some(objective) = experiment.spec.objective.as_ref().filter(|_| has_front(experiment)) else {
        return [].into();
    };
    let (criteria, mut front, mut trials) = (experiment.spec.criteria(), Front::default(), Vec::from_iter(trials));
    trials.sort_by_key(|trial| index_order(name(*trial)));
    for (ordinal, trial) in (0..).zip(trials) {
        if let Some(best) = &state(trial).best {
            front.add(criteria.rate(objective.mode, best.value, &best.others, Vec::new()), ordinal, name(trial));
        }
    }
    front.members().copied().collect()
}
