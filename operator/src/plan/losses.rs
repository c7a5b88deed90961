//! What a Trial says of the files that the store has lost, or never got.

use cultivar_api::TrialStatus;
use cultivar_protocol::control::Notice;

use super::step::{Edit, Event};
use crate::{
    text::{MESSAGE_LIMIT, clip},
    view::TrialExt,
};

const LOSSES_KEPT: usize = 4;
const LOSS_LIMIT: usize = 768;

/// Tells whether it is news. Every run and every audit may come upon the same loss.
pub fn note(status: &mut TrialStatus, loss: &str) -> bool {
    let loss = clip(loss, LOSS_LIMIT).into_owned();
    if status.losses.contains(&loss) {
        return false;
    }
    status.losses.push(loss);
    status.losses.drain(..status.losses.len().saturating_sub(LOSSES_KEPT));
    mention(status);
    true
}

pub fn note_lost_output(edit: &mut Edit, loss: &str) {
    if note(edit.trial.state_mut(), loss) {
        edit.announce(Event::warning(Notice::ARTIFACTS_LOST, loss));
    }
}

/// Adds the latest loss to a message that has just been set.
pub fn mention(status: &mut TrialStatus) {
    let Some(loss) = status.losses.last().filter(|loss| !status.message.contains(*loss)) else { return };
    let separator = match &status.message {
        message if message.is_empty() => "",
        // It ends with a program's output.
        message if message.contains('\n') => "\n",
        _ => "; ",
    };
    status.message = clip(&format!("{}{separator}{loss}", status.message), MESSAGE_LIMIT).into_owned();
}
