//! The product on a real cluster. Run with `./dev test e2e`.
