//! Packs the user's folders for `run --code`. The same files always give the same digest.

mod secrets;

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use cultivar_api::Code;
use flate2::{Compression, write::GzEncoder};
use ignore::WalkBuilder;
use indicatif::DecimalBytes;
use sha2::{Digest, Sha256};

use crate::output::words::listed;

/// Every trial gets a copy.
const MOST_BYTES: u64 = 64_000_000;
const MOST_FILES: usize = 10_000;
const MOST_PACKED: usize = Code::PART_BYTES * Code::MOST_PARTS;
const IGNORE_FILE: &str = ".cultivarignore";
const NEVER_CODE: [&str; 3] = [".git", "__pycache__", ".ipynb_checkpoints"];

pub struct Packed {
    pub code: Code,
    /// Gzipped.
    pub archive: Vec<u8>,
    pub files: usize,
    pub notes: Vec<String>,
}

/// Where each file is and its size, by its path in the archive.
type Files = BTreeMap<PathBuf, (PathBuf, u64)>;

/// Later folders are laid over earlier ones. `left_out` are the Experiment's own file and store.
pub fn pack(folders: &[PathBuf], left_out: &[&Path]) -> anyhow::Result<Packed> {
    let left_out: Vec<_> = left_out.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let (mut files, mut notes) = (Files::new(), Vec::new());
    for folder in folders {
        let root = folder.canonicalize().with_context(|| format!("--code {} can't be read", folder.display()))?;
        ensure!(root.is_dir(), "--code takes a folder, and {} is a file", folder.display());
        find(&root, left_out.clone(), &mut files, &mut notes)?;
    }
    let keys: Vec<_> = files.extract_if(.., |name, (path, size)| secrets::is_secret(name, path, *size)).collect();
    if !keys.is_empty() {
        let keys: Vec<_> = keys.iter().map(|(name, _)| name.to_string_lossy()).collect();
        notes.push(format!("left out of the code, as keys or secrets: {}", listed(keys.iter().map(AsRef::as_ref))));
    }
    ensure!(!files.is_empty(), "--code has no file that isn't ignored");
    let bytes: u64 = files.values().map(|(_, size)| size).sum();
    if bytes > MOST_BYTES {
        return too_large(
            &files,
            &format!("is {}, and the limit is {}", DecimalBytes(bytes), DecimalBytes(MOST_BYTES)),
        );
    }

    let tar = archive(&files)?;
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(&tar)?;
    let archive = packer.finish()?;
    if archive.len() > MOST_PACKED {
        let [size, limit] = [archive.len(), MOST_PACKED].map(|bytes| DecimalBytes(bytes as u64));
        return too_large(&files, &format!("is {size} when compressed, and the limit is {limit}"));
    }
    Ok(Packed { code: Code { digest: hex::encode(Sha256::digest(tar)) }, archive, files: files.len(), notes })
}

fn find(root: &Path, left_out: Vec<PathBuf>, files: &mut Files, notes: &mut Vec<String>) -> anyhow::Result<()> {
    let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(false).git_ignore(true).git_exclude(true).require_git(in_repository).parents(in_repository);
    walk.add_custom_ignore_filename(IGNORE_FILE).follow_links(true).filter_entry(move |entry| {
        let is_environment = ["pyvenv.cfg", "conda-meta"].iter().any(|mark| entry.path().join(mark).exists());
        let target = entry.path_is_symlink().then(|| entry.path().canonicalize().ok()).flatten();
        let is_left_out = left_out.iter().any(|path| path == target.as_deref().unwrap_or(entry.path()));
        !(is_environment || is_left_out || NEVER_CODE.iter().any(|name| entry.file_name() == *name))
    });
    for entry in walk.build() {
        match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
            Ok((metadata, path)) if metadata.is_file() => {
                files.insert(path.strip_prefix(root)?.to_owned(), (path, metadata.len()));
            }
            Ok(_) => {}
            Err(error) => notes.push(format!("left out of the code: {error}")),
        }
        if files.len() > MOST_FILES {
            let mut counts = BTreeMap::<_, usize>::new();
            for name in files.keys() {
                *counts.entry(name.iter().next()).or_default() += 1;
            }
            let most =
                counts.into_iter().max_by_key(|(_, count)| *count).and_then(|(name, _)| name).unwrap_or_default();
            bail!("the code has over {MOST_FILES} files, most of them in {}; {}", most.display(), way_out());
        }
    }
    Ok(())
}

fn archive(files: &Files) -> anyhow::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, (path, _)) in files {
        let read = || Ok::<_, std::io::Error>((fs::metadata(path)?, fs::read(path)?));
        let (metadata, content) = read().with_context(|| format!("cannot read {}", path.display()))?;
        let mut header = tar::Header::new_gnu();
        header.set_metadata_in_mode(&metadata, tar::HeaderMode::Deterministic);
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, name, &*content)?;
    }
    Ok(tar.into_inner()?)
}

fn too_large(files: &Files, how: &str) -> anyhow::Result<Packed> {
    let mut sizes: Vec<_> = files.iter().map(|(name, (_, size))| (*size, name)).collect();
    sizes.sort_unstable();
    let largest =
        sizes.iter().rev().take(5).map(|(size, name)| format!("{} ({})", name.display(), DecimalBytes(*size)));
    bail!("the code {how}. The largest files are {}; {}", largest.collect::<Vec<_>>().join(", "), way_out())
}

fn way_out() -> String {
    format!("list what trials don't need in .gitignore or {IGNORE_FILE}, and keep data on a volume or in a bucket")
}
