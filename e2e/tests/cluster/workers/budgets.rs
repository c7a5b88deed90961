//! Searches that end when what they may spend is spent.

use cultivar_e2e::{Json, Sandbox};

use super::Gpus;

#[test]
fn a_budget_of_iterations_ends_a_search_and_then_one_of_gpu_hours_does() {
    let sandbox = Sandbox::new("budgets");
    let gpus = Gpus::advertise(&sandbox, [2, 2]);
    let spec = "{search: {samples: 1000}, parallelism: 1, stop: {iterations: 3, totalIterations: 8}}";
    let mut manifest = sandbox.manifest("tour", spec, "while next; do sleep 0.1; report step=$i; done");
    gpus.request(&mut manifest, 2);
    let experiment = sandbox.submit(&manifest);
    let ends_by = |budget: &str| {
        experiment.wait_for(budget, || {
            let status = experiment.status();
            status["phase"] == "Succeeded" && status["message"].text().contains(budget) && experiment.pods().is_empty()
        });
        experiment.status()
    };

    // The two iterations that are left would finish no third trial.
    let first = ends_by("stop.totalIterations");
    assert_eq!([&first["trials"]["total"], &first["trials"]["succeeded"]], [2, 2]);
    let [gpu_seconds, pod_seconds] = ["gpuSeconds", "podSeconds"].map(|name| first["usage"][name].number());
    assert!((gpu_seconds / pod_seconds - 2.0).abs() < 0.01, "{first}");

    // As much again has paid for a pod's start and two trials.
    experiment.patch(&format!("stop: {{totalIterations: null, gpuHours: {}}}", 2.0 * gpu_seconds / 3600.0));
    let second = ends_by("stop.gpuHours");
    assert!(
        second["usage"]["gpuSeconds"].number() > gpu_seconds && second["trials"]["total"].count() < 1000,
        "{second}"
    );
}
