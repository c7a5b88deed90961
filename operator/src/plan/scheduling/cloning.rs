//! PBT and PB2. Entries are frozen in Trials, then the clones are written, and only then does anyone leave.

use std::sync::Arc;

use cultivar_api::{CloneRecord, Entry, Trial, UnsavedClone};
use cultivar_model::{CheckpointRef, same_parameters};
use cultivar_tuning::{
    Params,
    scheduler::{self, Exploit, Member, Newcomer, Population, Scheduler, rank_members},
};

use super::{barrier, joining, recording};
use crate::{
    plan::{
        population::still_to_create,
        step::{Edit, Event, Step},
    },
    text::{describe_changes, rounded},
    view::{TrialExt, View, evidence},
};

/// A trial as the scheduler compares it.
struct Contestant<'a> {
    trial: &'a Arc<Trial>,
    index: u64,
    entry: &'a Entry,
    /// Those that earned the entry's score.
    params: Params,
    /// It has a checkpoint, which they trained. One from before an edit would be passed on under the wrong values.
    can_donate: bool,
    trail: Vec<scheduler::Step>,
}

impl<'a> Contestant<'a> {
    fn of(view: &View, trial: &'a Arc<Trial>) -> Option<Self> {
        let entry = trial.entry().or(trial.record().last.as_ref())?;
        let saved_by = entry.checkpoint.as_deref().and_then(CheckpointRef::from_folder).map(|it| it.id.run.number);
        Some(Self {
            trial,
            index: view.ordinal(trial),
            entry,
            can_donate: saved_by.is_some_and(|run| trial.state().edit.as_ref().is_none_or(|edit| run > edit.run)),
            params: view.typed(trial.parameters()),
            trail: trial.record().trail(),
        })
    }

    fn member(&self) -> Member<'_> {
        let Self { index, entry, params, can_donate, trail, .. } = self;
        Member { index: *index, score: entry.score, has_checkpoint: *can_donate, params, trail }
    }

    fn newcomer(&self, view: &View) -> Newcomer<'_> {
        let is_chosen = !view.compiled.is_searched(self.trial) || self.trial.state().edit.is_some();
        Newcomer { index: self.index, chosen: is_chosen.then_some(&self.params) }
    }
}

fn population(view: &View) -> Option<&Population> {
    match view.scheduler().filter(|_| view.is_open())? {
        Scheduler::Population(population) => Some(population),
        _ => None,
    }
}

/// The trials whose decision is due: each as it arrives or, in step, the earliest round once all its members have.
fn due<'a>(view: &'a View, population: &Population) -> Vec<&'a Arc<Trial>> {
    // One that is being stopped has left the barrier, as an ended one has.
    let members = || view.live_trials().filter(|trial| !trial.is_to_stop());
    if !population.synchronous {
        return members().filter(|trial| trial.entry().is_some()).collect();
    }
    let earliest = members().map(|trial| trial.decisions()).min();
    let round: Vec<_> = members().filter(|trial| Some(trial.decisions()) == earliest).collect();
    let complete = round.iter().all(|member| member.entry().is_some()) && still_to_create(view) == 0;
    if complete { round } else { Vec::new() }
}

pub fn write_clones(view: &View) -> Vec<Step> {
    let (Some(population), Some(search), Some(mode)) = (population(view), view.search(), view.mode()) else {
        return Vec::new();
    };
    let due = due(view, population);
    let Some(round) = due.first().map(|trial| trial.decisions() + 1) else { return Vec::new() };
    let field = if population.synchronous { due.clone() } else { view.live_trials().collect() };
    let field: Vec<_> = field.into_iter().filter_map(|trial| Contestant::of(view, trial)).collect();
    let (newcomers, members): (Vec<_>, Vec<_>) = field.iter().partition(|it| joining::is_newcomer(it.trial));
    let rate = |it: &&Contestant| evidence::rating_at(&view.compiled, it.trial, it.entry.iteration, it.entry.score);
    let ratings: Vec<_> = members.iter().map(rate).collect();
    let mut members: Vec<_> = members.into_iter().map(Contestant::member).collect();
    if !view.compiled.criteria.is_empty() {
        rank_members(mode, &mut members, &ratings);
    }
    let (space, seed) = (search.space(), view.seed());
    let exploits = if !population.synchronous {
        let alone = |trial: &&Arc<Trial>| {
            population.decide_alone(space, mode, seed, trial.decisions() + 1, view.ordinal(trial), &members)
        };
        due.iter().filter_map(alone).collect()
    } else if view.trials.iter().any(|trial| has_left(trial, round)) {
        // The round was decided. Whoever is still here is the rest of it, or is catching up.
        Vec::new()
    } else {
        let newcomers: Vec<_> = newcomers.into_iter().map(|it| it.newcomer(view)).collect();
        population.plan_round_with(space, mode, seed, round, &members, &newcomers)
    };
    let find = |index| field.iter().find(|contestant| contestant.index == index);
    let write = |Exploit { loser, donor, params }| {
        // The plan depends only on what is frozen, so after a crash it is the same, less the clones already written.
        let loser = find(loser).filter(|loser| loser.trial.written_clone().is_none())?;
        clone_into(view, loser, find(donor)?, params)
    };
    exploits.into_iter().filter_map(write).collect()
}

