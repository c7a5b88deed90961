//! Builds worker pods: the user's template, with the agent put in front of its command.

pub(crate) mod architecture;
mod gang;
mod helper;
mod secrets;
mod tracking;
mod variant;

use std::collections::BTreeMap;

use cultivar_api::{
    Code, EXPERIMENT_LABEL, Experiment, ExperimentSpec, GROUP_LABEL, HELPER_LABEL, Launcher, Reuse, SpecError,
};
use cultivar_protocol::{
    pod::{self, CodeSource, S3Location, Setup, Shape, StoreLocation},
    variables,
};
use k8s_openapi::api::core::v1::{
    Capabilities, ConfigMapProjection, Container, EmptyDirVolumeSource, EnvVar, EnvVarSource, KeyToPath,
    LocalObjectReference, ObjectFieldSelector, PersistentVolumeClaimVolumeSource, Pod, PodSpec, ProjectedVolumeSource,
    ResourceFieldSelector, ResourceRequirements, SeccompProfile, SecretVolumeSource, SecurityContext,
    ServiceAccountTokenProjection, Volume, VolumeMount, VolumeProjection,
};
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt, api::ObjectMeta};

pub use self::{
    gang::{POD_GROUP_LABEL, QUEUE_LABEL},
    variant::{Variant, shaping_parameters},
};
use crate::{names, view::Installation};

pub const INDEX_LABEL: &str = "cultivar.dev/index";
pub const REPLICAS_ANNOTATION: &str = "cultivar.dev/replicas";
pub const TEMPLATE_ANNOTATION: &str = "cultivar.dev/template";
/// The init container that brings the agent.
pub const INSTALLER: &str = "cultivar-agent";

const DEFAULT_GRACE_SECONDS: i64 = 300;
const HOME_VOLUME: &str = "cultivar-home";
const SHARED_MEMORY_DIR: &str = "/dev/shm";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Worker {
        index: u32,
    },
    /// Does store tasks in the store when no worker is alive. It is a worker without its GPUs and companions, so it has the
    /// same user and credentials.
    Helper,
}

/// What the pods of one group have in common.
pub struct Blueprint {
    group: String,
    variant: Variant,
    /// Tells the group from earlier ones of its name, which Kueue may still remember.
    attempt: String,
}

impl Blueprint {
    pub fn new(group: String, variant: Variant, now: Timestamp) -> Self {
        Self { attempt: format!("{group}-{}", names::digest(&now)), group, variant }
    }

    /// That of the group which the pod belongs to.
    pub fn of(pod: &Pod) -> Self {
        let label = |name| pod.labels().get(name).cloned();
        let group = label(GROUP_LABEL).unwrap_or_default();
        let attempt = label(gang::POD_GROUP_LABEL).unwrap_or_else(|| group.clone());
        Self { group, variant: Variant::of(pod), attempt }
    }
}

