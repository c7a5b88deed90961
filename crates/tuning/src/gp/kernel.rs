//! How alike a Gaussian process expects two points to be.

/// A log-normal belief about a positive setting.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prior {
    pub centre: f64,
    /// The deviation of the setting's log.
    pub spread: f64,
    pub min: f64,
    pub max: f64,
}

impl Prior {
    /// Of the log density, by the log of the setting.
    pub(super) fn slope(&self, setting: f64) -> f64 {
        (self.centre / setting).ln() / self.spread.powi(2)
    }
}

/// A covariance function for targets of variance 1. The noise is not its concern.
pub(crate) trait Kernel {
    /// One for each setting.
    fn priors(&self) -> Vec<Prior>;

    fn covariance(&self, settings: &[f64], a: &[f64], b: &[f64]) -> f64;

    /// Adds `weight` times the slope of the covariance by the log of each setting.
    fn add_gradient(&self, settings: &[f64], a: &[f64], b: &[f64], weight: f64, slopes: &mut [f64]) {
        const NUDGE: f64 = 1e-6;
        let here = self.covariance(settings, a, b);
        let mut nudged = settings.to_vec();
        for (i, slope) in slopes.iter_mut().enumerate() {
            nudged[i] *= 1.0 + NUDGE;
            *slope += weight * (self.covariance(&nudged, a, b) - here) / NUDGE;
            nudged[i] = settings[i];
        }
    }
}

/// Matérn 5/2. Its settings are a length for each input, then the variance.
pub(crate) struct Matern {
    /// For each input. Numbers span about 0 to 1, and any two categories are 1 apart.
    pub categorical: Vec<bool>,
}

impl Matern {
    fn squared_gaps<'a>(&'a self, lengths: &'a [f64], a: &'a [f64], b: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        a.iter().zip(b).zip(lengths).zip(&self.categorical).map(|(((a, b), length), &categorical)| {
            let gap = if categorical && (a - b).abs() > 0.0 { 1.0 } else { a - b };
            (gap / length).powi(2)
        })
    }

    fn distance(&self, lengths: &[f64], a: &[f64], b: &[f64]) -> f64 {
        (5.0 * self.squared_gaps(lengths, a, b).sum::<f64>()).sqrt()
    }
}

impl Kernel for Matern {
    #[expect(clippy::cast_precision_loss, reason = "there are few inputs")]
    fn priors(&self) -> Vec<Prior> {
        // Points lie further apart in more dimensions, and lengths must keep up (Hvarfner et al. 2024).
        let reach = (self.categorical.len() as f64).sqrt();
        let length = |&categorical: &bool| {
            let centre = reach * if categorical { 0.5 } else { 0.25 };
            Prior { centre, spread: 1.0, min: 0.01, max: 100.0 }
        };
        let variance = Prior { centre: 1.0, spread: 1.0, min: 0.01, max: 100.0 };
        self.categorical.iter().map(length).chain([variance]).collect()
    }

    fn covariance(&self, settings: &[f64], a: &[f64], b: &[f64]) -> f64 {
        let r = self.distance(settings, a, b);
        settings[self.categorical.len()] * (1.0 + r + r * r / 3.0) * (-r).exp()
    }

    fn add_gradient(&self, settings: &[f64], a: &[f64], b: &[f64], weight: f64, slopes: &mut [f64]) {
        let (r, variance) = (self.distance(settings, a, b), self.categorical.len());
        let decay = weight * settings[variance] * (-r).exp();
        for (slope, squared_gap) in slopes.iter_mut().zip(self.squared_gaps(settings, a, b)) {
            *slope += decay * (1.0 + r) * squared_gap * 5.0 / 3.0;
        }
        slopes[variance] += decay * (1.0 + r + r * r / 3.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Numeric(Matern);

    impl Kernel for Numeric {
        fn priors(&self) -> Vec<Prior> {
            self.0.priors()
        }

        fn covariance(&self, settings: &[f64], a: &[f64], b: &[f64]) -> f64 {
            self.0.covariance(settings, a, b)
        }
    }

    #[test]
    fn the_matern_gradient_agrees_with_finite_differences() {
        let kernel = Numeric(Matern { categorical: vec![false, true, false] });
        let (settings, a, b) = ([0.3, 2.0, 0.7, 1.5], [0.1, 0.0, 0.9], [0.3, 4.0, 0.4]);
        let (mut exact, mut numeric) = ([0.0; 4], [0.0; 4]);
        kernel.0.add_gradient(&settings, &a, &b, 2.0, &mut exact);
        kernel.add_gradient(&settings, &a, &b, 2.0, &mut numeric);
        assert!(exact.iter().zip(numeric).all(|(a, b)| *a > 0.1 && (a - b).abs() < 1e-5), "{exact:?} {numeric:?}");
    }
}
