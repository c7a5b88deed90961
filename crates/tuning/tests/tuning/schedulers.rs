//! What every scheduler must do, seen in whole searches that are played in memory as the operator plays them.
//!
//! A trial gains with each iteration, and the more the nearer its learning rate is to 0.01.

use std::time::Duration;

use cultivar_tuning::{
    Domain, Mode, Parameter, Params, Search, Space,
    scheduler::{Asha, Due, Exploit, Explore, Median, Member, Point, Population, Pruner, Scheduler, Span, Step},
};
use serde_json::json;

use crate::{choice, float, int, pbt::pbt};

const ITERATIONS: u64 = 9;

fn schedulers() -> Vec<Scheduler> {
    let asha = Asha { grace: 1, reduction_factor: 2, brackets: 1, max_iterations: ITERATIONS };
    let median = Median { grace: 2, interval: 1, min_samples: 2, max_iterations: Some(ITERATIONS) };
    let pbt = pbt(0.25, 0.25, &[2.0, 0.5]);
    let pb2 = Population { explore: Explore::Pb2, interval: Span::Iterations(2), ..pbt.clone() };
    let populations = [
        Population { interval: Span::Iterations(2), burn_in: Some(Span::Iterations(3)), ..pbt.clone() },
        Population { interval: Span::Time(Duration::from_secs(3)), ..pbt.clone() },
        Population { synchronous: false, ..pbt.clone() },
        Population { synchronous: false, ..pb2.clone() },
        pbt,
        pb2,
    ];
    let pruners = [Pruner::Asha(Asha { brackets: 2, ..asha }), Pruner::Asha(asha), Pruner::Median(median)];
    pruners.map(Scheduler::Pruner).into_iter().chain(populations.map(Scheduler::Population)).collect()
}

