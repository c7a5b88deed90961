//! The lineage of a population's models.

use std::collections::HashMap;

use cultivar_protocol::{CheckpointRef, CloneEntry, Run};
use kube::ResourceExt;
use serde::Serialize;
use serde_json::Value;

use super::{
    TrialHistory,
    columns::{ParameterColumn, cells},
};
use crate::provenance::Records;

/// One model's stay in one trial: from the start or a clone, until the next clone or the end.
#[derive(Serialize)]
pub struct Branch {
    /// An index into the trials.
    trial: usize,
    /// How many of the trial's branches came before.
    turn: usize,
    /// An index into the branches, always of an earlier one.
    parent: Option<usize>,
    /// In iterations done.
    from: u64,
    to: u64,
    parameters: Vec<Value>,
    /// A clone took its place.
    replaced: bool,
    /// The trial's score was reached here.
    scored: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changes: Vec<Change>,
}

/// The model stayed in its trial, and went on with other parameters.
#[derive(Serialize)]
struct Change {
    /// In iterations done.
    from: u64,
    parameters: Vec<Value>,
}

/// The branches in an order in which, drawn one under the other, no lines cross. Empty if nothing was cloned
/// or changed.
pub fn tree(trials: &[&TrialHistory], columns: &[ParameterColumn]) -> Vec<Branch> {
    let (clones, changes): (Vec<_>, Vec<_>) = trials.iter().map(|trial| records_that_took(trial)).unzip();
    if clones.iter().chain(&changes).all(Vec::is_empty) {
        return Vec::new();
    }
    // Each trial's first branch, and its clones.
    let mut lives = HashMap::new();
    let mut first = 0;
    for (history, clones) in trials.iter().zip(&clones) {
        lives.insert(history.trial.name_any(), (first, clones));
        first += clones.len() + 1;
    }
    let branch_of = |checkpoint: &CheckpointRef| {
        let (first, clones) = lives.get(&checkpoint.trial)?;
        Some(first + clones_before(clones, checkpoint.id.run))
    };

    let mut branches = Vec::new();
    for (trial, (history, clones)) in trials.iter().zip(&clones).enumerate() {
        let status = history.trial.status.as_ref();
        let best = status.and_then(|status| CheckpointRef::from_folder(status.best.as_ref()?.checkpoint.as_ref()?));
        let scored = best.map_or(clones.len(), |best| clones_before(clones, best.id.run));
        let changes_in = |turn| changes[trial].iter().filter(move |change| clones_before(clones, change.after) == turn);
        let born = match (changes_in(0).next(), clones.first()) {
            (Some(change), _) => &change.donor_parameters,
            (None, Some(clone)) => &clone.previous_parameters,
            (None, None) => history.trained_with(),
        };
        for (turn, origin) in [None].into_iter().chain(clones.iter().map(Some)).enumerate() {
            let from = origin.map_or(0, |clone| clone.donor_iteration);
            let next = clones.get(turn);
            branches.push(Branch {
                trial,
                turn,
                parent: origin.and_then(|clone| branch_of(&clone.donor)),
                from,
                to: next.map_or(status.map_or(0, |status| status.iteration), |clone| clone.iteration).max(from),
                parameters: cells(columns, origin.map_or(born, |clone| &clone.parameters)),
                replaced: next.is_some(),
                scored: turn == scored,
                changes: lasting(changes_in(turn).copied(), columns),
            });
        }
    }
    arrange(branches)
}

/// The trial's clones, and its changes of parameters.
fn records_that_took(history: &TrialHistory) -> (Vec<&CloneEntry>, Vec<&CloneEntry>) {
    let Records { mut clones, changes } = Records::of(&history.trial.name_any(), &history.clones);
    clones.retain(|clone| clone.abandoned.is_none());
    (clones, changes)
}

/// A trial that goes back to an earlier checkpoint undoes the changes since then.
fn lasting<'a>(entries: impl Iterator<Item = &'a CloneEntry>, columns: &[ParameterColumn]) -> Vec<Change> {
    let mut changes = Vec::<Change>::new();
    for entry in entries {
        changes.retain(|earlier| earlier.from < entry.donor_iteration);
        changes.push(Change { from: entry.donor_iteration, parameters: cells(columns, &entry.parameters) });
    }
    changes
}

fn clones_before(clones: &[&CloneEntry], run: Run) -> usize {
    clones.partition_point(|clone| clone.after < run)
}

/// Depth first, with the latest child nearest to its parent.
fn arrange(branches: Vec<Branch>) -> Vec<Branch> {
    let mut children = vec![Vec::new(); branches.len()];
    let mut by_start: Vec<_> = (0..branches.len()).collect();
    by_start.sort_by_key(|&index| branches[index].from);
    for &index in &by_start {
        if let Some(parent) = branches[index].parent {
            children[parent].push(index);
        }
    }
    // Roots come first. What they don't lead to is a circle of damaged records, which is cut where it is entered.
    by_start.sort_by_key(|&index| branches[index].parent.is_some());
    let mut stack: Vec<_> = by_start.into_iter().rev().map(|index| (index, None)).collect();
    let mut waiting: Vec<_> = branches.into_iter().map(Some).collect();
    let mut arranged = Vec::new();
    while let Some((index, parent)) = stack.pop() {
        if let Some(branch) = waiting[index].take() {
            stack.extend(children[index].iter().map(|&child| (child, Some(arranged.len()))));
            arranged.push(Branch { parent, ..branch });
        }
    }
    arranged
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes each branch's parent and start, and gives each one's former index and new parent.
    fn arranged(branches: &[(Option<usize>, u64)]) -> Vec<(usize, Option<usize>)> {
        let branch = |(trial, &(parent, from))| Branch {
            trial,
            turn: 0,
            parent,
            from,
            to: 9,
            parameters: Vec::new(),
            replaced: false,
            scored: false,
            changes: Vec::new(),
        };
        let arranged = arrange(branches.iter().enumerate().map(branch).collect());
        arranged.iter().map(|branch| (branch.trial, branch.parent)).collect()
    }

    #[test]
    fn a_later_child_lies_nearer_to_its_parent_than_an_earlier_one_and_its_offspring() {
        let branches = [(None, 0), (None, 0), (Some(0), 2), (Some(0), 6), (Some(2), 4)];
        assert_eq!(arranged(&branches), [(0, None), (3, Some(0)), (2, Some(0)), (4, Some(2)), (1, None)]);
    }

    #[test]
    fn records_that_lead_in_a_circle_still_make_a_tree() {
        assert_eq!(arranged(&[(Some(1), 2), (Some(0), 4)]), [(0, None), (1, Some(0))]);
    }
}
