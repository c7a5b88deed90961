//! Experiments to report on.

use cultivar_protocol::{CloneEntry, Metrics, metric_value};
use kubectl_cultivar::report::{Curves, Report, TrialHistory};
use serde_json::{Value, from_value, json};

/// Would end a script or a comment, run code, fetch a file or fill in a template, if it were taken for more than text.
pub const MARKUP: &str = r#"</script><!--<img src=x onerror="alert(1)">&lt;{a|b}"#;

pub fn overlaid(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().append(&mut from_value(fields).unwrap());
    base
}

pub fn report(spec: Value, trials: Vec<TrialHistory>) -> Report {
    let spec = overlaid(json!({"workers": {"template": {}}, "storage": {"pvc": {"claimName": "c"}}}), spec);
    let status = json!({"phase": "Succeeded", "startTime": "1970-01-01T00:00:00Z"});
    let experiment = json!({"metadata": {"name": "tour", "namespace": "team"}, "spec": spec, "status": status});
    let made_at = jiff::Timestamp::from_second(4000).unwrap();
    Report { experiment: from_value(experiment).unwrap(), trials, warnings: Vec::new(), made_at }
}

/// A trial that made these reports. `status` is laid over that of one which succeeded.
pub fn trial(index: u32, parameters: &Value, reports: Vec<Value>, status: Value) -> TrialHistory {
    let base = json!({
        "phase": "Succeeded", "iteration": reports.len(), "metrics": reports.last().unwrap_or(&json!({})),
        "attempts": 1, "failures": 0, "clones": 0, "run": 1,
    });
    let metadata = json!({"name": format!("tour-{index}")});
    let trial = json!({"metadata": metadata, "spec": {"parameters": parameters}, "status": overlaid(base, status)});
    let mut curves = Curves::default();
    for (iteration, report) in (1..).zip(reports) {
        curves.push(iteration, &from_value::<Metrics>(report).unwrap());
    }
    TrialHistory { trial: from_value(trial).unwrap(), curves, last_parameters: None, clones: Vec::new() }
}

pub fn scored(value: f64, iteration: usize, parameters: &Value) -> Value {
    json!({"best": {"value": value, "iteration": iteration, "parameters": parameters}})
}

fn space() -> Value {
    json!({
        "objective": {"metric": "loss", "mode": "Minimize"},
        "parameters": [
            {"name": "lr", "float": {"min": 1e-5, "max": 1, "log": true}},
            {"name": "optimizer", "choice": ["sgd", "adam", MARKUP]},
            {"name": "momentum", "float": {"min": 0, "max": 1}, "when": "optimizer == 'sgd'"},
            {"name": "model", "value": "mlp"},
        ],
    })
}

/// Ranked 10, 2, 1, then 3, which diverged, and 4, which never started.
pub fn search() -> Report {
    let run = |index, parameters: Value, losses: &[f64], status| {
        let report = |&loss| json!({"loss": metric_value(loss), MARKUP: 1, "__proto__": {"top": 2}});
        trial(index, &overlaid(parameters, json!({"model": "mlp"})), losses.iter().map(report).collect(), status)
    };
    let good = |index, parameters: Value, losses: [f64; 4]| {
        let status = scored(losses[3], 4, &overlaid(parameters.clone(), json!({"model": "mlp"})));
        run(index, parameters, &losses, status)
    };
    let failed = json!({"phase": "Failed", "message": MARKUP});
    let mut pending = run(4, json!({"lr": 0.01, "optimizer": "adam"}), &[], json!({}));
    pending.trial.status = None;
    let trials = vec![
        good(1, json!({"lr": 1e-5, "optimizer": "sgd", "momentum": 0.9}), [12.0, 11.5, 11.0, 10.5]),
        good(2, json!({"lr": 1e-3, "optimizer": MARKUP}), [8.0, 6.0, 4.0, 2.0]),
        run(
            3,
            json!({"lr": 0.1, "optimizer": "sgd", "momentum": 0.1}),
            &[14.0, 15.0, f64::NAN, 16.0, f64::NAN],
            failed,
        ),
        pending,
        good(10, json!({"lr": 1e-4, "optimizer": "adam"}), [3.0, 2.0, 1.0, 0.5]),
    ];
    Report { warnings: vec![MARKUP.to_owned()], ..report(space(), trials) }
}

