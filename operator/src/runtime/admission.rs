//! Who is calling. An agent proves which pod it is with a token bound to that pod, and can speak for that pod alone.

use cultivar_protocol::{
    control::{Hello, VERSION},
    pod::TOKEN_AUDIENCE,
};
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, TokenReviewStatus};
use kube::{Api, api::PostParams};

use super::{Operator, cache::ExperimentKey};
use crate::view::PodExt;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the agent speaks version {0} of the protocol, and this operator no more than {VERSION}: delete the pod")]
    TooNew(u32),
    #[error("the token could not be checked: {0}")]
    Review(#[from] Box<kube::Error>),
    #[error("the token is not that of a worker pod")]
    Stranger,
}

/// The Experiment and UID of the worker pod that the token is bound to.
pub async fn identify(operator: &Operator, hello: &Hello) -> Result<(ExperimentKey, String), Refusal> {
    if hello.version > VERSION {
        return Err(Refusal::TooNew(hello.version));
    }
    let spec = TokenReviewSpec { audiences: Some(vec![TOKEN_AUDIENCE.to_owned()]), token: hello.token.clone() };
    let review = TokenReview { spec, ..TokenReview::default() };
    let review = Api::all(operator.client.clone()).create(&PostParams::default(), &review).await.map_err(Box::new)?;
    review.status.and_then(|status| worker_pod_of(operator, status)).ok_or(Refusal::Stranger)
}

fn worker_pod_of(operator: &Operator, status: TokenReviewStatus) -> Option<(ExperimentKey, String)> {
    // An authenticator that knows nothing of audiences vouches for any token of the cluster, and names none.
    let is_for_us = status.audiences?.iter().any(|audience| audience == TOKEN_AUDIENCE);
    let user = status.user.filter(|_| is_for_us && status.authenticated == Some(true))?;
    let (namespace, _) = user.username.as_ref()?.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    let claim = |name: &str| user.extra.as_ref()?.get(&format!("authentication.kubernetes.io/{name}"))?.first();
    let uid = claim("pod-uid")?;
    let pod = operator.memory.pods.get(namespace, claim("pod-name")?).filter(|pod| pod.id() == uid)?;
    Some((operator.memory.pods.experiment_of(&pod)?, uid.clone()))
}
