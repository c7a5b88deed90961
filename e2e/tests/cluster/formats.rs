//! What each release has written, kept in `e2e/fixtures`, still works.

use std::{fs, path::PathBuf};

use cultivar_e2e::{Json, Sandbox, Store, merge, repository, run, yaml};
use serde_json::{Value, json};

fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(repository().join("e2e/fixtures")).unwrap();
    let releases: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    releases
}

fn rows(text: &str) -> Vec<Value> {
    text.lines().map(yaml).collect()
}

#[test]
fn each_releases_store_resumes_and_finishes_with_each_iteration_once() {
    for release in releases() {
        let sandbox = Sandbox::new("formats");
        let (Store::Volume(volume), store) = (&sandbox.store, &sandbox.store) else { unreachable!() };
        run("cp", &["-R", release.join("store/tour").to_str().unwrap(), volume.to_str().unwrap()]);
        run("chmod", &["-R", "a+rwX", volume.to_str().unwrap()]);
        // Expired, whatever this machine's clock says.
        let mut record = store.json("tour/experiment.json");
        record["heartbeat"] = "2000-01-01T00:00:00Z".into();
        store.write("tour/experiment.json", record.to_string().as_bytes());
        let results = |index| rows(&store.read(&format!("tour/tour-{index}/result.json")));
        let (earlier_results, finished) = ([0, 1].map(results), store.contents("tour/tour-2/checkpoints"));

        let mut manifest = yaml(&fs::read_to_string(release.join("experiment.yaml")).unwrap());
        manifest["spec"]["workers"]["template"]["spec"]["containers"][0]["env"] = json!([]);
        manifest["spec"]["storage"]["resume"] = "Required".into();
        let experiment = sandbox.submit(&manifest);
        let status = experiment.succeeds();
        assert_eq!((status["trials"]["succeeded"].count(), status["best"]["value"].count()), (3, 61));

        for (index, earlier) in earlier_results.iter().enumerate() {
            let results = results(index);
            let iterations: Vec<_> = results.iter().map(|row| row["training_iteration"].count()).collect();
            assert_eq!(iterations, [1, 2, 3, 4, 5, 6]);
            assert_eq!(results[..3], *earlier);
            assert_eq!(results[3]["config"], earlier[2]["config"], "a clone keeps its mutated parameters");
        }
        let best = status["best"]["checkpoint"].text();
        for rank in 0..2 {
            let steps: Vec<_> = (1..=6).map(|step| format!("{step} tour-1 rank {rank}")).collect();
            assert_eq!(store.read(&format!("{best}/rank_{rank}/steps")).lines().collect::<Vec<_>>(), steps);
            let starts = store.read(&format!("tour/tour-0/worker_{rank}/starts"));
            assert!(starts.starts_with("start at 0\nstart at 2\nstart at 3"), "{starts}");
        }
        assert_eq!(experiment.trial(0)["status"]["clones"], 2, "one before the suspension, and one after");
        assert_eq!(store.read("tour/tour-2/worker_0/starts").trim(), "start at 0");
        store.assert_unchanged("tour/tour-2/checkpoints", &finished);
    }
}

#[test]
fn each_releases_objects_are_accepted_and_lose_no_field() {
    for release in releases() {
        let sandbox = Sandbox::new("objects");
        for object in yaml(&fs::read_to_string(release.join("objects.json")).unwrap())["items"].items() {
            let (kind, name) = (object["kind"].text(), object["metadata"]["name"].text());
            let mut manifest = object.clone();
            // Without its label, a Trial is left alone by the operator.
            manifest["metadata"] = json!({"name": name});
            sandbox.try_kubectl(&["create", "--validate=strict", "--filename=-"], &manifest.to_string()).unwrap();

            let patch = format!("--patch={}", json!([{"op": "add", "path": "/status", "value": object["status"]}]));
            let trial_run = ["--subresource=status", "--dry-run=server", "--type=json", "--output=json"];
            let kept = yaml(&sandbox.kubectl(&[&["patch", kind, name, &patch], &trial_run[..]].concat()));
            // A later release may add defaults, so this asks only that the old fields change nothing.
            let mut overlaid = kept.clone();
            merge(&mut overlaid, json!({"spec": object["spec"], "status": object["status"]}));
            assert_eq!(overlaid, kept);
        }
    }
}
