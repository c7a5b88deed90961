//! PB2's way to explore (Parker-Holder et al. 2020): a Gaussian process learns from the whole population how fast a
//! score improves under given parameters, and a clone gets those with the highest upper confidence bound.

use super::{Member, median::ratio, pbt::mutable};
use crate::{
    Mode, Parameter, Params, Space,
    dice::Dice,
    domain::Axis,
    gp::{Gp, Kernel, Prior},
};

const MAX_STEPS: usize = 16;
/// Of the JSON of a trail's parameters, so a space with many or long ones has a shorter trail.
const MAX_TRAIL_BYTES: usize = 16 << 10;
/// The fit is cubic in the number of steps, and the older ones say the least.
const MAX_ROWS: usize = 128;
/// In standard deviations. One leap of a score mustn't flatten all the others.
const CLIP: f64 = 2.0;
const DRAWS: usize = 128;
const REFINEMENTS: i32 = 64;
/// Two clones of a round differ by this share of some parameter's range, if the space has room.
const APART: f64 = 0.05;

/// One member's training from one decision to the next. After a clone it starts at the donor's iteration and score.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub from: u64,
    pub to: u64,
    pub score_before: Option<f64>,
    /// Absent if it was not finite, which counts as the worst of outcomes.
    pub score_after: Option<f64>,
    pub params: Params,
}

pub(super) fn record(space: &Space, trail: &mut Vec<Step>, mut step: Step) {
    if step.to <= step.from || !step.score_before.is_some_and(f64::is_finite) {
        return;
    }
    step.score_after = step.score_after.filter(|score| score.is_finite());
    step.params.retain(|name, _| modelled(space).any(|parameter| parameter.name == *name));
    trail.pop_if(|last| (last.from, last.to, last.score_before) == (step.from, step.to, step.score_before));
    trail.push(step);
    let mut bytes = 0;
    let fits = |step: &&Step| {
        bytes += serde_json::json!(step.params).to_string().len();
        bytes <= MAX_TRAIL_BYTES
    };
    let room = trail.iter().rev().take(MAX_STEPS).take_while(fits).count();
    trail.drain(..trail.len() - room);
}

/// Those that a clone can't change are among them, because they too bear on how a score moves.
fn modelled(space: &Space) -> impl Iterator<Item = &Parameter> {
    space.parameters().iter().filter(|parameter| parameter.domain.axis().is_some())
}

/// Chooses the parameters of one round's clones, one after another.
pub(super) struct Bandit<'a> {
    space: &'a Space,
    /// Absent until there are steps to learn from. Clones are then drawn at random.
    model: Option<Model>,
    chosen: Vec<Vec<f64>>,
}

struct Model {
    gp: Gp<Drifting>,
    scale: Scale,
    /// How much uncertainty counts against the expected improvement.
    kappa: f64,
}

impl<'a> Bandit<'a> {
    pub fn fit(space: &'a Space, mode: Mode, members: &[Member]) -> Self {
        let mut steps: Vec<_> = members.iter().flat_map(|m| m.trail.iter().map(|step| (m.index, step))).collect();
        steps.retain(|(_, step)| step.to > step.from && step.score_before.is_some_and(f64::is_finite));
        steps.sort_by_key(|(index, step)| (step.to, *index));
        let steps: Vec<_> = steps.into_iter().rev().take(MAX_ROWS).map(|(_, step)| step).collect();
        Self { space, model: (steps.len() > 1).then(|| Model::fit(space, mode, &steps)), chosen: Vec::new() }
    }

    pub fn choose(&mut self, donor: &Member, dice: &mut Dice) -> Params {
        let inherited = self.space.normalize(donor.params);
        let context = self.model.as_ref().map(|model| model.scale.context_of(donor)).unwrap_or_default();
        let rate = |params: Params| {
            let point = encode(self.space, &params);
            let is_apart = self.chosen.iter().all(|other| point.iter().zip(other).any(|(a, b)| (a - b).abs() >= APART));
            let bound = self.model.as_ref().map_or(0.0, |model| model.upper_bound(&[&context, &*point].concat()));
            ((is_apart, bound), params)
        };
        let better = |best: (_, Params), next: (_, Params)| if next.0 > best.0 { next } else { best };

        let mut best = rate(self.redraw(&inherited, dice));
        for _ in 1..DRAWS {
            best = better(best, rate(self.redraw(&inherited, dice)));
        }
        for step in 0..REFINEMENTS {
            let nearby = self.nudge(&inherited, &best.1, 0.2 * 0.95_f64.powi(step), dice);
            best = better(best, rate(nearby));
        }

        let point = encode(self.space, &best.1);
        if let Some(Model { gp, .. }) = &mut self.model {
            // Believing the prediction leaves the mean as it is, and takes away the uncertainty that drew this clone.
            let input = [&context, &*point].concat();
            let believed = gp.predict(&input).mean;
            gp.observe(input, believed);
        }
        self.chosen.push(point);
        best.1
    }

    fn redraw(&self, inherited: &Params, dice: &mut Dice) -> Params {
        let mut params = inherited.clone();
        for parameter in mutable(self.space) {
            params.remove(&parameter.name);
        }
        self.space.settle(&mut params, dice);
        params
    }

    /// Moves the numbers by about this share of their ranges.
    fn nudge(&self, inherited: &Params, from: &Params, reach: f64, dice: &mut Dice) -> Params {
        // What this makes active again comes back with the donor's value, as it must if it isn't mutable.
        let mut params = inherited.clone();
        params.extend(from.clone());
        for Parameter { name, domain, .. } in mutable(self.space).filter(|p| !is_category(p)) {
            if let Some(value) = params.get_mut(name)
                && let Some(share) = domain.encode(value)
            {
                *value = domain.decode((share + reach * dice.normal()).clamp(0.0, 1.0));
            }
        }
        self.space.settle(&mut params, dice);
        params
    }
}