/// The winner was trained in trial 0 up to iteration 2, in trial 1 up to 4, and then in trial 2.
pub fn population() -> Report {
    let lr = |value: f64| json!({"lr": value});
    let clone = |after: u32, donor: &str, donor_run: u32, iteration: u64, [old, new]: [f64; 2]| -> CloneEntry {
        from_value(json!({
            "after": {"incarnation": 1, "number": after}, "iteration": iteration, "previousParameters": lr(old),
            "donor": {"trial": donor, "id": format!("001-{donor_run:04}-000001")}, "donorIteration": iteration,
            "donorParameters": {}, "parameters": lr(new),
        }))
        .unwrap()
    };
    let member = |index, rate, score: f64, clones| {
        let reports = (1..=6).map(|step| json!({"loss": score + f64::from(6 - step)})).collect();
        TrialHistory { clones, ..trial(index, &lr(rate), reports, scored(score, 6, &lr(rate))) }
    };
    let abandoned = CloneEntry { abandoned: Some("gone".into()), ..clone(1, "tour-0", 1, 2, [0.3, 0.9]) };
    let trials = vec![
        member(0, 0.1, 3.0, Vec::new()),
        member(1, 0.12, 2.0, vec![clone(1, "tour-0", 1, 2, [0.2, 0.12])]),
        member(2, 0.15, 1.0, vec![clone(3, "tour-1", 2, 4, [0.3, 0.15]), abandoned]),
    ];
    report(overlaid(space(), json!({"scheduler": {"pbt": {}}})), trials)
}

/// Trial 0 scored at iteration 3, and was edited after iterations 2 and 4. Trial 1 waits to go on after an edit.
pub fn edited() -> Report {
    let lr = |value: f64| json!({"lr": value});
    let change = |after: u32, saved_by: u32, iteration: u64, [old, new]: [f64; 2]| -> CloneEntry {
        from_value(json!({
            "after": {"incarnation": 1, "number": after}, "iteration": iteration, "previousParameters": lr(old),
            "donor": {"trial": "tour-0", "id": format!("001-{saved_by:04}-000001")}, "donorIteration": iteration,
            "donorParameters": lr(old), "parameters": lr(new),
        }))
        .unwrap()
    };
    let losses = |losses: &[u32]| losses.iter().map(|loss| json!({"loss": loss})).collect();
    let status = json!({
        "parameters": lr(0.001), "edit": {"iteration": 4, "run": 3},
        "best": {"value": 1, "iteration": 3, "parameters": lr(0.01), "revision": {"template": "old"}},
        "revisions": [{"after": 0, "run": 1, "template": "old"}, {"after": 4, "run": 4, "template": "new"}],
    });
    let clones = vec![change(1, 1, 2, [0.1, 0.01]), change(2, 1, 2, [0.1, 0.01]), change(3, 3, 4, [0.01, 0.001])];
    let twice = TrialHistory { clones, ..trial(0, &lr(0.9), losses(&[3, 2, 1, 2, 3, 4]), status) };
    let status = json!({"phase": "Paused", "parameters": lr(0.6), "edit": {"iteration": 3, "run": 1}});
    let last_parameters = from_value(lr(0.5)).unwrap();
    report(space(), vec![twice, TrialHistory { last_parameters, ..trial(1, &lr(0.6), losses(&[9, 8, 7]), status) }])
}

