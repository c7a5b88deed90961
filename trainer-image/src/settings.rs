//! The parameters that the training loop itself reads.

use std::{f64::consts::PI, time::Duration};

use serde::Deserialize;

use crate::{Algorithm, Error, Params, Precision, Rates, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    Constant,
    /// From `lr` down to zero at the end of `epochs`.
    Cosine,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub optimizer: Algorithm,
    pub rates: Rates,
    pub schedule: Schedule,
    /// Over all ranks together.
    pub batch_size: usize,
    /// `None` trains until Cultivar ends the trial.
    pub epochs: Option<u32>,
    /// `None` leaves it to the device.
    pub precision: Option<Precision>,
    /// For the ranks to meet, and for each collective.
    pub timeout: Duration,
}

impl Settings {
    pub fn read(params: &mut Params, default_epochs: Option<u32>) -> Result<Self> {
        let optimizer = params.get("optimizer", "sgd or adamw", |_| true)?.unwrap_or(Algorithm::AdamW);
        let default_lr = match optimizer {
            Algorithm::Sgd => 0.05,
            Algorithm::AdamW => 0.001,
        };
        let settings = Self {
            optimizer,
            rates: Rates {
                lr: params.rate("lr")?.unwrap_or(default_lr),
                momentum: params.fraction("momentum")?.unwrap_or(0.9),
                weight_decay: params.rate("weight_decay")?.unwrap_or(0.0),
            },
            schedule: params.get("schedule", "constant, cosine or step", |_| true)?.unwrap_or(Schedule::Constant),
            batch_size: params.count("batch_size")?.unwrap_or(256),
            epochs: params.count("epochs")?.or(default_epochs),
            precision: params.get("precision", "float32 or bfloat16", |_| true)?,
            timeout: Duration::from_secs(params.count::<u32>("timeout_seconds")?.unwrap_or(600).into()),
        };
        if settings.schedule == Schedule::Cosine && settings.epochs.is_none() {
            let expected = "constant unless \"epochs\" or \"max_steps\" says how long the run is".into();
            return Err(Error::Param { name: "schedule".into(), value: "\"cosine\"".into(), expected });
        }
        Ok(settings)
    }

    /// The rates after a number of epochs, which may have a fraction.
    pub fn rates_at(&self, epochs_done: f64) -> Rates {
        let factor = match (self.schedule, self.epochs) {
            (Schedule::Cosine, Some(epochs)) => f64::midpoint(1.0, (PI * epochs_done / f64::from(epochs)).cos()),
            _ => 1.0,
        };
        Rates { lr: self.rates.lr * factor, ..self.rates }
    }
}