impl Model {
    fn fit(space: &Space, mode: Mode, steps: &[&Step]) -> Self {
        let scale = Scale::of(steps);
        let input =
            |step: &&Step| [&scale.context(step.from, step.score_before), &*encode(space, &step.params)].concat();
        let kernel = Drifting { categorical: modelled(space).map(is_category).collect() };
        let gp = Gp::fit(kernel, steps.iter().map(input).collect(), &improvements(mode, steps));
        Self { gp, scale, kappa: (0.2 + (0.4 * ratio(steps.len() as u64, 1)).ln().max(0.0)).sqrt() }
    }

    /// With the variance where the textbook has the deviation, as in Ray.
    fn upper_bound(&self, input: &[f64]) -> f64 {
        let prediction = self.gp.predict(input);
        prediction.mean + self.kappa * prediction.deviation.powi(2)
    }
}

/// Puts time in intervals, and scores between 0 and 1.
struct Scale {
    interval: f64,
    latest: u64,
    lowest: f64,
    highest: f64,
}

impl Scale {
    fn of(steps: &[&Step]) -> Self {
        let scores = || steps.iter().filter_map(|step| step.score_before);
        Self {
            interval: steps.iter().map(|step| ratio(step.to - step.from, steps.len() as u64)).sum(),
            latest: steps.iter().map(|step| step.to).max().unwrap_or(0),
            lowest: scores().fold(f64::INFINITY, f64::min),
            highest: scores().fold(f64::NEG_INFINITY, f64::max),
        }
    }

    fn context(&self, iteration: u64, score: Option<f64>) -> [f64; 2] {
        let share = score.map(|score| (score - self.lowest) / (self.highest - self.lowest));
        // A donor is mostly better than any start so far, and beyond those the model knows nothing.
        let share = share.filter(|share| share.is_finite()).map_or(0.5, |share| share.clamp(0.0, 1.0));
        [ratio(iteration, 1) / self.interval, share]
    }

    fn context_of(&self, donor: &Member) -> [f64; 2] {
        // Under further objectives or constraints, the member's own score is only its rank.
        let score = donor.trail.last().and_then(|step| step.score_after).or(donor.score);
        self.context(donor.trail.last().map_or(self.latest, |step| step.to), score)
    }
}

/// Each step's gain for each iteration, standardised and clipped.
fn improvements(mode: Mode, steps: &[&Step]) -> Vec<f64> {
    let sign = if mode == Mode::Maximize { 1.0 } else { -1.0 };
    let gain = |step: &&Step| {
        let gain = sign * (step.score_after? - step.score_before?) / ratio(step.to - step.from, 1);
        // The bound keeps the squares below finite.
        (!gain.is_nan()).then(|| gain.clamp(-1e100, 1e100))
    };
    let gains: Vec<_> = steps.iter().map(gain).collect();
    let count = ratio(gains.iter().flatten().count() as u64, 1);
    let mean = gains.iter().flatten().sum::<f64>() / count;
    let deviation = (gains.iter().flatten().map(|gain| (gain - mean).powi(2)).sum::<f64>() / count).sqrt();
    let standardise = |gain: f64| if deviation > 0.0 { ((gain - mean) / deviation).clamp(-CLIP, CLIP) } else { 0.0 };
    gains.into_iter().map(|gain| gain.map_or(-CLIP, standardise)).collect()
}

/// An inactive number stands in the middle of its range, and an inactive category is one more of its kind.
fn encode(space: &Space, params: &Params) -> Vec<f64> {
    let place = |parameter: &Parameter| {
        let active = params.get(&parameter.name).and_then(|value| parameter.domain.encode(value));
        active.unwrap_or(if is_category(parameter) { -1.0 } else { 0.5 })
    };
    modelled(space).map(place).collect()
}

fn is_category(parameter: &Parameter) -> bool {
    matches!(parameter.domain.axis(), Some(Axis::Category(_)))
}

/// A squared exponential over score and parameters that forgets with time, because the best values move during
/// training. An input is the time, the score, and then the parameters.
struct Drifting {
    categorical: Vec<bool>,
}

impl Kernel for Drifting {
    fn priors(&self) -> Vec<Prior> {
        let variance = Prior { centre: 1.0, spread: 1.0, min: 0.01, max: 100.0 };
        let forgetting = Prior { centre: 0.1, spread: 1.5, min: 1e-5, max: 0.5 };
        let length = |centre| Prior { centre, spread: 1.0, min: 0.01, max: 100.0 };
        vec![variance, forgetting, length(1.0), length(0.25 * ratio(self.categorical.len().max(1) as u64, 1))]
    }

    fn covariance(&self, settings: &[f64], a: &[f64], b: &[f64]) -> f64 {
        let &[variance, forgetting, score_length, length] = settings else { unreachable!("one for each prior") };
        let gaps = a[2..].iter().zip(&b[2..]).map(|(a, b)| (a - b).powi(2));
        // Any two categories are as far apart as the ends of a range.
        let distance: f64 = gaps.zip(&self.categorical).map(|(gap, is)| if *is { gap.min(1.0) } else { gap }).sum();
        let memory = (1.0 - forgetting).ln() * (a[0] - b[0]).abs() / 2.0;
        variance * (memory - (a[1] - b[1]).powi(2) / score_length - distance / length).exp()
    }
}
