//! What every backend must do alike.

use std::fs;

use cultivar_storage::{Digest, Error};
use futures::{StreamExt, stream};

use crate::rig::{MULTIPART_BYTES, Rig, assert_error, lacks, noise, tree};

on_both_stores!(
    a_put_replaces_and_a_delete_removes,
    what_was_never_written_is_missing,
    files_of_any_size_come_back_whole,
    a_range_is_cut_to_what_the_file_has,
    odd_names_survive_every_operation,
    a_backslash_is_kept_or_refused_and_never_a_slash,
    a_name_too_long_is_no_trouble_to_wait_out,
    a_folder_is_not_its_longer_named_sibling,
    listings_and_deletes_go_past_a_thousand_keys,
    folders_come_in_pages,
    a_path_out_of_the_store_is_refused,
    local_failures_are_not_blamed_on_the_store,
);

async fn a_put_replaces_and_a_delete_removes(rig: Rig) {
    rig.store.put("a/b/c", "first and longer").await.unwrap();
    rig.store.put("/a//b/./c", "second").await.unwrap();
    assert_eq!(rig.stored("a/./").await, tree(&[("b/c", "second")]));
    for _ in 0..2 {
        rig.store.delete(&["a/b/c".into(), "never/there".into()]).await.unwrap();
        rig.assert_empty().await;
    }
}

async fn what_was_never_written_is_missing(rig: Rig) {
    rig.store.put("a/file", "x").await.unwrap();
    for key in ["nothing", "a", "a/nothing", "a/file/below"] {
        assert_eq!(rig.store.get(key).await, Ok(None), "{key}");
        assert_eq!(rig.store.get_file(key, &rig.path("out")).await, Ok(None), "{key}");
    }
    for folder in ["nothing", "a/file"] {
        assert_eq!(rig.store.list_files(folder).await, Ok(vec![]));
        assert_eq!(rig.store.list_folders(folder, None, 10).await, Ok(vec![]));
        assert_eq!(rig.store.delete_folder(folder).await, Ok(()));
    }
    assert_eq!(rig.stored("a").await, tree(&[("file", "x")]));
    assert!(!rig.path("out").exists());
}

async fn files_of_any_size_come_back_whole(rig: Rig) {
    for size in [MULTIPART_BYTES, 16 << 20, (512 << 10) + 1, 1, 0] {
        let bytes = noise(size);
        let digest = Digest::of(&bytes);
        assert_eq!(rig.store.put_file("a/file", &rig.file("in", &bytes)).await, Ok(digest));
        assert_eq!(rig.store.get_file("a/file", &rig.path("new/out")).await, Ok(Some(digest)));
        assert!(fs::read(rig.path("new/out")).unwrap() == bytes, "{size} bytes");
    }
    rig.store.delete_folder("a").await.unwrap();
    rig.assert_empty().await;
}

async fn a_range_is_cut_to_what_the_file_has(rig: Rig) {
    rig.put("a", &[("file", "012345"), ("empty", "")]).await;
    for (range, text) in [(0..6, "012345"), (2..4, "23"), (4..99, "45"), (6..9, ""), (50..60, ""), (3..3, "")] {
        assert_eq!(rig.store.get_range("a/file", range).await, Ok(Some(text.into())));
    }
    assert_eq!(rig.store.get_range("a/empty", 0..9).await, Ok(Some("".into())));
    assert_eq!(rig.store.get_range("a/nothing", 0..9).await, Ok(None));
}

async fn odd_names_survive_every_operation(rig: Rig) {
    let names = [
        "a b+c",
        "100%",
        "%2F",
        "what?#&=",
        "<x>&amp;'\"",
        "späť 模型 🌱",
        "back\\slash",
        ".hidden",
        "...",
        "trailing ",
        "line\nbreak",
        "cr\r",
        "bell\u{7}",
        "*[a]{b}~:",
        "d ir+%/x",
    ];
    let files: Vec<_> =
        names.iter().filter(|name| !(name.contains('\\') && lacks("backslashes"))).map(|name| (*name, *name)).collect();
    rig.put("odd +%", &files).await;
    assert_eq!(rig.stored("odd +%").await, tree(&files));
    assert_eq!(rig.store.list_folders("odd +%", None, 9).await.unwrap(), ["d ir+%"]);
    rig.store.delete_folder("odd +%").await.unwrap();
    rig.assert_empty().await;
}

