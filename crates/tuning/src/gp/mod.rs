//! Gaussian-process regression with a kernel of the caller's choice.
//!
//! The kernel's settings and the noise are the most probable ones under log-normal priors. The mean is a constant,
//! fitted so that a cluster of observations counts as little more than one.

mod kernel;

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

pub(crate) use self::kernel::{Kernel, Matern, Prior};

/// The variance of the noise, where that of the targets is 1.
const NOISE: Prior = Prior { centre: 1e-3, spread: 3.0, min: 1e-6, max: 1.0 };
const FIT_STEPS: usize = 40;

pub(crate) struct Prediction {
    pub mean: f64,
    /// Of the function itself, without noise. Above 0.
    pub deviation: f64,
}

pub(crate) struct Gp<K> {
    kernel: K,
    /// The kernel's, then the noise.
    settings: Vec<f64>,
    inputs: Vec<Vec<f64>>,
    /// In units of `scale`, from `offset`.
    targets: DVector<f64>,
    offset: f64,
    scale: f64,
    level: f64,
    factor: Cholesky<f64, Dyn>,
    /// What the covariance with each input adds to a prediction.
    weights: DVector<f64>,
}

impl<K: Kernel> Gp<K> {
    /// Takes time in the cube of the number of inputs. Inputs and targets must be finite.
    pub fn fit(kernel: K, inputs: Vec<Vec<f64>>, targets: &[f64]) -> Self {
        let targets = DVector::from_column_slice(targets);
        let offset = targets.mean();
        let scale = Some(targets.variance().sqrt()).filter(|scale| scale.is_normal()).unwrap_or(1.0);
        let priors: Vec<_> = kernel.priors().into_iter().chain([NOISE]).collect();
        let mut gp = Self {
            kernel,
            settings: priors.iter().map(|prior| prior.centre).collect(),
            inputs,
            targets: targets.add_scalar(-offset) / scale,
            offset,
            scale,
            level: 0.0,
            factor: Cholesky::pack_dirty(DMatrix::zeros(0, 0)),
            weights: DVector::zeros(0),
        };
        gp.condition();
        gp.tune(&priors);
        gp
    }

    pub fn predict(&self, at: &[f64]) -> Prediction {
        let mut covariances = self.covariances(at);
        let mean = self.level + covariances.dot(&self.weights);
        self.factor.l_dirty().solve_lower_triangular_mut(&mut covariances);
        let variance = self.covariance(at, at) - covariances.norm_squared();
        Prediction { mean: self.offset + self.scale * mean, deviation: self.scale * variance.max(1e-12).sqrt() }
    }

    /// Adds an observation, and leaves the settings as they are.
    pub fn observe(&mut self, at: Vec<f64>, target: f64) {
        let column = self.covariances(&at).push(self.covariance(&at, &at) + self.noise());
        self.factor = self.factor.insert_column(self.inputs.len(), column);
        self.inputs.push(at);
        self.targets = self.targets.push((target - self.offset) / self.scale);
        if self.factor.l_dirty().diagonal().iter().all(|pivot| pivot.is_normal()) {
            self.weights = self.factor.solve(&self.targets.add_scalar(-self.level));
        } else {
            self.condition();
        }
    }

    /// Climbs the posterior of the settings by Rprop, which needs only the signs of the slopes and no line search.
    fn tune(&mut self, priors: &[Prior]) {
        let mut strides = vec![0.3; priors.len()];
        let mut last_slopes = vec![0.0; priors.len()];
        for _ in 0..FIT_STEPS {
            let mut furthest: f64 = 0.0;
            for (i, (slope, prior)) in self.likelihood_slopes().into_iter().zip(priors).enumerate() {
                let slope = slope + prior.slope(self.settings[i]);
                let agreement: f64 = slope * last_slopes[i];
                if agreement > 0.0 {
                    strides[i] = f64::min(strides[i] * 1.2, 1.0);
                } else if agreement < 0.0 {
                    strides[i] *= 0.5;
                }
                last_slopes[i] = slope;
                let moved = (self.settings[i] * strides[i].copysign(slope).exp()).clamp(prior.min, prior.max);
                furthest = furthest.max((moved / self.settings[i]).ln().abs());
                self.settings[i] = moved;
            }
            self.condition();
            if furthest < 0.02 {
                break;
            }
        }
    }