/// A loser's pod may be killed before it has recorded its clone, and 0.1.0 recorded no paused one. After a resume, that
/// member comes to its round again, when the others have left it and the donor's checkpoint has been let go.
fn lost_clones(view: &View, population: &Population, due: &[&Arc<Trial>]) -> Vec<u64> {
    let is_decided = |round: &u64| view.trials.iter().any(|trial| has_left(trial, *round));
    let may_be_late = population.synchronous && view.status().incarnation > Some(1);
    let round = due.first().map(|trial| trial.decisions() + 1).filter(|round| may_be_late && is_decided(round));
    let (Some(round), Some(search), Some(mode)) = (round, view.search(), view.mode()) else { return Vec::new() };
    let field: Vec<_> = view.trials.iter().filter_map(|trial| Contestant::of(view, trial)).collect();
    let as_it_came = |it: &Contestant| match (&it.trial.spec.clone, it.trial.decisions()) {
        (Some(clone), _) if clone.round == round => Some(clone.score),
        (_, decisions) if decisions == round => Some(it.trial.record().last.as_ref()?.score),
        (_, decisions) => it.trial.entry().filter(|_| decisions + 1 == round).map(|entry| entry.score),
    };
    let rate = |it: &Contestant, score| {
        // A clone has its donor's assessments by now, and all that counts of it is that it lost.
        let has_lost = it.trial.spec.clone.as_ref().is_some_and(|clone| clone.round == round);
        let entry = if it.trial.decisions() == round { it.trial.record().last.as_ref()? } else { it.entry };
        evidence::rating_at(&view.compiled, it.trial, entry.iteration, score).filter(|_| !has_lost)
    };
    let (mut members, ratings): (Vec<_>, Vec<_>) = (field.iter())
        .filter_map(|it| {
            as_it_came(it).map(|score| (Member { has_checkpoint: true, score, ..it.member() }, rate(it, score)))
        })
        .unzip();
    if !view.compiled.criteria.is_empty() {
        rank_members(mode, &mut members, &ratings);
    }
    let plan = population.plan_round_with(search.space(), mode, view.seed(), round, &members, &[]);
    plan.into_iter().map(|exploit| exploit.loser).collect()
}

/// One that has come to rest left in a pass that finished, and so released all of its round. A later population may
/// have that round again.
fn has_left(trial: &Trial, round: u64) -> bool {
    trial.decisions() >= round && (!trial.has_ended() || trial.is_unsettled())
}

fn clone_into(view: &View, loser: &Contestant, donor: &Contestant, params: Params) -> Option<Step> {
    let run = view.run(loser.trial.state().run);
    let record = CloneRecord {
        round: loser.trial.decisions() + 1,
        iteration: loser.entry.iteration,
        incarnation: run.incarnation,
        run: run.number,
        donor: donor.trial.name().to_owned(),
        source: donor.entry.checkpoint.clone()?,
        donor_iteration: donor.entry.iteration,
        donor_parameters: donor.params.clone(),
        donor_score: donor.entry.score,
        score: loser.entry.score,
        previous_parameters: loser.params.clone(),
        abandoned: None,
    };
    let note = tell(view, loser, &record, &params);
    let mut edit = Edit::of(loser.trial);
    edit.announce(Event::normal("Cloned", note));
    edit.set_parameters(params);
    edit.trial.spec.clone = Some(record);
    edit.into_step()
}

fn tell(view: &View, loser: &Contestant, record: &CloneRecord, params: &Params) -> String {
    let CloneRecord { round, donor, donor_iteration, .. } = record;
    let [own, donors] =
        [record.score, record.donor_score].map(|it| it.map_or_else(|| "no finite score".to_owned(), rounded));
    let changes = describe_changes(&record.donor_parameters, params);
    if !joining::is_newcomer(loser.trial) {
        return format!("cloned from {donor} at iteration {donor_iteration} ({donors} against {own}), with {changes}");
    }
    let note =
        format!("joined round {round} as a clone of {donor} at iteration {donor_iteration} ({donors}), with {changes}");
    match loser.newcomer(view).chosen.filter(|chosen| !same_parameters(chosen, params)) {
        Some(chosen) => {
            format!("{note}; to fit the donor, its own values changed: {}", describe_changes(chosen, params))
        }
        None => note,
    }
}

pub fn release(view: &View) -> Vec<Step> {
    let Some(population) = population(view) else { return Vec::new() };
    let due = due(view, population);
    let passed_over = lost_clones(view, population, &due);
    let leave = |trial: &Arc<Trial>| {
        let mut edit = Edit::of(trial);
        let mut last = trial.entry()?.clone();
        // Only an asynchronous decision can choose a checkpoint after its trial has moved on.
        last.checkpoint.take_if(|_| population.synchronous);
        if let Some(clone) = trial.written_clone() {
            last = Entry { iteration: clone.donor_iteration, score: clone.donor_score, checkpoint: None };
            let status = edit.trial.state_mut();
            (status.clones, status.run, status.iteration) = (status.clones + 1, status.run + 1, last.iteration);
            status.parameters = Some(trial.spec.parameters.clone());
            let donors = view.trial(&clone.donor).and_then(|donor| donor.record().assessment_at(last.iteration));
            let record = edit.trial.record_mut();
            (record.unsaved_clone, record.assessments) =
                (Some(UnsavedClone::default()), Vec::from_iter(donors.cloned()));
        } else if joining::is_newcomer(trial) {
            edit.announce(joining::not_cloned("no member had both a score and a checkpoint at its round"));
        } else if passed_over.contains(&view.ordinal(trial)) {
            let note = "it is among the worst of a round that was decided before the resume, and the store has no record \
                        of its clone; it keeps its own weights and parameters until the next round";
            edit.announce(Event::normal("CloneLost", note));
        }
        barrier::pass(&mut edit.trial, last);
        edit.into_step()
    };
    recording::may_leave(view, due).into_iter().filter_map(leave).collect()
}
