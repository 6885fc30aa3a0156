//! All that runs while a server leads.

use std::io;
use std::sync::Arc;

use resplan_bridge::yarn::Yarn;
use resplan_store::journal::Journal;
use tokio::sync::watch;
use tokio::task::block_in_place;

use super::engine::Engine;
use super::serve::cannot;
use super::survey::Survey;
use super::{Facilities, Metrics, Options, Scheduling, ServeError, Service, admin_token, routes};
use crate::input::ClusterFile;

/// The engine, the follower and their tasks, which all end when the engine stops.
pub(super) struct Term {
    pub service: Service,
    pub sign_in_code: String,
    stop: watch::Sender<bool>,
}

impl Term {
    pub async fn begin(
        file: ClusterFile,
        journal: Arc<dyn Journal>,
        options: &Options,
    ) -> Result<Self, ServeError> {
        let metrics = Arc::new(Metrics::default());
        let start = || Engine::start(file, journal, options.settings, Arc::clone(&metrics));
        let engine = block_in_place(start)?;
        let term = Self::around(engine.clone(), metrics, options).await;
        if term.is_err() {
            engine.stop().await;
        }
        term
    }

    async fn around(
        engine: Engine,
        metrics: Arc<Metrics>,
        options: &Options,
    ) -> Result<Self, ServeError> {
        let (stop, stopping) = watch::channel(false);
        let scheduling = follow(&engine, &metrics, options.yarn_dry_run).await?;
        tokio::spawn(routes::forget_old_ids(engine.clone()));
        let service = Service::new(Facilities {
            engine,
            metrics,
            scheduling,
            trusts_user_name: options.trusts_user_name,
            patience: options.limits.patience,
            yarn_ids: Default::default(),
            sign_in: Arc::default(),
            stopping,
        });
        let token = admin_token::provide(&service, &options.data).await?;
        if options.shared.is_some() {
            tokio::spawn(admin_token::keep_adopting(service.engine.clone()));
        }
        let sign_in_code = service.sign_in.offer(token, super::LINK_LIFETIME)?;
        Ok(Self { service, sign_in_code, stop })
    }

    pub fn end_streams(&self) {
        self.stop.send_replace(true);
    }

    pub async fn end(self) {
        self.end_streams();
        self.service.scheduling.stop();
        self.service.engine.stop().await;
    }
}

/// Starts to drive the scheduler of the cluster file.
async fn follow(
    engine: &Engine,
    metrics: &Metrics,
    dry_run: bool,
) -> Result<Scheduling, ServeError> {
    let started = match engine.snapshot().yarn.clone() {
        None => Scheduling::embedded(engine, metrics),
        Some(config) => {
            let yarn = Yarn::new(&config)?;
            let (target, yarn) = if dry_run {
                ("yarn (dry run)", yarn.dry_run(io::stdout()))
            } else {
                ("yarn", yarn)
            };
            let leader = engine.clone();
            let yarn = yarn.fenced(move || leader.leads());
            Survey::start(config, engine.clone()).await?;
            Scheduling::start(target, yarn, engine, metrics)
        }
    };
    started.map_err(cannot("start the follower"))
}
