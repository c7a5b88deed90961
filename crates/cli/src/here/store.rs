//! `--store`: answers for the API server from a store's records.

use std::{
    collections::{HashMap, HashSet},
    io,
    process::Command,
    sync::{Arc, Mutex, MutexGuard},
};

use cultivar_api::{Experiment, Trial};
use cultivar_local::stored::{Found, Objects, Results};
use futures::future::LocalBoxFuture;

use crate::{cluster::Stored, terminal::warn};

struct Store {
    results: Mutex<Arc<Results>>,
    namespace: Option<String>,
    /// By name.
    loaded: Mutex<HashMap<String, Arc<Objects>>>,
    told: Mutex<HashSet<String>>,
    place: String,
}

pub async fn open_store(place: &str, namespace: Option<&str>) -> anyhow::Result<Arc<dyn Stored>> {
    let results = search(place, namespace).await?;
    results.warnings.iter().for_each(warn);
    let (results, namespace, place) = (Mutex::new(results), namespace.map(str::to_owned), place.to_owned());
    Ok(Arc::new(Store { results, namespace, loaded: Mutex::default(), told: Mutex::default(), place }))
}

async fn search(place: &str, namespace: Option<&str>) -> anyhow::Result<Arc<Results>> {
    let mut results = Box::pin(Results::open(place)).await?;
    results.found.retain(|found| namespace.is_none_or(|namespace| found.namespace == namespace));
    Ok(Arc::new(results))
}

impl Store {
    fn results(&self) -> Arc<Results> {
        self.results.lock().expect("nothing panics while it holds them").clone()
    }

    fn loaded(&self) -> MutexGuard<'_, HashMap<String, Arc<Objects>>> {
        self.loaded.lock().expect("nothing panics while it holds them")
    }

    fn warn_once(&self, warning: &str) {
        if self.told.lock().expect("nothing panics while it holds them").insert(warning.to_owned()) {
            warn(warning);
        }
    }

    async fn read(&self, name: &str) -> anyhow::Result<Option<Objects>> {
        let results = self.results();
        let namesakes: Vec<&Found> = results.found.iter().filter(|found| found.name == name).collect();
        let [newest, others @ ..] = &namesakes[..] else { return Ok(None) };
        let mut objects = results.load(newest).await?;
        if !others.is_empty() {
            let others: Vec<_> = others.iter().map(|found| &*found.folder).collect();
            let (folder, others) = (&newest.folder, others.join(", "));
            let warning = format!("reading {folder}, the newest {name}. For {others}, give that folder as --store");
            objects.warnings.insert(0, warning);
        }
        Ok(Some(objects))
    }

    async fn load(&self, name: &str) -> anyhow::Result<Option<Arc<Objects>>> {
        if let Some(objects) = self.loaded().get(name) {
            return Ok(Some(objects.clone()));
        }
        let Some(objects) = self.read(name).await?.map(Arc::new) else { return Ok(None) };
        objects.warnings.iter().for_each(|warning| self.warn_once(warning));
        self.loaded().insert(name.to_owned(), objects.clone());
        Ok(Some(objects))
    }
}

impl Stored for Store {
    fn place(&self) -> &str {
        &self.place
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.results().found.iter().map(|found| found.name.clone()).collect();
        names.sort();
        names.dedup();
        names
    }

    fn objects<'a>(&'a self, name: &'a str) -> LocalBoxFuture<'a, anyhow::Result<Option<(Experiment, Vec<Trial>)>>> {
        Box::pin(async { Ok(self.load(name).await?.map(|it| (it.experiment.clone(), it.trials.clone()))) })
    }

    fn forget(&self) {
        self.loaded().clear();
    }

    fn read_afresh<'a>(
        &'a self,
        name: &'a str,
    ) -> LocalBoxFuture<'a, anyhow::Result<Option<((Experiment, Vec<Trial>), Vec<String>)>>> {
        Box::pin(async { Ok(self.read(name).await?.map(|it| ((it.experiment, it.trials), it.warnings))) })
    }

    fn read_first<'a>(
        &'a self,
        name: &'a str,
        count: u64,
        of_over: u64,
    ) -> LocalBoxFuture<'a, anyhow::Result<Option<(Experiment, Vec<Trial>)>>> {
        Box::pin(async move {
            let results = self.results();
            let Some(newest) = results.found.iter().find(|found| found.name == name) else { return Ok(None) };
            Ok(results.load_first(newest, count, of_over).await?.map(|it| (it.experiment, it.trials)))
        })
    }

    fn search_again(&self) -> LocalBoxFuture<'_, anyhow::Result<()>> {
        Box::pin(async {
            let results = search(&self.place, self.namespace.as_deref()).await?;
            *self.results.lock().expect("nothing panics while it holds them") = results;
            Ok(())
        })
    }

    fn reader(&self) -> io::Result<Command> {
        cultivar_local::agent::reader_of(self.results().location.clone())
    }
}
