//! Keeping the plan's nodes and terms in line with a ResourceManager.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use resplan_bridge::yarn::{self, Config, Inventory, Queues, ResourceManager};
use resplan_store::{Name, Queue, Resources};

use super::ApiError;
use super::engine::{Drift, Engine, Terms, present};

const PERIOD: Duration = Duration::from_secs(5);

/// Reads a ResourceManager, over and over.
pub(super) struct Survey {
    engine: Engine,
    config: Arc<Config>,
    manager: ResourceManager,
    terms: Option<Terms>,
    /// What was last logged, so that a lasting trouble is told once.
    troubles: Vec<String>,
}

impl Survey {
    /// Reads it once, and then until the engine stops. One that is away holds up no start.
    pub async fn start(config: Arc<Config>, engine: Engine) -> Result<(), yarn::Error> {
        let manager = ResourceManager::new(&config)?;
        let mut survey = Self { engine, config, manager, terms: None, troubles: Vec::new() };
        survey.round().await;
        tokio::spawn(async move {
            while tokio::time::timeout(PERIOD, survey.engine.stopped()).await.is_err() {
                survey.round().await;
            }
        });
        Ok(())
    }

    async fn round(&mut self) {
        let troubles = self.take_in().await.unwrap_or_else(|error| {
            // That the ResourceManager is away says nothing against its nodes.
            self.hear(self.engine.snapshot().heard_nodes());
            vec![error.to_string()]
        });
        for trouble in troubles.iter().filter(|trouble| !self.troubles.contains(trouble)) {
            tracing::warn!(trouble, "reading YARN");
        }
        if troubles.is_empty() && !self.troubles.is_empty() {
            tracing::info!("YARN is in order again");
        }
        self.troubles = troubles;
    }

    async fn take_in(&mut self) -> Result<Vec<String>, ApiError> {
        let mut manager = self.manager.clone();
        let read = tokio::task::spawn_blocking(move || {
            manager.locate()?;
            Ok::<_, yarn::Error>((Inventory::read(&manager)?, Queues::read(&manager), manager))
        });
        let away = |error: yarn::Error| ApiError::unavailable(error.to_string());
        let (inventory, queues, manager) = read.await.map_err(ApiError::internal)?.map_err(away)?;
        self.manager = manager;
        self.hear(inventory.running().map(|(name, _)| name));

        let (state, inventory) = (self.engine.snapshot(), Arc::new(inventory));
        if state.drift(&inventory) != Drift::default() {
            let inventory = Arc::clone(&inventory);
            self.engine.write(None, move |transaction| transaction.mirror(&inventory)).await?;
        }
        let terms =
            self.terms_of(state.plan().layout().queues(), &queues.map_err(away)?, &inventory);
        let troubles = terms.obstacles.values().chain(&inventory.left_out).cloned().collect();
        if self.terms.as_ref() != Some(&terms) {
            let new = terms.clone();
            self.engine.write(None, move |transaction| transaction.set_terms(&new)).await?;
            self.terms = Some(terms);
        }
        Ok(troubles)
    }

    fn hear<'a>(&self, nodes: impl Iterator<Item = &'a Name>) {
        let now = present();
        nodes.for_each(|node| _ = self.engine.liveness().hear(node, now, None));
    }

    fn terms_of(&self, plan: &[Queue], queues: &Queues, inventory: &Inventory) -> Terms {
        let amounts = |size: &Resources| -> BTreeMap<_, _> {
            size.iter().map(|(name, amount)| (name.clone(), amount)).collect()
        };
        let mut terms = Terms { smallest: amounts(&queues.smallest_container), ..Terms::default() };
        for queue in plan {
            let Some(path) = self.config.plan_queues.get(&queue.name) else { continue };
            if let Some(live) = queues.live.get(&path.leaf(None)) {
                terms.largest.insert(queue.name.clone(), amounts(&live.largest_container));
            }
            if let Some(obstacle) = yarn::obstacle(queue, path, queues, inventory) {
                terms.obstacles.insert(queue.name.clone(), obstacle.to_string());
            }
        }
        terms
    }
}
