//! A reservation keeps the labels that it was accepted under, when its queue's default is edited.

use std::collections::BTreeSet;

use resplan_store::journal::{Error, Filter, Journal, Write};
use resplan_store::{Cluster, Interval, LabelExpression, Time};

use super::stored;
use crate::outcome::Status;

/// Writes the `old` default into each request that relies on one that is different in `new`, and
/// ends after `since`. Under the old file that changes nothing, so it needs no undoing if the new
/// one is refused.
pub(super) fn keep_labels(
    old: &Cluster,
    new: &Cluster,
    journal: &dyn Journal,
    since: Time,
) -> Result<(), Error> {
    let mut writes = Vec::new();
    let queues = old.queues.iter().chain(&new.queues).map(|queue| &queue.name);
    for queue in queues.collect::<BTreeSet<_>>() {
        let labels = default_labels(old, queue);
        if labels == default_labels(new, queue) {
            continue;
        }
        let statuses = [Status::Accepted, Status::Evicted].map(|status| status.as_str().into());
        let live = Filter {
            queue: Some(queue.clone()),
            statuses: Some(statuses.into()),
            during: Some(Interval::since(since).into()),
            ..Filter::default()
        };
        for (mut reservation, bookings) in journal.reservations(&live)? {
            for mut booking in bookings {
                if spell_out(&mut booking.request, &labels)? {
                    writes.push(Write::Booking(booking));
                }
            }
            if spell_out(&mut reservation.request, &labels)? {
                writes.push(Write::Reservation(reservation));
            }
        }
    }
    if writes.is_empty() { Ok(()) } else { journal.commit(&writes) }
}

fn default_labels(cluster: &Cluster, queue: &str) -> LabelExpression {
    let queue = cluster.queues.iter().find(|it| it.name == queue);
    queue.and_then(|queue| queue.default_labels.clone()).unwrap_or_else(LabelExpression::all)
}

/// Gives the text of a `request` these `labels` if it leaves any to its queue, and says if it did.
fn spell_out(request: &mut String, labels: &LabelExpression) -> Result<bool, Error> {
    let mut definition = stored::definition(request)?;
    let relies =
        definition.labels.is_none() && definition.stages.iter().any(|stage| stage.labels.is_none());
    if relies {
        definition.labels = Some(labels.clone());
        *request = stored::request_text(&definition)?;
    }
    Ok(relies)
}
