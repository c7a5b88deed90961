//! One search, steered as the operator steers it.

use std::error::Error;

use cultivar_model::Rating;
use cultivar_tuning::{
    Algorithm, Confidence, Domain, Earlier, History, Mode, Observation, Outcome, Parameter, Params, Prior, Rated,
    Search, Space,
    scheduler::{Asha, Contest, Entrant, Fate, Field, Point, Pruner, Scheduler, Stance, Step},
};
use serde::Deserialize;
use serde_json::Value;

const MODE: Mode = Mode::Minimize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Setup {
    algorithm: String,
    seed: u64,
    samples: u64,
    parameters: Vec<Declaration>,
    asha: Option<AshaSetup>,
    /// Held with high confidence.
    priors: Params,
    earlier: Option<Vec<Params>>,
}

#[derive(Deserialize)]
struct AshaSetup {
    factor: u32,
    iterations: u64,
    promote: bool,
}

#[derive(Deserialize)]
struct Declaration {
    name: String,
    kind: Kind,
    when: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Float(f64, f64, bool),
    Int(i64, i64, bool),
    Choice(Vec<Value>),
}

pub struct Study {
    pub search: Search,
    pub seed: u64,
    pub warning: Option<String>,
    /// For each member of a population.
    pub trails: Vec<Vec<Step>>,
    asha: Option<(Pruner, AshaSetup)>,
    count: u64,
    history: History,
    field: Field,
    trials: Vec<Trial>,
    /// The trials that have not ended.
    entrants: Vec<Entrant>,
}

struct Trial {
    params: Params,
    /// The least so far. NaN if it has reported none that is finite.
    loss: Option<f64>,
    curve: Vec<Point>,
    decided_at: u64,
}

impl Study {
    pub fn new(
        Setup { algorithm, seed, samples, parameters, asha, priors, earlier }: Setup,
    ) -> Result<Self, Box<dyn Error>> {
        let pruner = |it: &AshaSetup| {
            Pruner::Asha(Asha { grace: 1, reduction_factor: it.factor, brackets: 1, max_iterations: it.iterations })
        };
        let algorithm = match algorithm.as_str() {
            "Random" => Algorithm::Random,
            "Sobol" => Algorithm::Sobol,
            "TPE" => Algorithm::Tpe,
            "Bayesian" => Algorithm::Bayesian,
            "Forest" => Algorithm::Forest,
            "Auto" => Algorithm::best_for(asha.as_ref().map(pruner).map(Scheduler::Pruner).as_ref(), samples),
            other => return Err(format!("no algorithm is called {other}").into()),
        };
        let space = Space::new(parameters.into_iter().map(Declaration::parameter).collect::<Result<_, _>>()?)?;
        let priors =
            priors.into_iter().map(|(parameter, value)| Prior { parameter, value, confidence: Confidence::High });
        let mut search =
            Search::new(space, samples, &[], false)?.with_algorithm(algorithm).with_priors(priors.collect())?;
        if let Some(earlier) = earlier {
            search = search.with_earlier(earlier.into_iter().map(|params| Earlier { params, rating: None }).collect());
        }
        let (history, field, trials, entrants, trails) = Default::default();
        let asha = asha.map(|it| (pruner(&it), it));
        Ok(Self { search, seed, warning: None, trails, asha, count: 0, history, field, trials, entrants })
    }

    pub fn suggest(&self) -> Params {
        let counts_partial = self.search.algorithm() == Algorithm::Forest || self.asha.iter().any(|(_, it)| it.promote);
        let observe = |entrant: &Entrant| {
            let Trial { params, loss, .. } = self.trial(entrant.index);
            let outcome = if counts_partial && loss.is_some() { Outcome::Stopped(*loss) } else { Outcome::Running };
            Observation { index: entrant.index, params, outcome }
        };
        let live: Vec<_> = self.entrants.iter().map(observe).collect();
        self.search.suggest_after(self.seed, self.count, MODE, &self.history, &live)
    }

    pub fn tell(&mut self, params: &Params, rating: Rating) {
        let trial = Observation { index: self.count, params, outcome: Outcome::Finished(Some(rating.losses[0])) };
        let rating = Some(rating).filter(|it| it.losses.len() > 1 || !it.excess.is_empty());
        self.history.add_rated(&self.search, MODE, Rated { trial, rating });
        self.count += 1;
    }

