//! What Bayesian search expects of a point where there are several objectives or constraints: the gain in hypervolume
//! (Emmerich et al. 2006), times the chance that it is feasible. Each objective and constraint has its own model.
//!
//! The hypervolume of a set of results is the size of the region that they dominate, up to the front's worst by each objective.

use cultivar_model::Rating;

use super::{
    adaptive::Evidence,
    bayesian::{fit, input, log_expected_excess, tame},
    frame::Frame,
};
use crate::{
    dice::Dice,
    gp::{Gp, Matern, Prediction},
    normal,
};

/// No further result is taken into the front once the rest of the region has this many cells.
const MOST_CELLS: usize = 1024;
/// This share of the suggestions looks beyond the front's ends, to the worst of all results and this share of their range
/// further. Doing so always would spend most trials on extremes.
const WIDENING: f64 = 0.5;
const MARGIN: f64 = 0.1;
/// A loss counts in full up to this many times the median's distance from the best, and beyond that by its log.
const LINEAR_REACH: f64 = 4.0;

pub(super) struct Model {
    objectives: Vec<Gp<Matern>>,
    constraints: Vec<Gp<Matern>>,
    /// Absent until a result is feasible.
    open: Option<Region>,
}

impl Model {
    pub fn fit(frame: &Frame, ended: &[Evidence], running: &[Evidence], shape: &Rating, dice: &mut Dice) -> Self {
        let objective = |k: usize| {
            let losses = ended.iter().map(|trial| trial.rating?.losses.get(k).copied().filter(|it| it.is_finite()));
            let reach = if shape.losses.len() == 1 { 0.0 } else { LINEAR_REACH };
            fit(frame, ended, &tame(&losses.collect::<Vec<_>>(), reach))
        };
        let constraint = |k: usize| {
            let known = ended.iter().filter_map(|trial| Some((*trial, *trial.rating?.excess.get(k)?)));
            let (trials, excess): (Vec<_>, Vec<_>) = known.unzip();
            fit(frame, &trials, &soften(&excess))
        };
        let mut objectives: Vec<_> = (0..shape.losses.len()).map(objective).collect();
        let constraints: Vec<_> = (0..shape.excess.len()).map(constraint).collect();

        // Predictions, because the least of some noisy scores is too good to be true.
        let believed = |gps: &[Gp<Matern>], at: &[f64]| gps.iter().map(|gp| gp.predict(&input(at)).mean).collect();
        let all: Vec<Vec<f64>> = ended.iter().map(|trial| believed(&objectives, trial.at)).collect();
        let is_feasible = |trial: &Evidence| trial.rating.is_some_and(Rating::is_feasible);
        let feasible = all.iter().zip(ended).filter(|(_, trial)| is_feasible(trial)).map(|(losses, _)| losses.clone());
        let mut reached: Vec<_> = feasible.collect();
        for trial in running {
            let (losses, excess): (Vec<f64>, Vec<f64>) =
                (believed(&objectives, trial.at), believed(&constraints, trial.at));
            objectives.iter_mut().zip(&losses).for_each(|(gp, loss)| gp.observe(input(trial.at), *loss));
            reached.extend(excess.iter().all(|excess| *excess <= 0.0).then_some(losses));
        }
        let is_dominated = |a: &[f64]| reached.iter().any(|b| b != a && b.iter().zip(a).all(|(b, a)| b <= a));
        let front: Vec<_> = reached.iter().filter(|losses| !is_dominated(losses)).cloned().collect();
        let widens = dice.chance(WIDENING);
        let worst = |k: usize| {
            let (least, most) =
                all.iter().fold((f64::MAX, f64::MIN), |(a, b), losses| (a.min(losses[k]), b.max(losses[k])));
            let end = front.iter().map(|losses| losses[k]).fold(f64::MIN, f64::max);
            1e-9 + if widens { most + MARGIN * (most - least) } else { end }
        };
        let worst = (0..objectives.len()).map(worst).collect();
        let open = (!front.is_empty()).then(|| Region::left_by(front, worst));
        Self { objectives, constraints, open }
    }

    /// In logs.
    pub fn merit(&self, at: &[f64]) -> f64 {
        let at = input(at);
        let chance = |gp: &Gp<Matern>| {
            let Prediction { mean, deviation } = gp.predict(&at);
            normal::log_below(-mean / deviation)
        };
        let gain = |open: &Region| {
            open.log_expected_gain(&self.objectives.iter().map(|gp| gp.predict(&at)).collect::<Vec<_>>())
        };
        self.constraints.iter().map(chance).sum::<f64>() + self.open.as_ref().map_or(0.0, gain)
    }
}