    /// Of the log marginal likelihood, by the log of each setting.
    fn likelihood_slopes(&self) -> Vec<f64> {
        let inverse = self.factor.inverse();
        let pull = |i: usize, j: usize| self.weights[i] * self.weights[j] - inverse[(i, j)];
        let mut slopes = vec![0.0; self.kernel_settings().len()];
        for (j, b) in self.inputs.iter().enumerate() {
            for (i, a) in self.inputs[..=j].iter().enumerate() {
                let weight = if i == j { pull(i, j) / 2.0 } else { pull(i, j) };
                self.kernel.add_gradient(self.kernel_settings(), a, b, weight, &mut slopes);
            }
        }
        slopes.push((0..self.inputs.len()).map(|i| pull(i, i)).sum::<f64>() * self.noise() / 2.0);
        slopes
    }

    fn condition(&mut self) {
        let n = self.inputs.len();
        let lower = |i: usize, j: usize| if i < j { 0.0 } else { self.covariance(&self.inputs[i], &self.inputs[j]) };
        let covariances = DMatrix::from_fn(n, n, lower);
        // Rounding can spoil the matrix where inputs nearly coincide. More noise mends it.
        let factor = (0..8).find_map(|tries| {
            (&covariances + DMatrix::from_diagonal_element(n, n, self.noise() * 10f64.powi(tries))).cholesky()
        });
        self.factor = factor.unwrap_or_else(|| Cholesky::pack_dirty(DMatrix::identity(n, n)));
        let shares = self.factor.solve(&DVector::repeat(n, 1.0));
        self.level = if n == 0 { 0.0 } else { shares.dot(&self.targets) / shares.sum() };
        self.weights = self.factor.solve(&self.targets.add_scalar(-self.level));
    }

    fn covariances(&self, at: &[f64]) -> DVector<f64> {
        DVector::from_iterator(self.inputs.len(), self.inputs.iter().map(|input| self.covariance(input, at)))
    }

    fn covariance(&self, a: &[f64], b: &[f64]) -> f64 {
        self.kernel.covariance(self.kernel_settings(), a, b)
    }

    fn kernel_settings(&self) -> &[f64] {
        &self.settings[..self.settings.len() - 1]
    }

    fn noise(&self) -> f64 {
        self.settings[self.settings.len() - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dice::{Dice, Stream};

    /// Fits `function` of the first of two inputs.
    fn fitted(count: usize, mut function: impl FnMut(f64, &mut Dice) -> f64) -> Gp<Matern> {
        let mut dice = Dice::new(1, Stream::Probe);
        let inputs: Vec<_> = (0..count).map(|_| vec![dice.fraction(), dice.fraction()]).collect();
        let targets: Vec<_> = inputs.iter().map(|input| function(input[0], &mut dice)).collect();
        Gp::fit(Matern { categorical: vec![false; 2] }, inputs, &targets)
    }

    #[test]
    fn a_smooth_function_is_learnt_and_an_idle_input_is_ignored() {
        let gp = fitted(30, |x, _| 100.0 + 10.0 * (6.0 * x).sin());
        for x in [0.2, 0.5, 0.8] {
            let error = gp.predict(&[x, 0.5]).mean - (100.0 + 10.0 * f64::sin(6.0 * x));
            assert!(error.abs() < 0.1, "off by {error} at {x}");
        }
        assert!(gp.settings[1] > 5.0 * gp.settings[0], "{:?}", gp.settings);
    }

    #[test]
    fn the_noise_is_measured() {
        let gp = fitted(80, |x, dice| x + 0.1 * dice.normal());
        let noise = gp.noise().sqrt() * gp.scale;
        assert!((0.08..0.12).contains(&noise), "{noise}");
    }

    #[test]
    fn an_added_observation_is_believed_however_often_it_comes() {
        let mut gp = fitted(10, |x, _| x);
        let before = gp.predict(&[3.0, 3.0]).deviation;
        (0..5).for_each(|_| gp.observe(vec![3.0, 3.0], 7.0));
        let after = gp.predict(&[3.0, 3.0]);
        assert!((after.mean - 7.0).abs() < 0.05 && after.deviation < before / 10.0);
    }

    #[test]
    fn no_data_and_level_data_give_finite_predictions() {
        for (count, expected) in [(0, 0.0), (1, 4.0), (20, 4.0)] {
            let Prediction { mean, deviation } = fitted(count, |_, _| 4.0).predict(&[0.5, 0.5]);
            assert!((mean - expected).abs() < 1e-9 && deviation.is_normal());
        }
    }
}