pub fn build(
    installation: &Installation,
    experiment: &Experiment,
    blueprint: &Blueprint,
    role: Role,
) -> Result<Pod, SpecError> {
    let Blueprint { group, variant, attempt } = blueprint;
    let template = experiment.spec.workers.pod_template()?;
    let mut spec = template.spec.unwrap_or_default();
    let ObjectMeta { labels, annotations, .. } = template.metadata.unwrap_or_default();
    let mut labels = labels.unwrap_or_default();
    let workers = &experiment.spec.workers;
    let (index, shape) = match role {
        Role::Worker { index } => (
            index,
            Shape {
                replicas: workers.replicas,
                ranks_per_pod: workers.processes_per_pod,
                slots: workers.trials_per_group,
            },
        ),
        Role::Helper => (0, Shape::SINGLE),
    };
    variant.fill(&mut spec);
    if role == Role::Helper {
        helper::adapt(&mut spec, workers.helper.as_ref(), gang::queue(&labels, experiment).is_some());
    } else if let Some(placement) = workers.placement {
        gang::place(&mut spec, placement, group);
    }
    architecture::require(&mut spec, &installation.architectures);
    // A retry restarts processes under the agent. If the agent itself dies, the whole group is replaced.
    spec.restart_policy = Some("Never".to_owned());
    spec.automount_service_account_token.get_or_insert(false);
    if spec.host_network == Some(true) {
        spec.dns_policy.get_or_insert_with(|| "ClusterFirstWithHostNet".to_owned());
    }
    tracking::add_credentials(&mut spec, experiment);
    secrets::mount_for_masking(&mut spec);
    let setup = Setup {
        operator: installation.address.clone(),
        operator_certificate: installation.certificate.clone(),
        index,
        shape,
        reuse_processes: workers.reuse == Reuse::Process,
        external_launcher: workers.launcher == Launcher::External,
        store: mount_store(&mut spec, &experiment.spec),
        home: pod::HOME.to_owned(),
        staging: mount_staging(&mut spec, &experiment.spec),
        token_path: format!("{}/{}", pod::IDENTITY_DIR, pod::TOKEN_FILE),
        // A kept process goes on importing from where it began, and a trial's own copy would be gone by then.
        keep_working_dir: trainer(&mut spec).working_dir.is_some()
            || (experiment.spec.code.is_some() && workers.reuse == Reuse::Process),
        code: mount_code(&mut spec, experiment),
        setup_command: workers.setup.clone(),
        own_rank_variables: workers.own_rank_variables(),
        grace_seconds: spec.termination_grace_period_seconds.get_or_insert(DEFAULT_GRACE_SECONDS).unsigned_abs(),
    };
    mount_identity(&mut spec);
    mount_shared_memory(&mut spec);
    inject_agent(&mut spec, installation, &setup);
    add_variables(&mut spec, tracking::config(experiment));

    labels.insert(EXPERIMENT_LABEL.to_owned(), names::experiment_label(&experiment.name_any()));
    labels.insert(GROUP_LABEL.to_owned(), group.to_owned());
    labels.insert(INDEX_LABEL.to_owned(), index.to_string());
    if role == Role::Helper {
        labels.insert(HELPER_LABEL.to_owned(), "true".to_owned());
    }
    let mut annotations = annotations.unwrap_or_default();
    annotations.insert(TEMPLATE_ANNOTATION.to_owned(), experiment.spec.pods_digest());
    annotations.insert(REPLICAS_ANNOTATION.to_owned(), shape.replicas.to_string());
    annotations.extend(variant.annotation());
    // Karpenter would evict a busy worker whenever it could pack its nodes more tightly. But it wouldn't evict a marked
    // one at a spot node's notice either, which would then go with no save.
    let capacity = spec.node_selector.as_ref().and_then(|selector| selector.get("karpenter.sh/capacity-type"));
    if role != Role::Helper && capacity.is_none_or(|capacity| capacity != "spot") {
        annotations.entry("karpenter.sh/do-not-disrupt".to_owned()).or_insert_with(|| "true".to_owned());
    }
    annotations
        .entry("kubectl.kubernetes.io/default-container".to_owned())
        .or_insert_with(|| trainer(&mut spec).name.clone());
    let metadata = ObjectMeta {
        name: Some(names::pod(group, index)),
        namespace: experiment.namespace(),
        labels: Some(labels),
        annotations: Some(annotations),
        owner_references: experiment.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..ObjectMeta::default()
    };
    let mut pod = Pod { metadata, spec: Some(spec), status: None };
    if role == Role::Helper && workers.helper.is_some() {
        gang::keep_out_of_queue(&mut pod);
    } else {
        gang::enqueue(&mut pod, experiment, attempt, shape.replicas);
    }
    Ok(pod)
}

fn trainer(spec: &mut PodSpec) -> &mut Container {
    spec.containers.first_mut().expect("the schema requires a first container")
}

fn add_variables(spec: &mut PodSpec, variables: impl IntoIterator<Item = EnvVar>) {
    trainer(spec).env.get_or_insert_default().extend(variables);
}

