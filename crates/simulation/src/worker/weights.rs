//! A toy model, whose state is a digest of its seed and of the parameters of every iteration so far.

use std::{
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
};

use bytes::Bytes;
use cultivar_protocol::{Metrics, Params};
use serde_json::json;

pub const OBJECTIVE: &str = "score";
pub const COST: &str = "cost";
/// The metric that shows the state behind each row of the history.
pub const WEIGHTS: &str = "weights";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weights {
    pub iteration: u64,
    digest: u64,
}

fn digest(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

impl Weights {
    pub fn initial(seed: u64) -> Self {
        Self { iteration: 0, digest: digest(seed) }
    }

    /// A parameter that arrives as 1 in place of 1.0 gives another state.
    pub fn trained(self, params: &Params) -> Self {
        Self { iteration: self.iteration + 1, digest: digest((self.digest, json!(params).to_string())) }
    }

    /// Scores go up and down, so the best checkpoint is seldom the latest. One in four is a whole number.
    pub fn score(self) -> f64 {
        f64::from(u16::try_from(self.digest % 4000).expect("it is below 4000")) / 4.0
    }

    /// For further objectives and constraints. It has nothing to do with the score.
    pub fn cost(self) -> f64 {
        f64::from(u8::try_from(self.digest / 4000 % 100).expect("it is below 100"))
    }

    pub fn metrics(self, name_of_score: &str) -> Metrics {
        let score = json!(self.score());
        let cost = (COST.to_owned(), json!(self.cost()));
        Metrics::from([(name_of_score.to_owned(), score), cost, (WEIGHTS.to_owned(), json!(self.to_string()))])
    }

    pub fn save(self) -> Bytes {
        self.to_string().into()
    }

    pub fn load(file: &[u8]) -> Option<Self> {
        let (iteration, digest) = str::from_utf8(file).ok()?.split_once(':')?;
        Some(Self { iteration: iteration.parse().ok()?, digest: u64::from_str_radix(digest, 16).ok()? })
    }
}

impl fmt::Display for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:016x}", self.iteration, self.digest)
    }
}
