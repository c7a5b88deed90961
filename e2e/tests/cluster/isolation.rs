//! What a pod may do, and what it can't learn of or do to another.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::Duration,
};

use cultivar_e2e::{Json, Sandbox, operator, wait_for, yaml};
use serde_json::{Value, json};
use tokio_rustls::rustls::{ClientConnection, StreamOwned};

/// The least that `restricted` asks for, as docs/security.md has it, with a user that no image knows.
const RESTRICTED: &str = r#"
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: locked}
spec:
  storage: {pvc: {claimName: checkpoints}, reclaim: Delete}
  stop: {iterations: 2}
  workers:
    replicas: 2
    template:
      spec:
        containers:
        - name: trainer
          image: localhost/busybox:dev
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000650000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
            readOnlyRootFilesystem: true
          envFrom: [{secretRef: {name: account}}]
          command:
          - sh
          - -euc
          - |
            if [ "$RANK $CULTIVAR_ITERATION" = "0 0" ] && mkdir /cultivar/store/failed-once; then
              echo "cannot log in with $PASSWORD" >&2
              exit 1
            fi
            mkdir -p state
            if [ -e /var/run/secrets ] || touch /tmp/file; then exit 2; fi
            cultivar-agent report --checkpoint state user="$(id -u)"
            until [ -e /cultivar/store/go-on ]; do sleep 0.1; done
            cultivar-agent report --checkpoint state user="$(id -u)" || true
"#;

#[test]
fn workers_and_helpers_run_restricted_as_any_user_with_no_api_token_and_show_no_secret() {
    let (sandbox, password) = (Sandbox::new("restricted"), "correct-horse-battery");
    sandbox.kubectl(&["label", "namespace", &sandbox.namespace, "pod-security.kubernetes.io/enforce=restricted"]);
    sandbox.kubectl(&["create", "secret", "generic", "account", &format!("--from-literal=PASSWORD={password}")]);
    let experiment = sandbox.submit(&yaml(RESTRICTED));
    experiment.wait_for("a checkpoint", || experiment.saved_iterations(0) == [1]);

    let masked = "cannot log in with ***";
    assert!(experiment.wait_for_trial_event(0, "Retrying")[0].contains(masked));
    let log = sandbox.kubectl(&["logs", experiment.pod(0)["metadata"]["name"].text()]);
    assert!(log.contains(masked), "{log}");
    let objects = sandbox.kubectl(&["get", "cexp,ctrial,pods,events", "--output=json"]);
    sandbox.store.write("go-on", b"");
    experiment.succeeds();
    assert_eq!(experiment.column(0, "user"), [1_000_650_000; 2]);
    assert!(sandbox.store.read(&format!("{}/worker_0/stderr.log", experiment.folder(0))).contains(masked));
    let stored = sandbox.store.contents(&sandbox.namespace).into_values().flatten().collect::<Vec<_>>();
    for text in [log, objects, json!(operator::log()).to_string(), String::from_utf8_lossy(&stored).into()] {
        assert!(!text.contains(password), "{text}");
    }

    wait_for("the workers to go, so that only a helper can delete the folder", || experiment.pods().is_empty());
    experiment.delete();
    assert_eq!(sandbox.store.list(&sandbox.namespace), [""; 0]);
}

/// Speaks to the leader as an agent of the first release does.
struct Call(BufReader<StreamOwned<ClientConnection, TcpStream>>);

fn dial() -> TcpStream {
    let stream = TcpStream::connect((operator::leader()["status"]["podIP"].text(), 7070)).unwrap();
    stream.set_read_timeout(Some(Duration::from_mins(5))).unwrap();
    stream
}

fn hello(version: u32, token: &str) -> Value {
    json!({"hello": {"version": version, "token": token.trim(), "lead": null, "fieldOfTomorrow": 1}})
}

impl Call {
    fn open(certificate: &str, hello: &Value) -> Self {
        let tls = ClientConnection::new(cultivar_tls::trusting(certificate).unwrap(), cultivar_tls::server_name());
        let mut call = Self(BufReader::new(StreamOwned::new(tls.unwrap(), dial())));
        call.send(hello);
        call
    }

