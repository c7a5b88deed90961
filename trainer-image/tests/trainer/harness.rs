//! Runs the binary on a small made-up data set, with a scripted agent for each rank.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{BufRead, BufReader, Write},
    os::unix::net::{UnixListener, UnixStream},
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::{
        LazyLock,
        atomic::{AtomicU8, Ordering},
    },
    thread,
};

use cultivar_protocol::{
    Metrics,
    process::{self, Reply, Request, Variables, Verdict},
};
use cultivar_trainer::{Membership, Settings};
use serde_json::{Value, json};
use tch::Tensor;
use tempfile::TempDir;

/// Of these, 220 are for training and 20 for validation.
const TRAIN_IMAGES: u32 = 240;
const TEST_IMAGES: u32 = 31;

pub const SOCKET: &str = "socket";
const INTERRUPT_FILE: &str = "interrupt";

/// A group's rank 0. Each group has a loopback address of its own, so no two compete for a port.
pub fn new_group(world_size: usize) -> Membership {
    static GROUPS: AtomicU8 = AtomicU8::new(1);
    let [_, _, high, low] = std::process::id().to_be_bytes();
    let master_addr = format!("127.{high}.{low}.{}", GROUPS.fetch_add(1, Ordering::Relaxed));
    Membership { rank: 0, world_size, master_addr, master_port: 29517, interface: Some("lo".into()) }
}

pub fn on_each_rank<T: Send>(world_size: usize, body: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let body = &body;
    thread::scope(|scope| {
        let ranks: Vec<_> = (0..world_size).map(|rank| scope.spawn(move || body(rank))).collect();
        ranks.into_iter().map(|rank| rank.join().unwrap()).collect()
    })
}

pub fn settings(params: &Value) -> Settings {
    Settings::read(&mut params.as_object().unwrap().clone().into_iter().collect(), None).unwrap()
}

pub fn weights(checkpoint: &Path) -> BTreeMap<String, Tensor> {
    Tensor::read_safetensors(checkpoint.join("model.safetensors")).unwrap().into_iter().collect()
}

/// The largest difference between two checkpoints' weights.
pub fn distance(one: &Path, other: &Path) -> f64 {
    let (one, other) = (weights(one), weights(other));
    assert!(one.keys().eq(other.keys()));
    let differences: Vec<_> = one.iter().map(|(name, tensor)| (tensor - &other[name]).abs().max()).collect();
    Tensor::stack(&differences, 0).max().double_value(&[])
}

#[track_caller]
pub fn assert_identical(one: &Path, other: &Path) {
    for file in ["model.safetensors", "optimizer.safetensors", "progress.json"] {
        assert!(fs::read(one.join(file)).unwrap() == fs::read(other.join(file)).unwrap(), "{file} differs");
    }
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[track_caller]
pub fn assert_refused(command: &mut Command, expected: &str) {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{}", stderr(&output));
    assert!(stderr(&output).contains(expected), "no {expected:?} in {}", stderr(&output));
}

/// With no GPU, even if this machine has one.
pub fn bare_trainer() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cultivar-trainer"));
    command.env_clear().env("OMP_NUM_THREADS", "1").env("CUDA_VISIBLE_DEVICES", "");
    command
}

/// What a script of this folder prints.
pub fn python(script: &str, arguments: &[&str]) -> String {
    let python = env::var_os("CULTIVAR_PYTHON").expect("CULTIVAR_PYTHON names a Python with torch, as ./dev test sets");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/trainer");
    let frameworks = Path::new(&env::var_os("CARGO_TARGET_DIR").unwrap()).with_file_name("frameworks");
    let mut command = Command::new(python);
    let output =
        command.env("PYTHONPATH", frameworks).arg("-B").arg(folder.join(script)).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    String::from_utf8(output.stdout).unwrap()
}

