//! What a folder in the store holds.

use cultivar_protocol::reader::{FileEntry, Reply, Request};

use super::{Answer, Reader, unexpected};

impl Reader<'_> {
    /// Every file below each folder, relative to it and sorted.
    pub async fn files(&mut self, folders: &[String]) -> anyhow::Result<Vec<Vec<FileEntry>>> {
        let mut all = vec![Vec::<FileEntry>::new(); folders.len()];
        let mut open: Vec<usize> = (0..folders.len()).collect();
        while !open.is_empty() {
            let request = |index: &usize| Request::Files {
                folder: folders[*index].clone(),
                after: all[*index].last().map(|file| file.path.clone()),
            };
            let (requests, mut unfinished): (Vec<_>, _) = (open.iter().map(request).collect(), Vec::new());
            let take = |position: usize, answer: Answer| {
                let Reply::Files { files, has_more } = answer.reply else { return Err(unexpected(answer.reply)) };
                all[open[position]].extend(files);
                unfinished.extend(has_more.then_some(open[position]));
                Ok(())
            };
            self.ask_all(&requests, take).await?;
            open = unfinished;
        }
        Ok(all)
    }
}