/// Linear around 0, where it matters, and logarithmic far from it.
fn soften(excess: &[f64]) -> Vec<f64> {
    let mut sizes: Vec<_> = excess.iter().map(|excess| excess.abs()).collect();
    sizes.sort_by(f64::total_cmp);
    let unit = sizes[sizes.len() / 2..].iter().copied().find(|size| *size > 0.0).unwrap_or(1.0);
    excess.iter().map(|excess| (excess / unit).clamp(-1e6, 1e6).asinh()).collect()
}

/// What no result dominates, cut into boxes.
struct Region {
    /// For each objective, the values at which cells begin and end. The first is minus infinity.
    edges: Vec<Vec<f64>>,
    /// For each objective, the positions of two edges.
    cells: Vec<Vec<[usize; 2]>>,
}

impl Region {
    fn left_by(mut reached: Vec<Vec<f64>>, worst: Vec<f64>) -> Self {
        reached.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let mut edges: Vec<_> = worst.into_iter().map(|most| vec![f64::NEG_INFINITY, most]).collect();
        let mut cells = vec![vec![[0, 1]; edges.len()]];
        for losses in reached {
            let overlaps = |cell: &mut Vec<[usize; 2]>| (0..cell.len()).all(|k| losses[k] < edges[k][cell[k][1]]);
            let cut: Vec<_> = cells.extract_if(.., overlaps).collect();
            if cut.is_empty() {
                continue;
            }
            let new = edges[0].len();
            edges.iter_mut().zip(&losses).for_each(|(edges, loss)| edges.push(*loss));
            for mut rest in cut {
                for k in (0..rest.len()).rev() {
                    if edges[k][rest[k][0]] < losses[k] {
                        let mut better = rest.clone();
                        (better[k][1], rest[k][0]) = (new, new);
                        cells.push(better);
                    }
                }
            }
            if cells.len() > MOST_CELLS {
                break;
            }
        }
        Self { edges, cells }
    }

    fn log_expected_gain(&self, predictions: &[Prediction]) -> f64 {
        let log_depth = |Prediction { mean, deviation }: &Prediction, edge: f64| {
            deviation.ln() + log_expected_excess((edge - mean) / deviation)
        };
        if let ([prediction], [cell]) = (predictions, self.cells.as_slice()) {
            return log_depth(prediction, self.edges[0][cell[0][1]]);
        }
        // How far below each edge the loss is expected to lie.
        let depths = |(prediction, edges): (_, &Vec<f64>)| {
            [0.0].into_iter().chain(edges[1..].iter().map(|edge| log_depth(prediction, *edge).exp())).collect()
        };
        let depths: Vec<Vec<f64>> = predictions.iter().zip(&self.edges).map(depths).collect();
        let gain = |cell: &Vec<[usize; 2]>| {
            cell.iter().zip(&depths).map(|([from, to], depths)| depths[*to] - depths[*from]).product::<f64>()
        };
        self.cells.iter().map(gain).sum::<f64>().max(f64::MIN_POSITIVE).ln()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sure_result_gains_just_what_it_alone_dominates() {
        let gain = |reached: &[&[f64]], losses: &[f64]| {
            let region = Region::left_by(reached.iter().map(|it| it.to_vec()).collect(), vec![4.0; losses.len()]);
            let sure: Vec<_> = losses.iter().map(|&mean| Prediction { mean, deviation: 1e-9 }).collect();
            (region.log_expected_gain(&sure).exp() * 1e6).round() / 1e6
        };
        let steps: [&[f64]; 3] = [&[1.0, 3.0], &[3.0, 1.0], &[3.5, 3.5]];
        let gains = [gain(&steps, &[2.0, 2.0]), gain(&steps, &[0.0, 0.0]), gain(&steps, &[3.2, 2.0])];
        assert_eq!(gains.map(Some), [1.0, 11.0, 0.0].map(Some));
        assert_eq!(
            [gain(&[&[2.0, 2.0, 2.0]], &[1.0, 1.0, 3.0]), gain(&[&[3.0], &[2.0]], &[0.5])].map(Some),
            [5.0, 1.5].map(Some)
        );
    }
}
