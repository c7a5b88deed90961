//! The parameters that shape the steps, beyond [`Settings`]: clipping, accumulation, warm-up, decay and lengths.

use serde_json::Value;

use crate::{Error, Params, Result, Settings, optimizer::DEFAULT_BETAS};

/// The default changes nothing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Recipe {
    /// The largest norm of all gradients together.
    pub gradient_clip: Option<f64>,
    /// Batches for each step of the optimizer.
    pub accumulation_steps: usize,
    pub warmup_steps: u32,
    /// After so many iterations, each time, `lr` is multiplied by the factor.
    pub decay: Option<(u32, f64)>,
    /// AdamW's.
    pub betas: [f64; 2],
    /// `None` makes an iteration an epoch.
    pub steps_per_iteration: Option<u32>,
    pub max_steps: Option<u32>,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            gradient_clip: None,
            accumulation_steps: 1,
            warmup_steps: 0,
            decay: None,
            betas: DEFAULT_BETAS,
            steps_per_iteration: None,
            max_steps: None,
        }
    }
}

impl Recipe {
    /// Reads the recipe, and the settings that go with it.
    ///
    /// A parameter that the program has read already is its own. One that warms up by itself must not do so twice.
    pub fn read(params: &mut Params, default_epochs: Option<u32>) -> Result<(Self, Settings)> {
        let schedule = params.peek("schedule").cloned();
        let recipe = params.among_unread(|params| Self::read_own(params, schedule.as_ref()))?;
        if recipe.decay.is_some() {
            params.set("schedule", "constant");
        }
        let settings = Settings::read(params, recipe.max_steps.map(|_| u32::MAX).or(default_epochs))?;
        Ok((recipe, settings))
    }

    fn read_own(params: &mut Params, schedule: Option<&Value>) -> Result<Self> {
        let (every, factor) = (params.count("decay_every")?, params.fraction("decay_factor")?);
        let decays = schedule.map_or(every.is_some() || factor.is_some(), |schedule| schedule == "step");
        let missing = || Error::Param {
            name: "decay_every".into(),
            value: "not set".into(),
            expected: "a number of iterations, for step decay".into(),
        };
        let mut beta = |name| params.get(name, "a number from 0 to below 1", |beta| (0.0..1.0).contains(beta));
        Ok(Self {
            betas: [beta("beta1")?.unwrap_or(DEFAULT_BETAS[0]), beta("beta2")?.unwrap_or(DEFAULT_BETAS[1])],
            gradient_clip: params.rate("gradient_clip")?.filter(|norm| *norm > 0.0),
            accumulation_steps: params.count("accumulation_steps")?.unwrap_or(1),
            warmup_steps: params.get("warmup_steps", "a whole number of at least 0", |_| true)?.unwrap_or(0),
            decay: decays.then(|| every.ok_or_else(missing)).transpose()?.map(|every| (every, factor.unwrap_or(0.1))),
            steps_per_iteration: params.count("steps_per_iteration")?,
            max_steps: params.count("max_steps")?,
        })
    }

    /// What `lr` is multiplied by, after so many steps and iterations.
    pub fn lr_factor(&self, steps: u32, iterations: u32) -> f64 {
        let warmth = ((f64::from(steps) + 1.0) / f64::from(self.warmup_steps.max(1))).min(1.0);
        warmth * self.decay.map_or(1.0, |(every, factor)| factor.powf((iterations / every).into()))
    }
}
