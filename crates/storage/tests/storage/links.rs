//! Links and pipes that somebody has planted in a shared volume.

use std::{fs, os::unix::fs::symlink, path::Path};

use cultivar_protocol::{ArtifactFilter, RestoreMode::Own};
use cultivar_storage::{Error, artifacts::Mirror, checkpoint};

use crate::rig::{Rig, TRIAL, assert_error, id, on_disk, open_volume, tree};

const OFF_THE_VOLUME: &str = "a link that leads off the storage volume";

fn plant(rig: &Rig, key: &str, target: &Path) {
    let link = rig.path("volume").join(key);
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    fs::remove_file(&link).ok();
    symlink(target, link).unwrap();
}

#[tokio::test]
async fn links_on_the_volume_are_read_as_files_and_never_deleted_through() {
    let rig = Rig::volume();
    let blobs = rig.folder("volume/blobs", &[("1", "weights")]);
    plant(&rig, "snapshot/model", Path::new("../blobs/1"));
    plant(&rig, "snapshot/folder", Path::new("../blobs"));
    plant(&rig, "latest", Path::new("snapshot"));
    for folder in ["snapshot", "latest"] {
        checkpoint::restore_initial(&rig.store, folder, 0, Own, &rig.path("restored")).await.unwrap();
        assert_eq!(on_disk(&rig.path("restored")), tree(&[("model", "weights")]));
    }
    rig.store.delete_folder("snapshot").await.unwrap();
    assert!(!rig.path("volume/snapshot").exists());
    assert_eq!(on_disk(&blobs), tree(&[("1", "weights")]));
}

#[tokio::test]
async fn the_volume_itself_may_be_reached_by_a_link() {
    let rig = Rig::volume();
    symlink("volume", rig.path("mount")).unwrap();
    let store = open_volume(&rig.path("mount"));
    store.put("a/b", "x").await.unwrap();
    assert_eq!(store.get("a/b").await.unwrap().unwrap(), "x");
}

#[tokio::test]
async fn nothing_off_the_volume_is_read() {
    let rig = Rig::volume();
    // Its path begins as the volume's does.
    let secrets = rig.folder("volume-of-secrets", &[("token", "secret"), ("inner/token", "secret")]);
    plant(&rig, "start/token", &secrets.join("token"));
    plant(&rig, "linked", Path::new("../volume-of-secrets"));

    for key in ["start/token", "linked/token"] {
        assert_error(rig.store.get(key).await, Error::Damaged, OFF_THE_VOLUME);
        assert_error(rig.store.get_range(key, 0..3).await, Error::Damaged, OFF_THE_VOLUME);
    }
    assert_error(rig.store.list_folders("linked", None, 9).await, Error::Damaged, OFF_THE_VOLUME);
    for folder in ["start", "linked", "linked/inner"] {
        let restored = checkpoint::restore_initial(&rig.store, folder, 0, Own, &rig.path("restored")).await;
        assert_error(restored, Error::Damaged, OFF_THE_VOLUME);
        assert_eq!(on_disk(&rig.path("restored")), tree(&[]));
    }

    // Even a right guess at the content is not confirmed.
    let saved = rig.save(id(1, 1), &[&[("model", "secret")]]).await;
    plant(&rig, &format!("{saved}/rank_0/model"), &secrets.join("token"));
    assert_error(rig.restore(&saved, 0, Own).await, Error::Damaged, OFF_THE_VOLUME);

    rig.put(TRIAL, &[("worker_0/plot", "mine")]).await;
    plant(&rig, &format!("{TRIAL}/worker_0/token"), &secrets.join("token"));
    let filter = ArtifactFilter { include: Vec::new(), exclude: Vec::new(), max_bytes: 99 };
    Mirror::new(rig.store.clone(), TRIAL, 0, rig.path("out"), &filter).unwrap().restore().await.unwrap();
    assert_eq!(on_disk(&rig.path("out")), tree(&[("plot", "mine")]));
}

#[tokio::test]
async fn nothing_is_changed_through_a_link_on_or_off_the_volume() {
    let rig = Rig::volume();
    let files = [("file", "theirs"), ("inner/file", "theirs"), ("inner/.cultivar-unfinished-1", "")];
    for victim in ["elsewhere", "volume/neighbour"].map(|name| rig.folder(name, &files)) {
        plant(&rig, "mine/link", &victim);
        for outcome in [
            rig.store.put("mine/link/file", "mine").await,
            rig.store.put("mine/link/new/file", "mine").await,
            rig.store.delete(&["mine/link/file".into()]).await,
            rig.store.delete_folder("mine/link/inner").await,
        ] {
            assert_error(outcome, Error::Trouble, "mine/link on the storage volume is a link");
        }
        assert!(rig.store.abort_uploads("mine/link", |_| true).await.is_err());

        // In a file's place, the link itself is replaced.
        plant(&rig, "mine/file", &victim.join("file"));
        rig.store.put("mine/file", "mine").await.unwrap();
        rig.store.delete_folder("mine/link").await.unwrap();
        assert_eq!(rig.stored("mine").await, tree(&[("file", "mine")]));
        assert_eq!(on_disk(&victim), tree(&files));
    }
}

#[tokio::test]
async fn a_pipe_in_a_files_place_holds_nothing_up() {
    let rig = Rig::volume();
    nix::unistd::mkfifo(&rig.path("volume/pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert_eq!(rig.store.get("pipe").await, Ok(None));
    assert_eq!(rig.store.list_files("pipe").await, Ok(vec![]));
}