fn inject_agent(spec: &mut PodSpec, installation: &Installation, setup: &Setup) {
    for name in &installation.agent_image_pull_secrets {
        let (secrets, secret) =
            (spec.image_pull_secrets.get_or_insert_default(), LocalObjectReference { name: name.clone() });
        if !secrets.contains(&secret) {
            secrets.push(secret);
        }
    }
    let is_root = spec.security_context.as_ref().is_some_and(|context| context.run_as_user == Some(0));
    mount(spec, pod::HOME, Volume { empty_dir: Some(EmptyDirVolumeSource::default()), ..volume(HOME_VOLUME) });
    let container = trainer(spec);
    let values = container.env.iter_mut().flatten().filter_map(|variable| variable.value.as_mut());
    for text in container.command.iter_mut().chain(&mut container.args).flatten().chain(values) {
        *text = variables::protect(text);
    }
    let agent = [pod::AGENT_PATH, "run", "--"].map(str::to_owned);
    container.command = Some(agent.into_iter().chain(container.command.take().unwrap_or_default()).collect());
    container.termination_message_policy.get_or_insert_with(|| "FallbackToLogsOnError".to_owned());
    let setup = serde_json::to_string(setup).expect("Setup has only string keys");
    let pod_ip = ObjectFieldSelector { field_path: "status.podIP".to_owned(), api_version: None };
    let cpu_request = ResourceFieldSelector { resource: "requests.cpu".to_owned(), ..ResourceFieldSelector::default() };
    container.env.get_or_insert_default().extend([
        // The kubelet would expand `$(NAME)`.
        EnvVar { name: pod::SETUP_VAR.to_owned(), value: Some(setup.replace('$', "$$")), value_from: None },
        EnvVar {
            name: pod::POD_IP_VAR.to_owned(),
            value: None,
            value_from: Some(EnvVarSource { field_ref: Some(pod_ip), ..EnvVarSource::default() }),
        },
        EnvVar {
            name: pod::CPU_REQUEST_VAR.to_owned(),
            value: None,
            value_from: Some(EnvVarSource { resource_field_ref: Some(cpu_request), ..EnvVarSource::default() }),
        },
    ]);
    let installer = Container {
        name: INSTALLER.to_owned(),
        image: Some(installation.agent_image.clone()),
        image_pull_policy: installation.agent_image_pull_policy.clone(),
        command: Some(vec!["/usr/local/bin/cultivar-agent".to_owned(), "install".to_owned()]),
        volume_mounts: Some(vec![volume_mount(HOME_VOLUME, pod::HOME)]),
        // The same amounts satisfy the same quotas, and change neither the pod's total nor its QoS class.
        resources: container.resources.as_ref().map(cpu_and_memory),
        security_context: Some(restricted(is_root)),
        termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
        ..Container::default()
    };
    spec.init_containers.get_or_insert_default().push(installer);
}

fn cpu_and_memory(resources: &ResourceRequirements) -> ResourceRequirements {
    let pick = |amounts: &Option<BTreeMap<String, _>>| {
        let mut amounts = amounts.clone()?;
        amounts.retain(|name, _| name == "cpu" || name == "memory");
        Some(amounts)
    };
    ResourceRequirements { limits: pick(&resources.limits), requests: pick(&resources.requests), claims: None }
}

/// The agent's image has a user of its own, so it is root only if the whole pod is told to be.
fn restricted(is_root: bool) -> SecurityContext {
    SecurityContext {
        run_as_non_root: Some(!is_root),
        allow_privilege_escalation: Some(false),
        capabilities: Some(Capabilities { drop: Some(vec!["ALL".to_owned()]), add: None }),
        read_only_root_filesystem: Some(true),
        // OpenShift lets a pod be root only under a policy that allows no profile.
        seccomp_profile: (!is_root)
            .then(|| SeccompProfile { type_: "RuntimeDefault".to_owned(), localhost_profile: None }),
        ..SecurityContext::default()
    }
}