    pub fn begin(&mut self, params: Params) {
        self.trials.push(Trial { params, loss: None, curve: Vec::new(), decided_at: 0 });
        self.entrants.push(Entrant { index: self.count, results: Vec::new(), stance: Stance::Training });
        self.count += 1;
    }

    pub fn promote(&mut self) -> Option<u64> {
        let fates = self.contest()?.review(true);
        fates.iter().filter(|(_, fate)| matches!(fate, Fate::Drop(_))).for_each(|(index, _)| self.end(*index));
        let (index, _) = fates.into_iter().find(|(_, fate)| *fate == Fate::Promote)?;
        self.entrant(index).stance = Stance::Training;
        Some(index)
    }

    pub fn report(&mut self, position: usize, iteration: u64, loss: Option<f64>) -> bool {
        let (index, trial) = (position as u64, &mut self.trials[position]);
        trial.loss = Some(loss.unwrap_or(f64::NAN).min(trial.loss.unwrap_or(f64::NAN)));
        let Some((pruner, AshaSetup { iterations, promote, .. })) = &self.asha else { return true };
        if iteration >= *iterations {
            self.end(index);
            return false;
        }
        if pruner.next_decision(self.seed, index, trial.decided_at) != Some(iteration) {
            return true;
        }
        trial.decided_at = iteration;
        pruner.record(MODE, &mut trial.curve, iteration, loss.unwrap_or(f64::NAN));
        let curves = (0..).zip(self.trials.iter().map(|trial| trial.curve.as_slice()));
        let pauses = *promote && loss.is_some();
        let stops = !pauses && pruner.judge(MODE, self.seed, (index, &self.trials[position].curve), curves).is_some();
        let entrant = self.entrant(index);
        entrant.results.extend(loss.map(|loss| (iteration, Rating::plain(MODE, loss))));
        entrant.stance = if pauses { Stance::Waiting } else { Stance::Training };
        self.warning = self.warning.take().or_else(|| self.contest()?.misleading_rung());
        if stops {
            self.end(index);
        } else if pauses && self.contest().is_some_and(|it| it.review(true).contains(&(index, Fate::Promote))) {
            self.entrant(index).stance = Stance::Training;
        }
        self.entrants.iter().any(|it| it.index == index && it.stance == Stance::Training)
    }

    pub fn ranked(&self) -> Vec<&Params> {
        let mut trials: Vec<_> = self.trials.iter().collect();
        trials.sort_by(|a, b| MODE.compare(b.loss, a.loss));
        trials.into_iter().map(|trial| &trial.params).collect()
    }

    fn contest(&self) -> Option<Contest<'_>> {
        Some(Contest { pruner: &self.asha.as_ref()?.0, seed: self.seed, ended: &self.field, entrants: &self.entrants })
    }

    fn trial(&self, index: u64) -> &Trial {
        &self.trials[usize::try_from(index).expect("it is a position")]
    }

    fn entrant(&mut self, index: u64) -> &mut Entrant {
        self.entrants.iter_mut().find(|entrant| entrant.index == index).expect("the trial has not ended")
    }

    fn end(&mut self, index: u64) {
        let (params, loss) = (self.trial(index).params.clone(), self.trial(index).loss);
        self.history.add(&self.search, MODE, Observation { index, params: &params, outcome: Outcome::Stopped(loss) });
        let ended = self.entrants.extract_if(.., |entrant| entrant.index == index).next();
        if let Some((entrant, (pruner, _))) = ended.zip(self.asha.as_ref()) {
            self.field.file(pruner, self.seed, entrant);
        }
    }
}

impl Declaration {
    fn parameter(self) -> Result<Parameter, Box<dyn Error>> {
        let domain = match self.kind {
            Kind::Float(min, max, log) => Domain::float(min, max, log, None),
            Kind::Int(min, max, log) => Domain::int(min, max, log, None),
            Kind::Choice(values) => Domain::choice(values),
        };
        Ok(Parameter { when: self.when, ..Parameter::new(self.name, domain?) })
    }
}
