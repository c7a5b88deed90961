//! The storage crate against a folder and a real MinIO.
//!
//! Needs `minio`, `openssl` and `unshare` on the path, and `CULTIVAR_PYTHON` naming a Python with pandas and
//! TensorBoard. `./dev test` sees to that.
//!
//! `./dev bench other-stores` points it elsewhere: `CULTIVAR_TEST_S3` is the address of a server that knows the rig's
//! keys, and `CULTIVAR_TEST_MOUNT` a folder to make the volumes in. `CULTIVAR_TEST_LACKS` lists what that store
//! lacks, and must be found to lack.

/// Runs each `async fn(Rig)` once on a volume and once on S3.
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        mod on_volume {
            $(#[tokio::test] async fn $test() { super::$test(crate::rig::Rig::volume()).await })*
        }
        mod on_s3 {
            $(#[tokio::test] async fn $test() { super::$test(crate::rig::Rig::s3().await).await })*
        }
    };
}

mod artifacts;
mod backend;
mod checkpoints;
mod conditions;
mod crashes;
mod formats;
mod links;
mod log;
mod records;
mod results;
mod rig;
mod s3_dialects;
mod s3_faults;
mod s3_setup;
mod volume;
