//! A rank's reports on their way to the lead, and the verdicts on their way back.
//!
//! ```text
//! the rank <──> socket <──> relay <──> lead
//!     └───────> output ───────┘
//! ```

pub mod relay;
pub mod socket;

mod limits;
