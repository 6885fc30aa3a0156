//! Starting: the stored plan comes back as it was, and nothing is planned again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use resplan_store::journal::{self, BookingRecord, Filter, Journal};
use resplan_store::{
    Access, Booking, Cluster, Definition, Duration, InMemoryPlan, Interval, Invalid, Name, Outage,
    Queue, ReservationId, Standing, Time, counted,
};

use super::cluster_file::Inventory;
use super::inventory::evicted;
use super::restore::Restorer;
use super::{Settings, State, Transaction, stored};
use crate::api::Affected;
use crate::input::{ClusterFile, InputError, cluster_to_toml};
use crate::server::{ApiError, view};
use crate::system::ReservationSystem;

/// Why the engine did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The cluster file makes no sense.
    #[error(transparent)]
    File(#[from] InputError),
    /// The journal cannot be used.
    #[error("cannot use the journal: {0}")]
    Journal(#[from] journal::Error),
    /// The edits of the cluster file would take these bookings' nodes or queues away.
    #[error("the edited cluster file takes away the nodes or the queues of {}", counted(.0.len(), "booking"))]
    WouldEvict(Vec<Affected>),
    /// Something else went wrong.
    #[error(transparent)]
    Other(#[from] ApiError),
}

/// How long after its end a booking can still count against a `user_average`.
pub(super) fn longest_memory(cluster: &Cluster) -> Duration {
    let averaging = cluster.queues.iter().filter(|queue| !queue.user_average.is_empty());
    averaging.map(|queue| queue.user_window).max().unwrap_or(Duration::ZERO)
}

/// The first transaction: the stored state, with the edits of the cluster file.
pub(super) fn load(
    file: ClusterFile,
    journal: &Arc<dyn Journal>,
    settings: Settings,
    now: Time,
) -> Result<Transaction, StartError> {
    let head = stored::entry(&**journal, stored::SERVER, stored::HEAD)?;
    let mut head =
        head.unwrap_or(stored::Head { announced_until: now.millis(), ..Default::default() });
    let Comparison { file, previous, read_before } = compare(file, &**journal, now)?;
    InMemoryPlan::new(&file.cluster).map_err(|invalid| file.locate(invalid))?;
    let old = Inventory::load(&**journal)?;
    let mut inventory = old.clone();
    previous.iter().for_each(|previous| inventory.merge(previous, &file.cluster, &mut head));

    let unannounced = Time::from_millis(head.announced_until - 1).unwrap_or(now);
    let since = unannounced.min(now - longest_memory(&file.cluster));
    if let Some(previous) = &previous {
        super::defaults::keep_labels(previous, &file.cluster, &**journal, since)?;
    }
    let (plan, retired) = restore(&file, &inventory, &**journal, since)?;
    let step = plan.layout().settings().step;
    if previous.as_ref().is_some_and(|previous| previous.settings.step != step) && !settings.force {
        check_step(&plan, now).map_err(|invalid| file.locate(invalid))?;
    }
    // Owners have heard what was at risk on the nodes as they were before the edit.
    let unedited = previous.as_ref().and_then(|_| restore(&file, &old, &**journal, since).ok());
    let unedited = unedited.map_or_else(|| plan.clone(), |(plan, _)| plan);
    let tokens: Vec<(_, stored::Token)> = stored::entries(&**journal, stored::TOKEN)?;
    let reporting = inventory.nodes.iter().filter_map(|(name, node)| Some((name.clone(), node.1?)));
    let mut state = State {
        system: ReservationSystem::resume(
            plan,
            settings.agent,
            ReservationId(head.reservations + 1),
        ),
        at_risk: Arc::default(),
        head,
        file: Arc::new(file.cluster),
        yarn: file.yarn.map(Arc::new),
        settings,
        tokens: tokens
            .into_iter()
            .map(|(key, token)| (key, crate::api::Token::from(token)))
            .collect(),
        reporting: reporting.collect(),
        loaded_at: now,
        review_at: Time::MAX,
        lenient_until: now + settings.node_grace,
    };
    let mut silenced = ReservationSystem::new(unedited, settings.agent);
    silenced.edit_inventory(state.silence(now).as_slice(), now).map_err(ApiError::from)?;
    state.at_risk = Arc::new(silenced.at_risk(now).into_iter().collect());

    let mut transaction = Transaction::new(Arc::new(state), Arc::clone(journal), now);
    let before = transaction.state.plan().clone();
    if let Some(previous) = previous {
        let nodes = old.nodes.iter();
        let nodes =
            nodes.filter_map(|(name, (kind, _))| Some((name, before.layout().pool_id(kind)?)));
        transaction.state.system.follow_nodes(nodes, now);
        transaction.state.system.repair(now, Time::MAX).map_err(ApiError::from)?;
        let lost = evicted(&transaction.state.system);
        let had = |queue: &str| {
            previous.queues.is_empty() || previous.queues.iter().any(|old| old.name == queue)
        };
        let hit = before.bookings().filter(|booking| {
            let queue = booking.request.queue_name();
            lost.contains(&booking.id)
                || (is_live(booking, now) && retired.contains(queue) && had(queue))
        });
        let hit: Vec<_> = hit.map(|booking| view::placed(booking)).collect();
        if !hit.is_empty() && !settings.force {
            return Err(StartError::WouldEvict(hit));
        }
        let toml = cluster_to_toml(&transaction.state.file);
        let file = stored::ClusterFile { toml, read_at: now.millis(), read_before };
        transaction.put(stored::SERVER, stored::CLUSTER_FILE, &file).map_err(ApiError::from)?;
        inventory.store(&old, &mut transaction).map_err(ApiError::from)?;
    }
    transaction.settle(&before)?;
    Ok(transaction)
}

/// Whether `booking` holds something that is running or ahead.
fn is_live(booking: &Booking, now: Time) -> bool {
    booking.standing == Standing::Held && booking.span().is_some_and(|span| span.end > now)
}

/// Checks that what is running or ahead lies on the plan's step, as any new place for it has to.
fn check_step(plan: &InMemoryPlan, now: Time) -> Result<(), Invalid> {
    let step = plan.layout().settings().step;
    let astray = plan.bookings().find(|booking| {
        is_live(booking, now)
            && booking.blocks().iter().any(|block| step.within(block.span) != block.span)
    });
    astray.map_or(Ok(()), |booking| {
        let problem = format!(
            "reservation {} does not lie on this step, so its window may be too tight to move it in; undo the edit, or start with --force",
            booking.id.reservation
        );
        Err(Invalid::new(problem).inside("step"))
    })
}

/// A cluster file beside the one of the last start.
struct Comparison {
    file: ClusterFile,
    /// That one, if this differs from it.
    previous: Option<Cluster>,
    /// What the relative times of older outages count from.
    read_before: Vec<i64>,
}

/// An outage at `+2h` keeps the times that it got when it was first read, whatever else is edited.
fn compare(file: ClusterFile, journal: &dyn Journal, now: Time) -> Result<Comparison, StartError> {
    let mut file = file.at(now)?;
    let Some(last) =
        stored::entry::<stored::ClusterFile>(journal, stored::SERVER, stored::CLUSTER_FILE)?
    else {
        return Ok(Comparison { file, previous: Some(Cluster::default()), read_before: vec![] });
    };
    let previous = last.parse()?.cluster;
    let stored::ClusterFile { read_at, mut read_before, .. } = last;
    let mut known = BTreeMap::<_, BTreeSet<_>>::new();
    for outage in &previous.outages {
        known.entry(outage.during).or_default().extend(&outage.nodes);
    }
    let is_known = |outage: &Outage| {
        let nodes = known.get(&outage.during);
        nodes.is_some_and(|nodes| outage.nodes.iter().any(|node| nodes.contains(node)))
    };
    read_before.push(read_at);
    read_before.retain(|&then| {
        let Ok(earlier) = file.clone().at(Time::from_millis(then).unwrap_or(now)) else {
            return false;
        };
        let pairs = file.cluster.outages.iter_mut().zip(earlier.cluster.outages);
        let older = pairs.filter(|(new, old)| **new != *old && is_known(old));
        older.map(|(new, old)| *new = old).count() > 0
    });
    Ok(Comparison { previous: Some(previous).filter(|it| *it != file.cluster), file, read_before })
}

/// The plan with all that ends after `since`, and the queues that only stored requests name.
fn restore(
    file: &ClusterFile,
    inventory: &Inventory,
    journal: &dyn Journal,
    since: Time,
) -> Result<(InMemoryPlan, BTreeSet<Name>), StartError> {
    let series = journal.reservations(&Filter { recurring: true, ..Filter::default() })?;
    let mut bookings = journal.bookings(Interval::since(since).into())?;
    let rules = series.iter().map(|(record, _)| stored::definition(&record.request));
    let rules = rules.collect::<Result<Vec<_>, _>>()?;
    for ((_, occurrences), rule) in series.iter().zip(&rules) {
        bookings
            .extend(occurrences.iter().filter(|record| ran_early(record, rule, since)).cloned());
    }
    let definitions = read_definitions(&bookings)?;

    let mut cluster = file.cluster.clone();
    if cluster.queues.is_empty() {
        cluster.queues.push(Queue::unlimited(Queue::DEFAULT_NAME));
    }
    let named: BTreeSet<_> = rules
        .iter()
        .chain(definitions.iter().flatten())
        .flat_map(|definition| &definition.queue)
        .collect();
    let is_gone = |name: &&Name| cluster.queues.iter().all(|queue| queue.name != **name);
    let retired: BTreeSet<Name> = named.into_iter().filter(is_gone).cloned().collect();
    cluster.queues.extend(retired.iter().map(|name| Queue {
        capacity: Vec::new(),
        access: Access { submit: Vec::new(), ..Access::default() },
        ..Queue::unlimited(name.clone())
    }));

    let mut plan = inventory.plan(&cluster).map_err(|invalid| file.locate(invalid))?;
    let mut restorer = Restorer::new(&mut plan);
    for ((record, _), definition) in series.iter().zip(rules) {
        restorer.series(record, definition)?;
    }
    for (record, definition) in bookings.iter().zip(definitions) {
        restorer.booking(record, definition)?;
    }
    restorer.finish()?;
    Ok((plan, retired))
}

/// Whether an occurrence was over by `since` although its usual window was not. The plan must have
/// it, or would place it again.
fn ran_early(record: &BookingRecord, rule: &Definition, since: Time) -> bool {
    let length = rule.deadline - rule.arrival.unwrap_or(rule.deadline);
    Interval::from(record.extent()).end <= since
        && record.id().occurrence().is_some_and(|start| start + length > since)
}

/// The definition of each booking, or `None` where the one before it has the same.
fn read_definitions(bookings: &[BookingRecord]) -> Result<Vec<Option<Definition>>, journal::Error> {
    let mut last = "";
    let read = bookings.iter().map(|record| {
        let is_repeat = std::mem::replace(&mut last, &record.request) == record.request;
        (!is_repeat).then(|| stored::definition(&record.request)).transpose()
    });
    read.collect()
}
