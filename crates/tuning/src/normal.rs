//! The standard normal distribution.

use std::f64::consts::SQRT_2;

use statrs::{
    consts::LN_SQRT_2PI,
    function::erf::{erfc, erfc_inv},
};

pub(crate) fn log_density(z: f64) -> f64 {
    -0.5 * z * z - LN_SQRT_2PI
}

/// The chance of a draw below `z`.
pub(crate) fn below(z: f64) -> f64 {
    erfc(-z / SQRT_2) / 2.0
}

/// The log of [`below`], also in the far tail.
pub(crate) fn log_below(z: f64) -> f64 {
    if z > -30.0 { below(z).ln() } else { log_density(z) - (-z).ln() }
}

/// The chance of a draw between `from` and `to`.
pub(crate) fn between(from: f64, to: f64) -> f64 {
    // Only the lower tail keeps its digits.
    if from > 0.0 { below(-from) - below(-to) } else { below(to) - below(from) }
}

/// The inverse of [`below`].
pub(crate) fn quantile(share: f64) -> f64 {
    -SQRT_2 * erfc_inv(2.0 * share)
}