/// The path of a file of `make_files.py`.
pub fn own_file(name: &str) -> String {
    // A static is never dropped, so each run clears away the last one's.
    const FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/own-files");
    static MADE: LazyLock<String> = LazyLock::new(|| {
        let _ = fs::remove_dir_all(FOLDER);
        fs::create_dir(FOLDER).unwrap();
        python("make_files.py", &[FOLDER])
    });
    LazyLock::force(&MADE);
    format!("{FOLDER}/{name}")
}

/// What the agents give a run.
#[derive(Clone, Default)]
pub struct Script {
    pub params: Value,
    pub ranks: usize,
    pub seed: u64,
    pub restore: Option<PathBuf>,
    pub restore_is_initial: bool,
    pub iteration: u64,
    /// A rank that sees an interrupt, and the report after which it does.
    pub interrupt: Option<(usize, u64)>,
    pub leave_after: Option<u64>,
}

impl Script {
    pub fn new(ranks: usize, params: Value) -> Self {
        Self { params, ranks, seed: 1, ..Self::default() }
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.params[name] = value.into();
        self
    }

    pub fn restoring(self, checkpoint: &Path, iteration: u64) -> Self {
        Self { restore: Some(checkpoint.into()), iteration, ..self }
    }

    /// For one rank, whose agent keeps its files in `folder`.
    pub fn variables(&self, membership: &Membership, folder: &Path) -> Variables {
        let text = |path: &Path| path.to_str().unwrap().to_owned();
        let always = [
            ("RANK", membership.rank.to_string()),
            ("LOCAL_RANK", membership.rank.to_string()),
            ("WORLD_SIZE", membership.world_size.to_string()),
            ("MASTER_ADDR", membership.master_addr.clone()),
            ("MASTER_PORT", membership.master_port.to_string()),
            ("GLOO_SOCKET_IFNAME", "lo".into()),
            (process::SOCKET_VAR, text(&folder.join(SOCKET))),
            (process::INTERRUPT_FILE_VAR, text(&folder.join(INTERRUPT_FILE))),
            (process::PARAMS_VAR, self.params.to_string()),
            (process::SEED_VAR, self.seed.to_string()),
            (process::ITERATION_VAR, self.iteration.to_string()),
        ];
        let restore = (process::RESTORE_DIR_VAR.into(), self.restore.as_deref().map(text));
        let initial = (process::RESTORE_IS_INITIAL_VAR.into(), self.restore_is_initial.then(|| "1".into()));
        always.into_iter().map(|(name, value)| (name.into(), Some(value))).chain([restore, initial]).collect()
    }
}

/// What one rank did. Each request was answered with a save.
pub struct Rank {
    pub output: Output,
    pub requests: Vec<Request>,
    pub checkpoints: Vec<PathBuf>,
}

impl Rank {
    pub fn last_checkpoint(&self) -> &Path {
        self.checkpoints.last().unwrap()
    }

    /// Without the files' checksums.
    pub fn reports(&self) -> Vec<Metrics> {
        let mut reports: Vec<_> = self.whole_reports().into_iter().cloned().collect();
        for report in &mut reports {
            report.retain(|name, _| !name.starts_with("checksum/"));
        }
        reports
    }

    pub fn whole_reports(&self) -> Vec<&Metrics> {
        let requests = self.requests.iter();
        requests
            .filter_map(|request| if let Request::Report { metrics, .. } = request { Some(metrics) } else { None })
            .collect()
    }
}

pub struct Bench(TempDir);

