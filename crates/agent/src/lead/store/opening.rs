//! Reads and writes `experiment.json`. Each write is on condition that the file is still what `claim` decided on, so of
//! two Experiments that cross only one gets the folder, and a heartbeat never undoes a successor's claim.

use cultivar_model::Resume;
use cultivar_protocol::store_task::{Open, Outcome, Owner};
use cultivar_storage::{
    Error, Result, Store, Version,
    records::{self, Loaded},
};
use jiff::Timestamp;

use super::{
    claim::{Decision, Found, decide},
    stored_trials::{has_trials, is_unchanged, last_owner},
};

/// Each further one means that somebody else's write got through.
const ATTEMPTS: usize = 8;

pub enum Confirmation {
    /// With what was wrong with the record, if it had to be written again.
    Owned {
        mended: Option<String>,
    },
    Lost(Owner),
}

pub async fn open(store: &Store, request: &Open, now: Timestamp) -> Result<Outcome> {
    let mut number = 1 + u64::from(request.reserved);
    loop {
        let folder = if number == 1 { request.folder.clone() } else { format!("{}-{number}", request.folder) };
        let resume = match (request.resume, &request.revision) {
            (Resume::IfUnchanged, Some(revision)) if is_unchanged(store, &folder, revision).await? => Resume::Auto,
            (Resume::IfUnchanged, _) => Resume::Never,
            (resume, _) => resume,
        };
        if let Some(outcome) = open_one(store, &Open { resume, ..request.clone() }, folder, now).await? {
            return Ok(outcome);
        }
        number += 1;
    }
}

/// Nothing if the next folder should be tried.
async fn open_one(store: &Store, request: &Open, folder: String, now: Timestamp) -> Result<Option<Outcome>> {
    for _ in 0..ATTEMPTS {
        let (found, version) = look_into(store, &folder, request).await?;
        let mended = found.flaw(&folder);
        let claim = match decide(request, &folder, found, now) {
            Decision::Claim(claim) => claim,
            Decision::Held(owner) => return Ok(Some(Outcome::Held(owner))),
            Decision::Refuse(conflict) => return Ok(Some(Outcome::Refused(conflict))),
            Decision::AwaitRepair(cause) => return Err(Error::Damaged(cause)),
            Decision::TryNext => return Ok(None),
        };
        if records::replace_experiment(store, &folder, &claim, version.as_ref()).await?.is_none() {
            continue;
        }
        // Only now, because the probe writes, and a refusal must not.
        let unfenced = !store.honours_conditions(&folder).await?;
        // Of two claims that cross on such a store, this turns most losers away, and the heartbeat finds the others.
        if unfenced && records::read_experiment(store, &folder).await?.is_some_and(|it| it.owner.uid != claim.owner.uid)
        {
            continue;
        }
        let warnings = if claim.incarnation > 1 { records::read_warnings(store, &folder).await? } else { Vec::new() };
        return Ok(Some(Outcome::Opened {
            folder,
            incarnation: claim.incarnation,
            seed: claim.seed,
            unfenced,
            mended,
            warnings,
        }));
    }
    Err(contended(&folder))
}

/// For an owner that has the folder already. A sound record of its own is left as it is.
pub async fn confirm(store: &Store, request: &Open, now: Timestamp) -> Result<Confirmation> {
    let folder = &request.folder;
    for _ in 0..ATTEMPTS {
        let (found, version) = look_into(store, folder, request).await?;
        let mended = match &found {
            Found::Experiment(stored) if stored.owner.uid == request.owner.uid => {
                if Some(stored.incarnation) == request.incarnation {
                    return Ok(Confirmation::Owned { mended: None });
                }
                format!("{folder}/experiment.json is out of date")
            }
            Found::Experiment(_) => format!("{folder}/experiment.json is an earlier owner's"),
            Found::Damaged { cause, .. } => cause.clone(),
            Found::Nothing | Found::Orphans { .. } => format!("{folder}/experiment.json is missing"),
        };
        match decide(request, folder, found, now) {
            Decision::Claim(claim) => {
                if records::replace_experiment(store, folder, &claim, version.as_ref()).await?.is_some() {
                    return Ok(Confirmation::Owned { mended: Some(mended) });
                }
            }
            Decision::Held(owner) => return Ok(Confirmation::Lost(owner)),
            _ => return Err(Error::Refused(format!("{folder} has not been opened"))),
        }
    }
    Err(contended(folder))
}

/// Tells whether the record is sound and this owner's. Mending it takes what only the operator knows.
pub async fn refresh_heartbeat(store: &Store, folder: &str, owner: &str, now: Timestamp) -> Result<bool> {
    for _ in 0..ATTEMPTS {
        let Some(Loaded { content: Ok(mut stored), version }) = records::load_experiment(store, folder).await? else {
            return Ok(false);
        };
        if stored.owner.uid != owner {
            return Ok(false);
        }
        stored.heartbeat = now;
        if records::replace_experiment(store, folder, &stored, Some(&version)).await?.is_some() {
            return Ok(true);
        }
    }
    Err(contended(folder))
}

async fn look_into(store: &Store, folder: &str, request: &Open) -> Result<(Found, Option<Version>)> {
    // Reading every trial's record is of use only to an Experiment that would resume them.
    let last_owner = async {
        let resumes = request.resume != Resume::Never && request.incarnation.is_none();
        if resumes { last_owner(store, folder, &request.identity).await } else { Ok(None) }
    };
    Ok(match records::load_experiment(store, folder).await? {
        Some(Loaded { content: Ok(stored), version }) => (Found::Experiment(Box::new(stored)), Some(version)),
        Some(Loaded { content: Err(cause), version }) => {
            (Found::Damaged { cause, last_owner: last_owner.await? }, Some(version))
        }
        None if has_trials(store, folder).await? => (Found::Orphans { last_owner: last_owner.await? }, None),
        None => (Found::Nothing, None),
    })
}

fn contended(folder: &str) -> Error {
    Error::Trouble(format!("{folder}/experiment.json keeps changing while it is written"))
}
