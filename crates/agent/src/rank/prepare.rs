//! The first half of `start`: brings a run's checkpoint and output folder to the pod's disk.

use std::fs;

use cultivar_protocol::{control::Notice, peer::Source};
use cultivar_storage::{Error, artifacts::Mirror, checkpoint};
use tokio::{net::UnixListener, task::spawn_blocking};

use super::{
    code,
    context::RunContext,
    files::{artifacts, trouble::Work},
    output::printed::Reader,
    saved::{FileSet, Listing, Replaced},
};

pub struct Prepared {
    pub listener: UnixListener,
    /// Absent without storage.
    pub mirror: Option<Mirror>,
    /// Whether the store had any of the output folder.
    pub restored_output: bool,
    /// For the rank whose output holds the reports.
    pub reader: Option<Reader>,
    /// `checkpoints.files`, as the program will find them.
    pub files: Option<(FileSet, Listing, Replaced)>,
    /// For the program's own trackers.
    pub variables: Vec<(&'static str, String)>,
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
    let (restored, mirror, variables) =
        tokio::join!(restore_checkpoint(run), restore_output(run), tracking_variables(run));
    let variables = variables.map_err(|error| Unprepared::Pod(format!("cannot read the ids for tracking: {error}")))?;
    restored.map_err(|error| match error {
        Error::Damaged(cause) => Unprepared::Source(cause),
        error => Unprepared::Pod(format!("cannot restore the checkpoint: {error}")),
    })?;
    let mirror = mirror.map_err(|error| Unprepared::Pod(format!("cannot restore the output folder: {error}")))?;
    let rule = run.launch.stdout.as_ref().filter(|_| run.rank() == 0);
    let reader = rule.map(Reader::new).transpose().map_err(Unprepared::Pod)?;
    let restored_output = mirror.is_some() && !artifacts::is_empty(&paths.output);
    code::provide(run, mirror.as_ref()).await.map_err(|error| Unprepared::Pod(format!("{error:#}")))?;
    let files = ready_working_dir(run).await;
    let files = files.map_err(|error| Unprepared::Pod(format!("cannot put checkpoints.files back: {error:#}")))?;
    let replaced = if files.is_some() && reader.is_some() { replaced_values(run).await } else { None };
    let files = files.map(|(files, listing)| (files, listing, replaced.unwrap_or_default()));
    if is_first_in_pod(run) && run.pod.strays.is_watching() {
        let (pod, trial, goes_on) = (run.pod.clone(), run.launch.trial.clone(), goes_on(run));
        spawn_blocking(move || pod.strays.begin(&trial, goes_on)).await.expect("looking for files does not panic");
    }
    Ok(Prepared { listener, mirror, restored_output, reader, files, variables })
}

async fn tracking_variables(run: &RunContext) -> cultivar_storage::Result<Vec<(&'static str, String)>> {
    let Some((tracking, folder)) = run.pod.tracking.as_ref().zip(run.launch.folder.as_ref()) else {
        return Ok(Vec::new());
    };
    let variables = cultivar_storage::persist(|| tracking.variables(folder, run.rank()), |_| {}).await?;
    if variables.is_late {
        let message = "it starts before MLflow has made its run, so anything that the program itself logs there goes to \
                       another run. What it reports is copied all the same. If the server is only slow, raise \
                       tracking.mlflow.waitForRun";
        run.events.notice(cultivar_protocol::control::Notice::TRACKING_LATE, message);
    }
    Ok(variables.list)
}

/// Takes out what another trial left, and puts in `checkpoints.files`.
async fn ready_working_dir(run: &RunContext) -> anyhow::Result<Option<(FileSet, Listing)>> {
    let (pod, launch, globs) = (run.pod.clone(), &run.launch, saved_globs(run).to_vec());
    let is_shared = pod.setup.keep_working_dir;
    if if is_shared { !is_first_in_pod(run) } else { globs.is_empty() } {
        return Ok(None);
    }
    let folder = if is_shared { &pod.container.working_dir } else { &run.paths.output }.clone();
    let (trial, goes_on) = (launch.trial.clone(), goes_on(run) && globs.is_empty());
    let (checkpoint, events) = (launch.source.as_ref().map(|_| run.paths.restore.clone()), run.events.clone());
    let ready = move || {
        if let Some(warning) = is_shared.then(|| pod.leftovers.clear_for(&trial, goes_on)).flatten() {
            events.notice(Notice::POD_NOT_CLEAN, &warning);
        }
        if globs.is_empty() {
            return Ok(None);
        }
        let files = FileSet::new(&folder, &globs)?;
        if let Some(other) = files.put_back(checkpoint.as_deref())?.keys().next() {
            let path = folder.join(other);
            let warning = format!("{} matches checkpoints.files, and was there before the trial began", path.display());
            events.notice(Notice::POD_NOT_CLEAN, &warning);
        }
        let listing = files.list();
        Ok(Some((files, listing)))
    };
    spawn_blocking(ready).await?
}

/// Only a warning depends on it, so a store that is away is not waited for.
async fn replaced_values(run: &RunContext) -> Option<Replaced> {
    let Some(Source::Checkpoint(folder)) = &run.launch.source else { return None };
    let manifest = checkpoint::read_manifest(run.pod.store.as_ref()?, folder).await.ok()?;
    Some(Replaced::between(&manifest.params, &run.launch.params))
}

fn is_first_in_pod(run: &RunContext) -> bool {
    let setup = &run.pod.setup;
    run.rank() == setup.shape.ranks_in(setup.index).start
}

/// Whether the run continues the trial's own training, as a clone doesn't.
fn goes_on(run: &RunContext) -> bool {
    let launch = &run.launch;
    let is_clone = match (&launch.source, &launch.folder) {
        (Some(Source::Checkpoint(source)), Some(own)) => !source.starts_with(&format!("{own}/")),
        _ => false,
    };
    launch.run.number > 1 && !is_clone
}

fn saved_globs(run: &RunContext) -> &[String] {
    run.launch.stdout.as_ref().map_or(&[], |rule| &rule.files)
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
    let mut filter = run.launch.artifacts.clone();
    // As artifacts they would be stored twice, and come back beside the checkpoint's own.
    filter
        .exclude
        .extend(saved_globs(run).iter().filter(|_| !run.pod.setup.keep_working_dir).map(|glob| format!("/{glob}")));
    filter.exclude.extend(run.pod.setup.code.as_ref().map(|_| "__pycache__".to_owned()));
    let mirror = Mirror::new(store.clone(), trial_folder, run.rank(), run.paths.output.clone(), &filter)?;
    if run.launch.run.number > 1 {
        run.troubles.persist(Work::Artifacts, || mirror.restore()).await?;
        if let Some(warning) = mirror.withheld() {
            run.events.notice("ArtifactsWithheld", &warning);
        }
    }
    Ok(Some(mirror))
}
