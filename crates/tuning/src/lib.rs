//! Search, scheduling and retention as pure functions.
