//! Checkpoints, artifacts and result files on a volume or in S3.
