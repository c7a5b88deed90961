//! Distributed data-parallel training on libtorch.
//!
//! Implement [`Task`] for a model and its data, and hand it to [`Session::fit`] inside [`run`]: `templates/trainer`
//! is a whole program. The parts of that loop are public too, for a loop of your own.
//!
//! ```text
//! run ─> Session::fit ─┬─ Sampler    which examples this rank takes
//!                      ├─ Replica    the weights; averages gradients over the Group
//!                      ├─ Optimizer  SGD or AdamW
//!                      └─ Learner    the three with their Progress: one step, save, restore
//! ```

mod device;
mod error;
mod evaluation;
mod group;
mod kept;
mod learner;
mod local;
mod native;
mod optimizer;
mod params;
mod process;
mod progress;
mod recipe;
mod rendezvous;
mod replica;
mod sampler;
mod script;
mod session;
mod settings;
mod task;
mod tensor_file;

pub use device::{Backend, Precision, choose_device};
pub use error::{Error, Result};
pub use evaluation::Evaluation;
pub use group::{Group, Membership};
pub use kept::Kept;
pub use learner::Learner;
pub use native::{linear, max_pool_2x2};
pub use optimizer::{Algorithm, Optimizer, Rates};
pub use params::Params;
pub use process::run;
pub use progress::Progress;
pub use recipe::Recipe;
pub use replica::{Agreed, Replica};
pub use sampler::{Sampler, Shard};
pub use script::ScriptModule;
pub use session::Session;
pub use settings::{Schedule, Settings};
pub use task::Task;
pub use tch;
pub use tensor_file::Misfit;