/// A thousand trials of up to 256 iterations, but for the best, which has 50,000 with a spike among them.
pub fn large() -> Report {
    let trials = (0..1000_u32).map(|index| {
        let draw = |step: f64| (f64::from(index) * step).fract();
        let (exponent, momentum) = (draw(0.618_034) * 5.0, draw(0.414_214));
        let mut parameters = json!({"lr": 10_f64.powf(-exponent), "optimizer": "adam", "model": "mlp"});
        if index % 2 == 1 {
            parameters = overlaid(parameters, json!({"optimizer": "sgd", "momentum": momentum}));
        }
        let (floor, length) = if index == 777 {
            (0.1, 50_000)
        } else {
            (0.2 + (exponent - 3.0).powi(2) / 4.0 + momentum / 3.0, [4, 16, 64, 256][index as usize / 2 % 4])
        };
        let loss = |step: u32| if step == 31_337 { 9.0 } else { floor + 2.0 / f64::from(step).sqrt() };
        let reports: Vec<_> =
            (1..=length).map(|step| json!({"loss": loss(step), "accuracy": 1.0 / (1.0 + loss(step))})).collect();
        let status = scored(loss(length), reports.len(), &parameters);
        trial(index, &parameters, reports, status)
    });
    report(space(), trials.collect())
}

/// Trials of one report each, whose score turns on `x`, a little on `y` and not at all on `z`. The best `x` is its greatest.
pub fn one_shot(count: u32) -> Report {
    let trials = (0..count).map(|index| {
        let [x, y, z] = [0.618_034, 0.414_214, 0.732_051].map(|step| 2.0 * (f64::from(index + 1) * step).fract());
        let (parameters, gain) = (json!({"x": x, "y": y, "z": z}), 2.0 * x - (y - 1.0).powi(2));
        trial(index, &parameters, vec![json!({"gain": gain})], scored(gain, 1, &parameters))
    });
    let parameters = ["x", "y", "z"].map(|name| json!({"name": name, "float": {"min": 0, "max": 2}}));
    report(json!({"objective": {"metric": "gain", "mode": "Maximize"}, "parameters": parameters}), trials.collect())
}

/// Trials 0 to 3 ended in the order 1, 0, 3, 2, each after as many GPU-hours as its index plus one. Then 4 and 5 failed
/// alike, 6 in another way, and 7 runs on after a failure like theirs.
pub fn costly() -> Report {
    let code = json!({"template": "abc", "image": "example.com/train:1", "digest": "sha256:0123456789abcdef"});
    let run = |index: u32, (kind, lr): (&str, f64), accuracy: f64, latency: u32, minute: u32| {
        let parameters = json!({"lr": lr, "optimizer": {"kind": kind}, "tag": "true"});
        let reports = [0.86, accuracy].map(|accuracy| json!({"accuracy": accuracy, "latency": latency}));
        let status = json!({
            "best": {"value": accuracy, "iteration": 2, "parameters": parameters, "revision": code},
            "usage": {"podSeconds": 1, "gpuSeconds": 3600 * (index + 1)},
            "end": {"time": format!("1970-01-01T00:{minute:02}:00Z")},
        });
        trial(index, &parameters, reports.into(), status)
    };
    let failed = |index: u32, phase: &str, code: u32, exception: &str| {
        let cause = json!({"kind": "Exit", "rank": index, "exitCode": code});
        let failure = json!({"summary": exception, "cause": cause, "exception": exception});
        trial(index, &json!({"lr": 0.5}), Vec::new(), json!({"phase": phase, "failure": failure}))
    };
    let trials = vec![
        run(0, ("adam", 0.001), 0.87, 30, 2),
        run(1, ("sgd", 0.001_000_000_1), 0.8784, 10, 1),
        run(2, ("adam", 0.01), 0.9, 40, 4),
        run(3, ("sgd", 0.0001), 0.89, 20, 3),
        failed(4, "Failed", 1, "out of memory: wanted 20 MiB"),
        failed(5, "Failed", 1, "out of memory: wanted 1.5 MiB"),
        failed(6, "Failed", 2, MARKUP),
        failed(7, "Running", 1, "out of memory: wanted 7 MiB"),
    ];
    let container =
        json!({"image": "example.com/train:1", "command": ["python"], "args": ["a b.py", "--token", "hush"]});
    let spec = json!({
        "objective": {"metric": "accuracy", "mode": "Maximize"},
        "workers": {"template": {"spec": {"containers": [container]}}},
    });
    let mut report = report(spec, trials);
    let status = json!({"phase": "Running", "message": "7 of 9 trials finished", "revision": code, "seed": u64::MAX});
    report.experiment.status = from_value(status).unwrap();
    report
}
