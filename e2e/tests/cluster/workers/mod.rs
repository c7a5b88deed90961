//! Which pods trials get: shared, their own, together or apart, and on a cluster that has too few GPUs.

mod budgets;
mod clouds;
mod packing;
mod pods;
mod shortage;

use cultivar_e2e::{Sandbox, Undo, run};
use serde_json::{Value, json};

use crate::resilience::pod_spec;

/// A kind of GPU that only this sandbox asks for, advertised as a device plugin would.
struct Gpus {
    resource: String,
    _undo: Vec<Undo>,
}

impl Gpus {
    /// So many on each of the two nodes.
    fn advertise(sandbox: &Sandbox, counts: [u32; 2]) -> Self {
        let resource = format!("{}.example.com/gpu", sandbox.namespace);
        let patch = |count: Value| {
            let amount = json!({&resource: count});
            format!("--patch={}", json!({"status": {"capacity": amount, "allocatable": amount}}))
        };
        let advertise = |(node, count): (&str, u32)| {
            let command = ["patch", "node", node, "--subresource=status", "--type=merge"];
            run("kubectl", &[&command[..], &[&patch(count.to_string().into())]].concat());
            Undo::with("kubectl", &[&command[..], &[&patch(Value::Null)]].concat())
        };
        let undo = ["node1", "node2"].into_iter().zip(counts).map(advertise).collect();
        Self { resource, _undo: undo }
    }

    /// Has each of the Experiment's pods ask for so many.
    fn request(&self, manifest: &mut Value, count: u32) {
        pod_spec(manifest)["containers"][0]["resources"] = json!({"limits": {&self.resource: count}});
    }
}
