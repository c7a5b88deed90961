//! A pod that is killed after each change to the store in turn.

use cultivar_protocol::RestoreMode::Merged;
use cultivar_storage::checkpoint;

use crate::rig::{Rig, TRIAL, Tree, faulty::Faulty, id, tree};

on_both_stores!(a_save_is_invisible_until_its_last_step, a_delete_is_invisible_from_its_first_step);

const OLD: &[Tree] = &[&[("a", "old"), ("b/c", "old")], &[("d", "old")]];
const NEW: &[Tree] = &[&[("a", "new"), ("b/c", "new")], &[("d", "new")]];
/// Three files and a manifest.
const STEPS: usize = 4;

async fn a_save_is_invisible_until_its_last_step(rig: Rig) {
    let old = rig.save(id(1, 1), OLD).await;
    let before = rig.stored(TRIAL).await;
    for steps in 0..STEPS {
        rig.save_through(&Faulty::dying_after(steps, &rig.store), id(1, 2), NEW).await.unwrap_err();
        assert_eq!(rig.committed().await, [id(1, 1)]);
        assert_eq!(rig.restore(&old, 0, Merged).await, Ok(tree(&OLD.concat())));

        let debris = checkpoint::list(&rig.store, TRIAL).await.unwrap().uncommitted;
        assert_eq!(debris, if steps == 0 { vec![] } else { vec![id(1, 2)] });
        checkpoint::delete(&rig.store, &checkpoint::folder(TRIAL, id(1, 2))).await.unwrap();
        assert_eq!(rig.stored(TRIAL).await, before);
    }
    let new = rig.save_through(&Faulty::dying_after(STEPS, &rig.store), id(1, 2), NEW).await.unwrap();
    assert_eq!(rig.restore(&new, 0, Merged).await, Ok(tree(&NEW.concat())));
}

async fn a_delete_is_invisible_from_its_first_step(rig: Rig) {
    for steps in 1..STEPS {
        let folder = rig.save(id(1, 1), OLD).await;
        checkpoint::delete(&Faulty::dying_after(steps, &rig.store), &folder).await.unwrap_err();
        assert_eq!(rig.committed().await, []);
        checkpoint::delete(&rig.store, &folder).await.unwrap();
        rig.assert_empty().await;
    }
}