fn mount_store(spec: &mut PodSpec, experiment: &ExperimentSpec) -> Option<StoreLocation> {
    let storage = experiment.storage.as_ref()?;
    if let Some(pvc) = &storage.pvc {
        // The kubelet never starts a pod that has one claim under two volumes, so the template's own is reused.
        let same_claim = |volume: &&Volume| {
            volume.persistent_volume_claim.as_ref().is_some_and(|claim| claim.claim_name == pvc.claim_name)
        };
        if let Some(name) = spec.volumes.iter().flatten().find(same_claim).map(|volume| volume.name.clone()) {
            move_read_only_to_mounts(spec, &name);
            mount_existing(spec, &name, pod::STORE_DIR);
        } else {
            let claim = PersistentVolumeClaimVolumeSource { claim_name: pvc.claim_name.clone(), read_only: None };
            mount(spec, pod::STORE_DIR, Volume { persistent_volume_claim: Some(claim), ..volume("cultivar-store") });
        }
        return Some(StoreLocation::Volume { root: pod::STORE_DIR.to_owned() });
    }
    let s3 = storage.s3.as_ref()?;
    if s3.secret_name.is_some() {
        let secret = SecretVolumeSource { secret_name: s3.secret_name.clone(), ..SecretVolumeSource::default() };
        mount(spec, pod::CREDENTIALS_DIR, Volume { secret: Some(secret), ..volume("cultivar-credentials") });
    }
    Some(StoreLocation::S3(S3Location {
        bucket: s3.bucket.clone(),
        endpoint: s3.endpoint.clone(),
        region: s3.region.clone(),
        path_style: s3.path_style(),
        credentials_dir: s3.secret_name.as_ref().map(|_| pod::CREDENTIALS_DIR.to_owned()),
        ca_bundle: s3.ca_bundle.clone(),
    }))
}

/// Lets the store be written through a claim that the template only reads. The template's own mounts stay read-only.
fn move_read_only_to_mounts(spec: &mut PodSpec, name: &str) {
    let named = spec.volumes.iter_mut().flatten().find(|volume| volume.name == name);
    if named.and_then(|volume| volume.persistent_volume_claim.as_mut()?.read_only.take()) == Some(true) {
        let containers = spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten());
        let mounts = containers.flat_map(|container| container.volume_mounts.iter_mut().flatten());
        for mount in mounts.filter(|mount| mount.name == name) {
            mount.read_only = Some(true);
        }
    }
}

fn mount_staging(spec: &mut PodSpec, experiment: &ExperimentSpec) -> Option<String> {
    mount_existing(spec, experiment.checkpoints.staging_volume.as_ref()?, pod::STAGING_DIR);
    Some(pod::STAGING_DIR.to_owned())
}

/// Each part is optional, because the archive may have fewer, and the store may stand in for all.
fn mount_code(spec: &mut PodSpec, experiment: &Experiment) -> Option<CodeSource> {
    let code = experiment.spec.code.as_ref()?;
    let source = |part: usize| {
        let item = KeyToPath { key: Code::KEY.to_owned(), path: part.to_string(), ..KeyToPath::default() };
        let name = code.config_map(&experiment.name_any(), part);
        let config_map = ConfigMapProjection { name, items: Some(vec![item]), optional: Some(true) };
        VolumeProjection { config_map: Some(config_map), ..VolumeProjection::default() }
    };
    let sources = Some((0..Code::MOST_PARTS).map(source).collect());
    let projected = ProjectedVolumeSource { sources, ..ProjectedVolumeSource::default() };
    mount(spec, pod::CODE_DIR, Volume { projected: Some(projected), ..volume("cultivar-code") });
    Some(CodeSource { digest: code.digest.clone(), dir: pod::CODE_DIR.to_owned() })
}

fn mount_identity(spec: &mut PodSpec) {
    let token = ServiceAccountTokenProjection {
        audience: Some(pod::TOKEN_AUDIENCE.to_owned()),
        path: pod::TOKEN_FILE.to_owned(),
        ..ServiceAccountTokenProjection::default()
    };
    let source = VolumeProjection { service_account_token: Some(token), ..VolumeProjection::default() };
    let projected = ProjectedVolumeSource { sources: Some(vec![source]), ..ProjectedVolumeSource::default() };
    mount(spec, pod::IDENTITY_DIR, Volume { projected: Some(projected), ..volume("cultivar-identity") });
}