impl Bench {
    pub fn new() -> Self {
        let bench = Self(TempDir::new().unwrap());
        for (name, count) in [("train", TRAIN_IMAGES), ("t10k", TEST_IMAGES)] {
            let label = |image: u32| u8::try_from(image % 10).unwrap();
            // Noise, and a bright row that gives the class away.
            let pixel = |at: u32| {
                let noise = (at + count).wrapping_mul(at ^ 0x9e37_79b9).wrapping_mul(0x85eb_ca6b).to_be_bytes()[0] / 2;
                if at % 784 / 28 == 2 * u32::from(label(at / 784)) { noise + 128 } else { noise }
            };
            let images = [0x803, count, 28, 28].into_iter().flat_map(u32::to_be_bytes);
            let labels = [0x801, count].into_iter().flat_map(u32::to_be_bytes);
            let write = |kind, bytes: Vec<u8>| fs::write(bench.path().join(format!("{name}-{kind}-ubyte")), bytes);
            write("images-idx3", images.chain((0..count * 784).map(pixel)).collect()).unwrap();
            write("labels-idx1", labels.chain((0..count).map(label)).collect()).unwrap();
        }
        bench
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn new_folder(&self) -> PathBuf {
        TempDir::new_in(self.path()).unwrap().keep()
    }

    pub fn trainer(&self) -> Command {
        let mut command = bare_trainer();
        command.arg(format!("data_dir={}", json!(self.path())));
        command
    }

    /// A checkpoint that has nothing but this one's weights.
    pub fn weights_alone(&self, checkpoint: &Path) -> PathBuf {
        let folder = self.new_folder();
        fs::copy(checkpoint.join("model.safetensors"), folder.join("model.safetensors")).unwrap();
        folder
    }

    /// Runs all the ranks, which must succeed, and returns rank 0.
    pub fn train(&self, script: &Script) -> Rank {
        let mut ranks = self.run(script);
        for rank in &ranks {
            assert!(rank.output.status.success(), "{}", stderr(&rank.output));
        }
        ranks.remove(0)
    }

    pub fn run(&self, script: &Script) -> Vec<Rank> {
        let group = new_group(script.ranks);
        on_each_rank(script.ranks, |rank| self.run_rank(script, &Membership { rank, ..group.clone() }))
    }

    pub fn run_rank(&self, script: &Script, membership: &Membership) -> Rank {
        let folder = self.new_folder();
        let socket = folder.join(SOCKET);
        let listener = UnixListener::bind(&socket).unwrap();
        if script.interrupt == Some((membership.rank, script.iteration)) {
            fs::write(folder.join(INTERRUPT_FILE), "").unwrap();
        }
        let mut command = self.trainer_with(script.variables(membership, &folder));
        thread::scope(|scope| {
            let agent = scope.spawn(|| self.answer(&listener.accept().unwrap().0, script, membership.rank, &folder));
            let output = command.output().unwrap();
            // Frees the agent if the process died before it connected.
            drop(UnixStream::connect(&socket));
            let (requests, checkpoints) = agent.join().unwrap();
            Rank { output, requests, checkpoints }
        })
    }

    pub fn trainer_with(&self, variables: Variables) -> Command {
        let has_own_data = variables[process::PARAMS_VAR].as_ref().is_some_and(|params| params.contains("\"data\":"));
        let mut command = if has_own_data { bare_trainer() } else { self.trainer() };
        command.envs(variables.into_iter().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    /// Until the process hangs up or is done with the trial.
    pub fn answer(
        &self,
        mut stream: &UnixStream,
        script: &Script,
        rank: usize,
        folder: &Path,
    ) -> (Vec<Request>, Vec<PathBuf>) {
        let (mut requests, mut checkpoints) = (Vec::new(), Vec::new());
        for line in BufReader::new(stream).lines() {
            let request = serde_json::from_str(&line.unwrap()).unwrap();
            if request == Request::Done {
                break;
            }
            let reply = if request == Request::Saved {
                let iteration = script.iteration + requests.len() as u64;
                if script.interrupt == Some((rank, iteration)) {
                    fs::write(folder.join(INTERRUPT_FILE), "").unwrap();
                }
                let reported = matches!(requests.last(), Some(Request::Report { .. }));
                let goes_on = reported && script.leave_after != Some(iteration);
                Reply::Verdict(if goes_on { Verdict::Continue } else { Verdict::Leave })
            } else {
                let dir = self.new_folder();
                requests.push(request);
                checkpoints.push(dir.clone());
                Reply::Save { dir: dir.to_str().unwrap().into() }
            };
            writeln!(stream, "{}", json!(reply)).unwrap();
        }
        (requests, checkpoints)
    }
}
