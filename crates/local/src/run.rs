//! The loop of a local run: a pass, then the node's turn, until the Experiment is at rest.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    num::NonZero,
    sync::Arc,
    thread,
    time::Duration,
};

use anyhow::Context;
use cultivar_api::{Experiment, Trial};
use cultivar_operator::{pass, plan, runtime::endpoint, view::Installation};
use cultivar_tls::Credentials;
use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::api::ObjectMeta;
use tokio::{
    runtime,
    signal::unix::{SignalKind, signal},
    sync::{mpsc, oneshot},
    time::sleep,
};

use crate::{Fitted, node::Node, objects::Objects, workspace::Workspace};

const TICK: Duration = Duration::from_millis(250);

pub struct Run {
    objects: Arc<Objects>,
    interrupts: mpsc::UnboundedSender<()>,
    /// Each with what it is about.
    pub events: mpsc::UnboundedReceiver<(ObjectReference, plan::Event)>,
    /// Comes when no process is left.
    pub end: oneshot::Receiver<anyhow::Result<()>>,
}

impl Run {
    /// Blocks while another run of the Experiment has this machine, and calls `on_wait` if it does.
    pub fn start(fitted: Fitted, archive: Option<&[u8]>, on_wait: impl FnOnce()) -> anyhow::Result<Self> {
        let Fitted { mut experiment, store, plugin, gpus, .. } = fitted;
        let bucket =
            experiment.spec.storage.as_ref().and_then(|it| it.s3.as_ref()).map(|s3| (&s3.endpoint, &s3.bucket));
        let workspace = Workspace::take(&format!("{store:?} {bucket:?} {:?}", experiment.folder()), on_wait)?;
        if let Some(archive) = archive {
            fs::create_dir(workspace.pods.join("code"))?;
            fs::write(workspace.pods.join("code/0"), archive)?;
        }
        let ObjectMeta { name, namespace, annotations, .. } = experiment.metadata;
        let creation_timestamp = Some(Time(Timestamp::from_second(workspace.owner.created)?));
        let namespace = namespace.or_else(|| Some("default".into()));
        experiment.metadata = ObjectMeta { name, namespace, annotations, creation_timestamp, ..ObjectMeta::default() };

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
        listener.set_nonblocking(true)?;
        let credentials = Credentials::generate();
        let installation = Installation {
            id: workspace.owner.installation.clone(),
            address: listener.local_addr()?.to_string(),
            certificate: credentials.certificate.clone(),
            // The same command sends the rest.
            tracking_patience: Some(k8s_openapi::jiff::SignedDuration::from_secs(20)),
            ..Installation::default()
        };
        let node = Node::new(workspace, plugin, store, gpus, cores_for_each_pod(&experiment));
        let ((announce, events), (interrupts, interrupted)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (objects, (finish, end)) = (Arc::new(Objects::new(installation, experiment, announce)), oneshot::channel());
        let (runtime, tls) =
            (runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?, credentials.server()?);
        let work = {
            let objects = objects.clone();
            async move {
                tokio::spawn(endpoint::serve(
                    objects.clone(),
                    tokio::net::TcpListener::from_std(listener)?,
                    tls.into(),
                ));
                drive(&objects, node, interrupted).await
            }
        };
        // Agents are told when the thread that started them ends, so it must be one that lasts.
        thread::spawn(move || finish.send(runtime.block_on(work)));
        Ok(Self { objects, interrupts, events, end })
    }

    pub fn experiment(&self) -> Arc<Experiment> {
        self.objects.experiment()
    }

    pub fn trials(&self) -> Vec<Arc<Trial>> {
        self.objects.memory.trials.members(&self.objects.key)
    }

    /// The first saves every trial. The second kills them.
    pub fn interrupt(&self) {
        let _ = self.interrupts.send(());
    }
}

fn cores_for_each_pod(Experiment { spec, .. }: &Experiment) -> usize {
    let trials = spec.search().map_or(1, |search| search.total());
    let pods = usize::try_from(spec.groups(trials) * u64::from(spec.workers.replicas)).unwrap_or(usize::MAX);
    (thread::available_parallelism().map_or(1, NonZero::get) / pods.max(1)).max(1)
}

async fn drive(objects: &Objects, mut node: Node, mut interrupts: mpsc::UnboundedReceiver<()>) -> anyhow::Result<()> {
    let mut exits = signal(SignalKind::child())?;
    loop {
        let mut view = objects.memory.observe(&objects.key, Timestamp::now(), None).expect("it is never deleted");
        let version = view.experiment.metadata.resource_version.clone();
        let messages = pass::run(objects, &mut view).await?;
        objects.memory.deliver(&objects.key, &view, messages);
        if plan::is_at_rest(&view) {
            return Ok(());
        }
        // As a watch would bring another pass.
        if node.sync(objects) || view.experiment.metadata.resource_version != version {
            objects.woken.notify_one();
        }
        drop(view);
        tokio::select! {
            biased;
            Some(()) = interrupts.recv() => {
                anyhow::ensure!(!objects.experiment().spec.suspend, "the trials were killed before they had saved");
                objects.suspend();
            }
            () = objects.woken.notified() => {}
            _ = exits.recv() => {}
            () = sleep(TICK) => {}
        }
    }
}
