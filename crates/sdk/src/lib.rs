//! Report metrics and checkpoints to Cultivar from Rust.
//!
//! ```
//! use std::{error::Error, fs, process::ExitCode};
//!
//! fn main() -> ExitCode {
//!     cultivar::run(|trial| -> Result<(), Box<dyn Error>> {
//!         let mut x: f64 = match trial.restore_dir() {
//!             Some(dir) => fs::read_to_string(dir.join("x"))?.parse()?,
//!             None => 1.0,
//!         };
//!         let lr: f64 = trial.param_or("lr", 0.1)?;
//!         for _ in trial.iteration()..10 {
//!             x -= lr * 2.0 * x;
//!             trial.report([("loss", x * x)], |dir| fs::write(dir.join("x"), x.to_string()))?;
//!         }
//!         Ok(())
//!     })
//! }
//! ```
//!
//! One report ends one iteration. When the trial is complete, stopped, paused or about to be cloned, the report returns
//! [`Error::Leave`], which [`run`] turns into exit code 0.
//!
//! Outside a cluster the same program runs alone: reports are printed and nothing is saved.

mod connection;
mod environment;
mod error;
mod metric;
mod param;
mod trial;

use std::process::ExitCode;

pub use connection::Connection;
pub use cultivar_protocol::Params;
pub use environment::Environment;
pub use error::{BoxError, Error};
pub use metric::Metric;
pub use trial::Trial;

/// The trial that this process was started for. The caller must exit with 0 on [`Error::Leave`], as [`run`] does.
pub fn current() -> Result<Trial, Error> {
    Trial::new(Environment::current()?)
}

/// Runs `train` on the current trial and gives the process's exit code.
///
/// The code is 0 when `train` succeeds or passes on [`Error::Leave`], however wrapped. Any other error is printed with
/// its causes, and the code is 1.
///
/// With `workers.reuse: Process`, `train` is called again for each further trial or clone, in that trial's working
/// directory. The process's own variables stay those of the first, so read them with [`Trial::variable`].
pub fn run<E>(train: impl FnMut(&mut Trial) -> Result<(), E>) -> ExitCode
where
    E: Into<Box<dyn std::error::Error>>,
{
    match serve(current(), train) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("Error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn serve<E>(first: Result<Trial, Error>, mut train: impl FnMut(&mut Trial) -> Result<(), E>) -> Result<(), String>
where
    E: Into<Box<dyn std::error::Error>>,
{
    let mut next = first.map(Some);
    while let Some(mut trial) = next.map_err(|error| error::chain(&error))? {
        let result = train(&mut trial);
        trial.conclude(result)?;
        next = trial.next();
    }
    Ok(())
}
