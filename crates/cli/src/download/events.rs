//! A downloaded trial's event file, made from its log so that it is current in any store.
//!
//! TensorBoard keeps a file open, and sees what is added to it but never a replacement. So new rows are appended, and a
//! history that has changed gets the next file, which tells TensorBoard to drop what it has.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use cultivar_api::{Experiment, Trial};
use cultivar_model::results::json;
use cultivar_tensorboard as tensorboard;

use super::mirror::Mirror;
use crate::{
    cluster::name,
    provenance::state,
    reader::{Reader, Rows},
};

/// Returns what was found damaged.
pub async fn update(
    mirror: &Mirror,
    reader: &mut Reader<'_>,
    experiment: &Experiment,
    trials: &[Trial],
) -> anyhow::Result<Vec<String>> {
    for number in 0..trials.len() {
        fs::write(mirror.draft(number), tensorboard::restart_after(0))?;
    }
    let append = |number, bytes: &[u8]| File::options().append(true).open(mirror.draft(number))?.write_all(bytes);
    // HParams shows one set of parameters beside the last metrics, and keeps the first that it reads.
    let is_fixed = |trial: &Trial| !experiment.spec.mutates() && state(trial).edit.is_none();
    let mut latest = vec![None; trials.len()];
    let take = |number: usize, rows: Rows| {
        let mut bytes = Vec::new();
        for row in rows.into_iter().filter_map(|(_, row)| json::to_row(row)) {
            if latest[number].is_none() && is_fixed(&trials[number]) {
                bytes.extend(tensorboard::hparams(name(&trials[number]), &row.params));
            }
            bytes.extend(tensorboard::scalars(&row));
            latest[number] = Some(row.params);
        }
        Ok(append(number, &bytes)?)
    };
    let warnings = reader.results(trials, take).await?;
    for (number, (trial, params)) in trials.iter().zip(latest).enumerate() {
        let Some(params) = params else { continue };
        if !is_fixed(trial) && state(trial).phase.has_ended() {
            append(number, &tensorboard::hparams(name(trial), &params))?;
        }
        publish(&mirror.draft(number), &mirror.folder_of(name(trial)))?;
    }
    Ok(warnings)
}

fn publish(draft: &Path, folder: &Path) -> io::Result<()> {
    let path = |number: u32| folder.join(format!("events.out.tfevents.{number:06}.cultivar"));
    let number = |path: PathBuf| {
        path.file_name()?.to_str()?.strip_prefix("events.out.tfevents.")?.strip_suffix(".cultivar")?.parse().ok()
    };
    fs::create_dir_all(folder)?;
    let Some(last) = fs::read_dir(folder)?.flatten().filter_map(|entry| number(entry.path())).max() else {
        return fs::rename(draft, path(0));
    };
    let (mut old, mut new) = (File::options().read(true).append(true).open(path(last))?, File::open(draft)?);
    let length = old.metadata()?.len();
    if checksum(&old)? != checksum(Read::by_ref(&mut new).take(length))? {
        fs::rename(draft, path(last + 1))?;
        return fs::remove_file(path(last));
    }
    new.seek(SeekFrom::Start(length))?;
    io::copy(&mut new, &mut old)?;
    fs::remove_file(draft)
}

fn checksum(mut bytes: impl Read) -> io::Result<u64> {
    let mut digest = crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc64Nvme);
    io::copy(&mut bytes, &mut digest)?;
    Ok(digest.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_rows_are_appended_and_other_rows_get_the_next_file() {
        let folder = tempfile::tempdir().unwrap();
        let (draft, trial) = (folder.path().join("draft"), folder.path().join("trial"));
        for (text, number) in [("ab", 0), ("ab", 0), ("abc", 0), ("ax", 1), ("a", 2), ("ay", 2)] {
            fs::write(&draft, text).unwrap();
            publish(&draft, &trial).unwrap();
            assert_eq!(
                fs::read_to_string(trial.join(format!("events.out.tfevents.00000{number}.cultivar"))).unwrap(),
                text
            );
            assert_eq!(fs::read_dir(&trial).unwrap().count(), 1);
        }
    }
}