async fn a_backslash_is_kept_or_refused_and_never_a_slash(rig: Rig) {
    rig.put("a", &[("b/c", "slash")]).await;
    let sent = rig.store.put_file("a/b\\c", &rig.file("in", "backslash")).await;
    if lacks("backslashes") {
        assert_error(sent, Error::Local, "can't hold a name with a backslash");
        assert_eq!(rig.stored("a").await, tree(&[("b/c", "slash")]));
    } else {
        assert_eq!(rig.stored("a").await, tree(&[("b/c", "slash"), ("b\\c", "backslash")]));
    }
}

async fn a_name_too_long_is_no_trouble_to_wait_out(rig: Rig) {
    let key = format!("a/{}", "n".repeat(1100));
    assert_error(rig.store.put_file(&key, &rig.file("in", "x")).await, Error::Local, "can't hold");
    assert_eq!(rig.store.delete(&[key]).await, Ok(()));
    rig.assert_empty().await;
}

async fn a_folder_is_not_its_longer_named_sibling(rig: Rig) {
    rig.put("t", &[("tour-1/a", "1"), ("tour-10/a", "10"), ("tour-1.txt", "note")]).await;
    assert_eq!(rig.stored("t/tour-1").await, tree(&[("a", "1")]));
    rig.store.delete_folder("t/tour-1").await.unwrap();
    assert_eq!(rig.stored("t").await, tree(&[("tour-10/a", "10"), ("tour-1.txt", "note")]));
}

async fn listings_and_deletes_go_past_a_thousand_keys(rig: Rig) {
    let names: Vec<_> = (0..1005).map(|index| format!("{index:04}")).collect();
    let store = &rig.store;
    let put = |name| async move { store.put(&format!("many/{name}/x"), "").await.unwrap() };
    stream::iter(&names).for_each_concurrent(16, put).await;
    assert_eq!(store.list_folders("many", None, usize::MAX).await.unwrap(), names);
    assert_eq!(store.list_files("many").await.unwrap().len(), names.len());
    store.delete_folder("many").await.unwrap();
    rig.assert_empty().await;
}

async fn folders_come_in_pages(rig: Rig) {
    let names = ["a-1", "a-10", "a-2", "a", "a0", "b"];
    for name in names {
        rig.put(&format!("t/{name}"), &[("x", ""), ("deep/y", "")]).await;
    }
    rig.put("t", &[("0-file", ""), ("a-15", "")]).await;
    for limit in [1, 2, 4] {
        let mut seen: Vec<String> = Vec::new();
        for expected in names.chunks(limit).chain([&[][..]]) {
            let page = rig.store.list_folders("t", seen.last().map(String::as_str), limit).await.unwrap();
            assert_eq!(page, expected, "after {seen:?}");
            seen.extend(page);
        }
    }
}

async fn a_path_out_of_the_store_is_refused(rig: Rig) {
    assert_error(rig.store.put("../outside", "x").await, Error::Refused, "../outside");
    assert_error(rig.store.delete_folder("/").await, Error::Refused, "not a path inside the store");
    assert!(!rig.path("outside").exists());
}

async fn local_failures_are_not_blamed_on_the_store(rig: Rig) {
    assert_error(rig.store.put_file("a", &rig.path("absent")).await, Error::Local, "absent");
    assert_error(rig.store.put_file("a", &rig.folder("folder", &[])).await, Error::Local, "not a regular file");
    rig.store.put("a", "x").await.unwrap();
    assert_error(rig.store.get_file("a", &rig.file("file", "").join("below")).await, Error::Local, "below");
}
