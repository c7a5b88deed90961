//! A trial's event files for TensorBoard.

use cultivar_model::{
    Run,
    results::{Change, json},
};

use super::lines;
use crate::{Error, Result, Store};

/// Has every row, in a store that can't add to a file. One name for good, or each rewrite would show as more points.
pub const WHOLE_FILE: &str = "events.out.tfevents.0.cultivar";

pub fn is_file(name: &str) -> bool {
    name.strip_prefix("events.out.tfevents.")
        .and_then(|rest| rest.strip_suffix(".cultivar"))
        .is_some_and(|run| run.split('-').all(|number| number.parse::<u32>().is_ok()))
}

/// A run's own file on a volume. TensorBoard keeps a file open, so it sees what is added but never a replacement.
#[derive(Debug)]
pub struct LiveFile {
    key: String,
    length: u64,
    /// The last iteration in it.
    through: Option<u64>,
}

impl LiveFile {
    pub fn new(trial_folder: &str, Run { incarnation, number }: Run) -> Self {
        let key = format!("{trial_folder}/events.out.tfevents.{incarnation:03}-{number:04}.cultivar");
        Self { key, length: 0, through: None }
    }

    pub async fn add(&mut self, store: &Store, change: &Change) -> Result<()> {
        while self.through != Some(change.through) {
            let mut bytes =
                if self.length == 0 { cultivar_tensorboard::restart_after(change.after) } else { Vec::new() };
            bytes.extend(
                lines::split(&change.lines)
                    .filter_map(json::decode)
                    .flat_map(|row| cultivar_tensorboard::scalars(&row)),
            );
            let length = self.length + bytes.len() as u64;
            match store.write_at(&self.key, self.length, bytes).await {
                Ok(()) => (self.length, self.through) = (length, Some(change.through)),
                Err(Error::Damaged(_)) if self.length > 0 => self.length = 0,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