    fn send(&mut self, message: &Value) {
        self.0.get_mut().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// The next message but for pulses.
    #[track_caller]
    fn receive(&mut self) -> Value {
        let mut messages = (&mut self.0).lines().map(|line| yaml(&line.unwrap()));
        messages.find(|message| message["pulse"].is_null()).expect("the operator hung up")
    }
}

#[test]
fn only_a_pods_own_token_over_tls_is_admitted_and_it_speaks_for_its_own_trial_alone() {
    let sandbox = Sandbox::new("tokens");
    let script = r#"report --checkpoint "$state" step=1; gate "$CULTIVAR_TRIAL"; report --checkpoint "$state" step=2"#;
    let [mine, theirs] = ["mine", "theirs"].map(|name| sandbox.start(name, "stop: {iterations: 2}", script));
    mine.wait_for_gate("mine-0");
    theirs.wait_for_gate("theirs-0");
    let pod = mine.pod(0);
    let name = pod["metadata"]["name"].text();
    let token = sandbox.exec(name, "cat /cultivar/identity/token");
    let setup = yaml(&sandbox.exec(name, r#"printf %s "$CULTIVAR_SETUP""#));
    let call = |hello: Value| Call::open(setup["operatorCertificate"].text(), &hello);
    // Or it would take its connection back.
    let _frozen_agent = operator::stall(&pod);

    let (mut clear, mut answer) = (dial(), Vec::new());
    clear.write_all(format!("{}\n", hello(1, &token)).as_bytes()).unwrap();
    let _closed_or_reset = clear.read_to_end(&mut answer);
    assert!(matches!(answer[..], [] | [21, ..]), "anything but a TLS alert: {answer:?}");

    let issue = |options: &[&str]| sandbox.kubectl(&[&["create", "token", "default"], options].concat());
    let for_the_api = issue(&["--bound-object-kind=Pod", "--bound-object-name", name]);
    for stranger in [for_the_api, issue(&["--audience=cultivar.dev"]), "guess".to_owned()] {
        assert_eq!(call(hello(1, &stranger)).receive(), json!({"refused": "the token is not that of a worker pod"}));
    }
    assert!(call(hello(999, &token)).receive()["refused"].text().contains("version 999"));
    let as_the_pod = sandbox.try_kubectl(&["auth", "whoami", "--token", token.trim()], "");
    assert!(as_the_pod.is_err(), "the API server took the pod's token: {as_the_pod:?}");

    let victim = theirs.trial(0);
    let forged = json!({
        "trial": "theirs-0", "uid": victim["metadata"]["uid"], "cloneSaved": false,
        "run": {"incarnation": 1, "number": victim["status"]["run"]},
        "state": {"ended": {"ending": {"stopped": {"reason": "forged"}}, "surplus": false}},
        "progress": {"iteration": 99, "metrics": {"step": 99}},
    });
    let notices = json!([{"trial": "theirs-0", "reason": "Forged", "message": "forged"}]);
    let mut own = call(hello(1, &token));
    own.send(&json!({"report": {"sequence": 1000, "ready": true, "trials": [forged], "notices": notices}}));
    let orders = own.receive()["orders"].take();
    assert_eq!((orders["acknowledged"].count(), orders["assignments"][0]["trial"].text()), (1000, "mine-0"));
    assert!(!orders.to_string().contains("theirs"), "{orders}");

    own.send(&json!({"messageOfTomorrow": {}}));
    let refusal = std::iter::repeat_with(|| own.receive()).find(|message| message["orders"].is_null()).unwrap();
    assert!(refusal["refused"].text().contains("not understood"), "{refusal}");
    let mut endless = call(hello(1, &token));
    endless.0.get_mut().write_all(&vec![b' '; (16 << 20) + 1]).unwrap();
    assert_eq!(endless.receive(), json!({"refused": "a message is longer than 16777216 bytes"}));

    sandbox.gates.open("theirs-0");
    theirs.succeeds();
    let status = &theirs.trial(0)["status"];
    assert_eq!((status["phase"].text(), status["iteration"].count(), status["attempts"].count()), ("Succeeded", 2, 1));
    let on_theirs =
        sandbox.kubectl(&["get", "events", "--field-selector=involvedObject.name=theirs-0", "--output=json"]);
    assert!(!on_theirs.contains("Forged"), "{on_theirs}");
}