/// The runtime's 64 MB are too few for NCCL and for PyTorch's data loaders.
fn mount_shared_memory(spec: &mut PodSpec) {
    let mut mounts = trainer(spec).volume_mounts.iter().flatten();
    if !mounts.any(|mount| mount.mount_path.trim_end_matches('/') == SHARED_MEMORY_DIR) {
        let memory = EmptyDirVolumeSource { medium: Some("Memory".to_owned()), ..EmptyDirVolumeSource::default() };
        mount(spec, SHARED_MEMORY_DIR, Volume { empty_dir: Some(memory), ..volume("cultivar-shm") });
    }
}

fn mount(spec: &mut PodSpec, path: &str, volume: Volume) {
    mount_existing(spec, &volume.name, path);
    spec.volumes.get_or_insert_default().push(volume);
}

fn mount_existing(spec: &mut PodSpec, name: &str, path: &str) {
    trainer(spec).volume_mounts.get_or_insert_default().push(volume_mount(name, path));
}

fn volume(name: &str) -> Volume {
    Volume { name: name.to_owned(), ..Volume::default() }
}

fn volume_mount(name: &str, path: &str) -> VolumeMount {
    VolumeMount { name: name.to_owned(), mount_path: path.to_owned(), ..VolumeMount::default() }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn metadata(role: Role, helper: &Value, selector: &Value) -> Value {
        let labels = json!({"kueue.x-k8s.io/queue-name": "gpus", "kueue.x-k8s.io/priority-class": "low"});
        let pod = json!({"nodeSelector": selector, "containers": [{"name": "t", "image": "i", "command": ["c"]}]});
        let spec = json!({"workers": {"helper": helper, "template": {"spec": pod}}});
        let experiment = from_value(json!({"metadata": {"name": "tour", "labels": labels}, "spec": spec})).unwrap();
        let blueprint = Blueprint::new("g".to_owned(), Variant::default(), Timestamp::UNIX_EPOCH);
        json!(build(&Installation::default(), &experiment, &blueprint, role).unwrap().metadata)
    }

    #[test]
    fn pods_take_the_experiments_queue_and_priority_but_for_a_helper_that_is_placed_apart() {
        let queued = |role, helper| {
            let labels = metadata(role, &helper, &Value::Null)["labels"].take();
            json!([labels[QUEUE_LABEL], labels["kueue.x-k8s.io/priority-class"]])
        };
        assert_eq!(queued(Role::Worker { index: 0 }, json!({})), json!(["gpus", "low"]));
        assert_eq!(queued(Role::Helper, Value::Null), json!(["gpus", "low"]));
        assert_eq!(queued(Role::Helper, json!({})), json!([null, null]));
    }

    #[test]
    fn karpenter_may_evict_only_a_worker_that_asks_for_a_spot_node() {
        for (capacity, mark) in [("on-demand", json!("true")), ("spot", Value::Null)] {
            let selector = json!({"karpenter.sh/capacity-type": capacity});
            let metadata = metadata(Role::Worker { index: 0 }, &Value::Null, &selector);
            assert_eq!(metadata["annotations"]["karpenter.sh/do-not-disrupt"], mark);
        }
    }

    #[test]
    fn the_installer_has_a_seccomp_profile_unless_the_pod_is_root() {
        assert_eq!([false, true].map(|is_root| restricted(is_root).seccomp_profile.is_some()), [true, false]);
    }

    #[test]
    fn the_store_is_writable_in_a_claim_that_the_template_only_reads() {
        let experiment = json!({"storage": {"pvc": {"claimName": "shared"}}, "workers": {"template": {}}});
        let mut spec: PodSpec = from_value(json!({
            "containers": [{"name": "trainer", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "shared", "readOnly": true}}],
        }))
        .unwrap();
        assert!(mount_store(&mut spec, &from_value(experiment).unwrap()).is_some());
        assert_eq!(json!(spec.volumes), json!([{"name": "data", "persistentVolumeClaim": {"claimName": "shared"}}]));
        let mounts = json!([
            {"name": "data", "mountPath": "/data", "readOnly": true},
            {"name": "data", "mountPath": pod::STORE_DIR},
        ]);
        assert_eq!(json!(spec.containers[0].volume_mounts), mounts);
    }
}
