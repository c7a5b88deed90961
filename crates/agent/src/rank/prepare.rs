//! The first half of `start`: brings a run's checkpoint and output folder to the pod's disk.

use std::{fs, sync::Arc};

use cultivar_protocol::peer::Source;
use cultivar_storage::{Error, artifacts::Mirror, checkpoint};
use tokio::net::UnixListener;

use super::{
    context::RunContext,
    files::{artifacts, trouble::Work},
    output::printed::Reader,
};

pub struct Prepared {
    pub listener: UnixListener,
    /// Absent without storage.
    pub mirror: Option<Mirror>,
    /// Whether the store had any of the output folder.
    pub restored_output: bool,
    /// For the rank whose output holds the reports.
    pub reader: Option<Arc<Reader>>,
}

pub enum Unprepared {
    /// The checkpoint is missing or damaged, so the lead should try another.
    Source(String),
    /// Anything else, such as a full disk. Falling back would throw away a good checkpoint, so the run fails instead.
    Pod(String),
}

pub async fn prepare(run: &RunContext) -> Result<Prepared, Unprepared> {
    let paths = &run.paths;
    let sockets = paths.socket.parent().expect("the socket is in a folder");
    let staging = run.launch.source.as_ref().and(paths.restore.parent());
    for folder in [&paths.output, sockets].into_iter().chain(staging) {
        fs::create_dir_all(folder)
            .map_err(|error| Unprepared::Pod(format!("cannot create {}: {error}", folder.display())))?;
    }
    let listener = UnixListener::bind(&paths.socket)
        .map_err(|error| Unprepared::Pod(format!("cannot listen on {}: {error}", paths.socket.display())))?;
    let (restored, mirror) = tokio::join!(restore_checkpoint(run), restore_output(run));
    restored.map_err(|error| match error {
        Error::Damaged(cause) => Unprepared::Source(cause),
        error => Unprepared::Pod(format!("cannot restore the checkpoint: {error}")),
    })?;
    let mirror = mirror.map_err(|error| Unprepared::Pod(format!("cannot restore the output folder: {error}")))?;
    let rule = run.launch.stdout.as_ref().filter(|_| run.rank() == 0);
    let reader = rule.map(Reader::new).transpose().map_err(Unprepared::Pod)?.map(Arc::new);
    let restored_output = mirror.is_some() && !artifacts::is_empty(&paths.output);
    Ok(Prepared { listener, mirror, restored_output, reader })
}

async fn restore_checkpoint(run: &RunContext) -> Result<(), Error> {
    let Some(source) = &run.launch.source else { return Ok(()) };
    let store = run.pod.store.as_ref().ok_or_else(|| Error::Refused("the pod has no storage".into()))?;
    let (rank, mode, destination) = (run.rank(), run.launch.restore, &run.paths.restore);
    let restore = || async {
        match source {
            Source::Checkpoint(folder) => checkpoint::restore(store, folder, rank, mode, destination).await,
            Source::Initial(folder) => checkpoint::restore_initial(store, folder, rank, mode, destination).await,
        }
    };
    run.troubles.persist(Work::Restore, restore).await
}

async fn restore_output(run: &RunContext) -> Result<Option<Mirror>, Error> {
    let Some((store, trial_folder)) = run.storage() else { return Ok(None) };
    let mirror = Mirror::new(store.clone(), trial_folder, run.rank(), run.paths.output.clone(), &run.launch.artifacts)?;
    if run.launch.run.number > 1 {
        run.troubles.persist(Work::Artifacts, || mirror.restore()).await?;
    }
    Ok(Some(mirror))
}