fn space() -> Space {
    let parameters = vec![
        Parameter::new("lr", Domain::float(1e-5, 1.0, true, None).unwrap()),
        Parameter::new("optimizer", choice(json!(["sgd", "adam"]))),
        Parameter { when: Some("optimizer == 'sgd'".into()), ..Parameter::new("momentum", float(0.0, 1.0)) },
        Parameter::new("batch", int(1, 64)),
        Parameter::new("warmup", Domain::expression("10 * batch").unwrap()),
        Parameter { mutable: false, ..Parameter::new("width", int(1, 1000)) },
    ];
    Space::new(parameters).unwrap()
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Trial {
    index: u64,
    params: Params,
    iteration: u64,
    /// Stands for the weights. More is better.
    skill: f64,
    is_stopped: bool,
    points: Vec<Point>,
    rounds: u64,
    /// At the last decision: the iteration, the skill and the parameters that earned it.
    entry: Option<(u64, f64, Params)>,
    trail: Vec<Step>,
}

#[derive(Clone)]
struct Game {
    scheduler: Scheduler,
    space: Space,
    mode: Mode,
    seed: u64,
    /// The scheduler is shown the trials in reverse.
    is_reversed: bool,
    trials: Vec<Trial>,
    /// Each with its donor's parameters.
    clones: Vec<(Exploit, Params)>,
}

impl Game {
    fn new(scheduler: &Scheduler, seed: u64, size: u64) -> Self {
        let search = Search::new(space(), size, &[], true).unwrap();
        let trials = (0..size).map(|index| Trial { index, params: search.suggest(seed, index), ..Trial::default() });
        let (scheduler, space, trials) = (scheduler.clone(), search.space().clone(), trials.collect());
        Self { scheduler, space, mode: Mode::Maximize, seed, is_reversed: false, trials, clones: Vec::new() }
    }

    fn play(mut self) -> Self {
        for _ in 0..10 * ITERATIONS {
            let live = self.trials.iter().enumerate().filter(|(_, t)| !t.is_stopped && t.iteration < ITERATIONS);
            let live: Vec<_> = live.map(|(i, _)| i).collect();
            match self.scheduler.clone() {
                _ if live.is_empty() => return self,
                Scheduler::Pruner(pruner) => live.into_iter().for_each(|i| self.prune(&pruner, i)),
                Scheduler::Population(population) if population.synchronous => self.hold_round(&population, &live),
                Scheduler::Population(population) => live.into_iter().for_each(|i| self.go_alone(&population, i)),
                Scheduler::Replay { .. } => unreachable!("a replay decides nothing"),
            }
        }
        panic!("{:?} never ends", self.scheduler);
    }

    fn score(&self, skill: f64) -> f64 {
        if self.mode == Mode::Maximize { skill } else { -skill }
    }

    /// Returns whether the trial is at a decision, rather than at its end.
    fn train(&mut self, i: usize, until: u64) -> bool {
        let trial = &mut self.trials[i];
        assert!(until > trial.iteration, "{:?} decides twice at {until}", self.scheduler);
        while trial.iteration < until.min(ITERATIONS) {
            trial.skill += 1.0 / (1.0 + (trial.params["lr"].as_f64().unwrap().log10() + 2.0).powi(2));
            trial.iteration += 1;
        }
        until < ITERATIONS
    }

    fn shown(&self) -> Vec<&Trial> {
        if self.is_reversed { self.trials.iter().rev().collect() } else { self.trials.iter().collect() }
    }

    fn prune(&mut self, pruner: &Pruner, i: usize) {
        let Trial { index, iteration, .. } = self.trials[i];
        if self.train(i, pruner.next_decision(self.seed, index, iteration).unwrap_or(ITERATIONS)) {
            let (iteration, score) = (self.trials[i].iteration, self.score(self.trials[i].skill));
            pruner.record(self.mode, &mut self.trials[i].points, iteration, score);
            let others = self.shown().into_iter().map(|trial| (trial.index, &trial.points[..]));
            let verdict = pruner.judge(self.mode, self.seed, (index, &self.trials[i].points), others);
            self.trials[i].is_stopped = verdict.is_some();
        }
    }

    fn arrive(&mut self, population: &Population, i: usize) -> bool {
        let Trial { index, iteration: from, skill: before, rounds, .. } = self.trials[i];
        let until = match population.next_decision(rounds, from) {
            Due::Iteration(iteration) => iteration,
            // An iteration takes one second in half of the trials, and two in the rest.
            Due::After(time) => from + time.as_secs().div_ceil(1 + index % 2),
        };
        if !self.train(i, until) {
            return false;
        }
        let Trial { iteration: to, skill, params, .. } = self.trials[i].clone();
        let (score_before, score_after) = ((rounds > 0).then(|| self.score(before)), Some(self.score(skill)));
        let trial = &mut self.trials[i];
        (trial.rounds, trial.entry) = (rounds + 1, Some((to, skill, params.clone())));
        population.record(&self.space, &mut trial.trail, Step { from, to, score_before, score_after, params });
        true
    }

    fn members(&self) -> Vec<Member<'_>> {
        let live = self.shown().into_iter().filter(|trial| trial.iteration < ITERATIONS);
        live.filter_map(|trial| {
            let (_, skill, params) = trial.entry.as_ref()?;
            let score = Some(self.score(*skill));
            Some(Member { index: trial.index, score, has_checkpoint: true, params, trail: &trial.trail })
        })
        .collect()
    }

    fn hold_round(&mut self, population: &Population, live: &[usize]) {
        let round = self.trials[live[0]].rounds;
        for i in live {
            self.arrive(population, *i);
        }
        for exploit in population.plan_round(&self.space, self.mode, self.seed, round, &self.members()) {
            self.apply(exploit);
        }
    }

    fn go_alone(&mut self, population: &Population, i: usize) {
        let Trial { index, rounds, .. } = self.trials[i];
        if self.arrive(population, i)
            && let Some(clone) =
                population.decide_alone(&self.space, self.mode, self.seed, rounds, index, &self.members())
        {
            self.apply(clone);
        }
    }

    fn apply(&mut self, exploit: Exploit) {
        let [loser, donor] = [exploit.loser, exploit.donor].map(|index| usize::try_from(index).unwrap());
        let (iteration, skill, inherited) = self.trials[donor].entry.clone().unwrap();
        let loser = &mut self.trials[loser];
        (loser.iteration, loser.skill, loser.params) = (iteration, skill, exploit.params.clone());
        self.clones.push((exploit, inherited));
    }

    /// Who was stopped where, and who cloned whom.
    fn decisions(&self) -> (Vec<(u64, bool)>, Vec<Exploit>) {
        let ends = self.trials.iter().map(|trial| (trial.iteration, trial.is_stopped));
        (ends.collect(), self.clones.iter().map(|(exploit, _)| exploit.clone()).collect())
    }

    fn finishers(&self) -> Vec<f64> {
        self.trials.iter().filter(|trial| !trial.is_stopped).map(|trial| trial.skill).collect()
    }

    fn unscheduled(mut self) -> Self {
        for i in 0..self.trials.len() {
            self.train(i, ITERATIONS);
        }
        self
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / f64::from(u32::try_from(values.len()).unwrap())
}

#[test]
fn those_that_finish_are_better_than_without_a_scheduler() {
    for scheduler in schedulers() {
        let games = || (0..3).map(|seed| Game::new(&scheduler, seed, 8));
        let steered: Vec<_> = games().flat_map(|game| game.play().finishers()).collect();
        let alone: Vec<_> = games().flat_map(|game| game.unscheduled().finishers()).collect();
        assert!(mean(&steered) > 1.2 * mean(&alone), "{scheduler:?}: {} against {}", mean(&steered), mean(&alone));
    }
}

#[test]
fn decisions_do_not_depend_on_the_order_in_which_trials_are_listed() {
    for scheduler in schedulers() {
        let game = Game::new(&scheduler, 1, 5);
        assert_eq!(Game { is_reversed: true, ..game.clone() }.play().trials, game.play().trials, "{scheduler:?}");
    }
}

#[test]
fn minimising_the_negated_score_gives_the_same_decisions() {
    for scheduler in schedulers() {
        let game = Game::new(&scheduler, 2, 4);
        let [least, most] = [Game { mode: Mode::Minimize, ..game.clone() }, game].map(|game| game.play().decisions());
        assert_eq!(least, most, "{scheduler:?}");
    }
}

#[test]
fn a_trial_alone_runs_to_its_end_unchanged() {
    for scheduler in schedulers() {
        assert_eq!(
            Game::new(&scheduler, 1, 1).play().decisions(),
            (vec![(ITERATIONS, false)], vec![]),
            "{scheduler:?}"
        );
    }
}

#[test]
fn a_trial_that_is_ahead_throughout_is_left_alone() {
    for scheduler in schedulers() {
        let mut game = Game::new(&scheduler, 3, 4);
        game.trials[2].skill = 100.0;
        game.trials[2].params.insert("lr".into(), json!(0.01));
        let game = game.play();
        assert!(!game.trials[2].is_stopped && game.trials[2].skill >= 109.0, "{scheduler:?}: {:?}", game.trials[2]);
    }
}

#[test]
fn a_diverged_trial_is_stopped_or_replaced_and_harms_no_other() {
    for scheduler in schedulers() {
        let mut game = Game::new(&scheduler, 4, 4);
        (game.trials[0].skill, game.trials[3].skill) = (f64::NAN, f64::INFINITY);
        let finishers = game.play().finishers();
        assert!(!finishers.is_empty() && finishers.iter().all(|skill| skill.is_finite()), "{scheduler:?}");
    }
}

#[test]
fn a_clone_lies_in_the_space_and_has_its_donors_immutable_values() {
    for scheduler in schedulers().iter().filter(|scheduler| matches!(scheduler, Scheduler::Population(_))) {
        let clones: Vec<_> = (5..8).flat_map(|seed| Game::new(scheduler, seed, 6).play().clones).collect();
        for (Exploit { params, .. }, inherited) in &clones {
            let batch = params["batch"].as_i64().unwrap();
            assert!((1..=64).contains(&batch) && (1e-5..=1.0).contains(&params["lr"].as_f64().unwrap()), "{params:?}");
            assert_eq!(params.contains_key("momentum"), params["optimizer"] == "sgd", "{params:?}");
            assert_eq!((&params["warmup"], &params["width"]), (&json!(10 * batch), &inherited["width"]));
        }
        for name in ["lr", "optimizer", "batch"] {
            let is_mutated = clones.iter().any(|(clone, inherited)| clone.params[name] != inherited[name]);
            assert!(is_mutated, "{scheduler:?} never changes {name}");
        }
    }
}
