//! Who was cloned from whom: a file for each clone under `<trial>/clones/`, and the schedule that they add up to.

use std::collections::BTreeMap;

use cultivar_protocol::{CheckpointRef, CloneEntry, Params};

use crate::{
    Error, Result, Store, checkpoint, document,
    tasks::{PARALLEL_FILES, in_parallel},
};

/// Parameters that held from one iteration on.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    /// The trial that trained it.
    pub trial: String,
    /// Iterations done before it began.
    pub after: u64,
    pub params: Params,
}

/// Writing the same clone again, as when it is abandoned, replaces its record.
pub async fn record(store: &Store, trial_folder: &str, clone: &CloneEntry) -> Result<()> {
    let key = format!("{trial_folder}/clones/{:03}-{:04}.json", clone.after.incarnation, clone.after.number);
    document::write(store, &key, clone).await
}

/// Whether a path within a trial's folder is named like a clone's record.
pub(crate) fn is_record(path: &str) -> bool {
    let run = path.strip_prefix("clones/").and_then(|name| name.strip_suffix(".json")?.split_once('-'));
    run.is_some_and(|run| <[_; 2]>::from(run).iter().all(|number| number.parse::<u32>().is_ok()))
}

/// The trial's clones, abandoned ones too, oldest first.
pub async fn clones(store: &Store, trial_folder: &str) -> Result<Vec<CloneEntry>> {
    let folder = format!("{trial_folder}/clones");
    let names = store.list_files(&folder).await?;
    let keys = names.iter().filter(|name| is_record(&format!("clones/{name}"))).map(|name| format!("{folder}/{name}"));
    let reads = keys.map(|key| async move { document::read::<CloneEntry>(store, &key).await });
    let mut clones: Vec<_> = in_parallel(PARALLEL_FILES, reads).await?.into_iter().flatten().collect();
    clones.sort_by_key(|clone| clone.after);
    Ok(clones)
}

/// What the model in a checkpoint was trained with, through all the trials that it passed, from iteration 0 on.
pub async fn schedule(store: &Store, checkpoint_folder: &str) -> Result<Vec<Stretch>> {
    let not_ours = || Error::Refused(format!("{checkpoint_folder} is not a checkpoint's folder"));
    let mut ancestor = CheckpointRef::from_folder(checkpoint_folder).ok_or_else(not_ours)?;
    let experiment = checkpoint_folder.strip_suffix(&ancestor.folder("")).ok_or_else(not_ours)?;
    let mut known = BTreeMap::<String, Vec<CloneEntry>>::new();
    let (mut stretches, mut first) = (Vec::new(), None);
    loop {
        if !known.contains_key(&ancestor.trial) {
            known.insert(ancestor.trial.clone(), clones(store, &format!("{experiment}/{}", ancestor.trial)).await?);
        }
        // Taken out as they are used, so that even damaged records can't lead in a circle.
        let earlier = known.entry(ancestor.trial.clone()).or_default();
        earlier.retain(|clone| clone.abandoned.is_none() && clone.after < ancestor.id.run);
        let Some(clone) = earlier.pop() else { break };
        stretches.push(Stretch { trial: ancestor.trial, after: clone.donor_iteration, params: clone.parameters });
        (ancestor, first) = (clone.donor, Some(clone.donor_parameters));
    }
    let params = match first {
        Some(params) => params,
        None => checkpoint::read_manifest(store, checkpoint_folder).await?.params,
    };
    stretches.push(Stretch { trial: ancestor.trial, after: 0, params });
    stretches.reverse();
    Ok(stretches)
}

#[cfg(test)]
mod tests {
    use cultivar_protocol::{CheckpointId, Run, pod::StoreLocation};

    use super::*;

    fn checkpoint(trial: &str, number: u32) -> CheckpointRef {
        CheckpointRef { trial: trial.to_owned(), id: CheckpointId { run: Run { incarnation: 1, number }, sequence: 1 } }
    }

    fn rate(value: u32) -> Params {
        Params::from([("rate".to_owned(), value.into())])
    }

    fn clone(after: u32, donor: CheckpointRef, iteration: u64, [old, new]: [u32; 2]) -> CloneEntry {
        CloneEntry {
            after: Run { incarnation: 1, number: after },
            iteration,
            score: None,
            previous_parameters: rate(0),
            donor,
            donor_iteration: iteration,
            donor_score: Some(1.0),
            donor_parameters: rate(old),
            parameters: rate(new),
            abandoned: None,
        }
    }

    fn store_in(folder: &tempfile::TempDir) -> Store {
        Store::open(&StoreLocation::Volume { root: folder.path().to_str().unwrap().to_owned() }, None)
    }

    #[tokio::test]
    async fn a_schedule_follows_the_model_across_trials_and_skips_abandoned_and_later_clones() {
        let folder = tempfile::tempdir().unwrap();
        let store = store_in(&folder);
        let abandoned = CloneEntry { abandoned: Some("gone".into()), ..clone(2, checkpoint("c", 1), 3, [7, 8]) };
        for (trial, clone) in [
            ("b", clone(1, checkpoint("a", 1), 2, [1, 2])),
            ("b", abandoned),
            ("a", clone(1, checkpoint("b", 4), 5, [2, 3])),
            ("a", clone(2, checkpoint("c", 1), 9, [7, 9])),
        ] {
            record(&store, &format!("ns/tour/{trial}"), &clone).await.unwrap();
        }
        let found = schedule(&store, &checkpoint("a", 2).folder("ns/tour")).await.unwrap();
        let stretch = |(trial, after, value): (&str, _, _)| Stretch { trial: trial.into(), after, params: rate(value) };
        assert_eq!(found, [("a", 0, 1), ("b", 2, 2), ("a", 5, 3)].map(stretch));
    }

    #[tokio::test]
    async fn a_folder_that_holds_no_checkpoint_is_named() {
        let folder = tempfile::tempdir().unwrap();
        for path in ["ns/tour".to_owned(), checkpoint("a", 1).folder("ns/tour")] {
            let error = schedule(&store_in(&folder), &path).await.unwrap_err().to_string();
            assert!(error.contains(&path), "{error}");
        }
    }
}
