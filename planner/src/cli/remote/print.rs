//! Answers as people read them, or as lines of JSON.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use chrono_tz::Tz;
use comfy_table::{Table, presets};
use resplan::api::{Affected, Amounts, Block, Event, Reservation};
use resplan::input::RequestBody;
use resplan::outcome::{Status, Utc};
use resplan::report::offer_in_words;
use resplan::server::schedule_of;
use resplan::system::{Offer, OfferKind};
use resplan_store::{Definition, Interval, Quantity, Time, counted};
use serde::Serialize;
use serde_json::{Map, Value};

use super::Session;
use crate::cli::{Failure, affected};

/// One run of a reservation: a one-off, or an occurrence of a series.
pub fn runs(reservation: &Reservation) -> impl Iterator<Item = (Interval, &[Block])> {
    let blocks = reservation.allocation.as_deref().unwrap_or_default();
    blocks
        .chunk_by(|one, other| one.arrival == other.arrival)
        .filter_map(|blocks| Some((blocks.iter().map(Block::span).reduce(Interval::hull)?, blocks)))
}

/// `a100+gpu`, or `NO_LABEL`.
pub fn partition(labels: &[String]) -> String {
    if labels.is_empty() { "NO_LABEL".to_owned() } else { labels.join("+") }
}

/// `8 containers on a100+gpu, 1 container on NO_LABEL`, as far as the first few partitions.
pub fn places(blocks: &[Block]) -> String {
    let mut sums = std::collections::BTreeMap::<_, u64>::new();
    blocks.iter().for_each(|block| {
        *sums.entry(&block.partition).or_default() += u64::from(block.containers)
    });
    let named = sums
        .iter()
        .take(3)
        .map(|(labels, count)| format!("{} on {}", counted(count, "container"), partition(labels)));
    named.chain((sums.len() > 3).then(|| "...".to_owned())).collect::<Vec<_>>().join(", ")
}

/// `512GiB memory, 96 vcores`.
pub fn amounts(amounts: &Amounts) -> String {
    let each = amounts
        .iter()
        .map(|(resource, &amount)| format!("{} {resource}", Quantity { resource, amount }));
    each.collect::<Vec<_>>().join(", ")
}

/// The name that a value has in JSON.
pub fn word(value: impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|value| value.as_str().map(str::to_owned))
        .unwrap_or_default()
}

pub fn definition(reservation: &Reservation) -> Option<Definition> {
    let request = RequestBody::read_json(reservation.request.get().as_bytes(), None, Time::EPOCH);
    Some(request.ok()?.definition)
}

pub fn line(text: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

/// Says where to submit applications, on a YARN cluster.
pub fn yarn_queue(reservation: &Reservation) -> io::Result<()> {
    let queue = reservation.yarn_queue.as_ref().filter(|_| reservation.status == Status::Accepted);
    queue.map_or(Ok(()), |queue| line(format!("  submit applications to YARN's queue {queue}")))
}

pub fn json<T: Serialize>(items: impl IntoIterator<Item = T>) -> Result<ExitCode, Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    for item in items {
        serde_json::to_writer(&mut out, &item).map_err(io::Error::from)?;
        writeln!(out)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

pub fn table(header: &[impl ToString], rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .force_no_tty()
        .set_header(header.iter().map(ToString::to_string))
        .add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    let mut out = BufWriter::new(io::stdout().lock());
    table.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))?;
    out.flush()
}

/// The occurrences of a series that have no place, and whose windows are not over at `now`.
pub fn lost_ahead(reservation: &Reservation, now: Time) -> usize {
    let schedule = schedule_of(reservation.request.get());
    let Some(schedule) = schedule.filter(|_| reservation.status == Status::Accepted) else {
        return 0;
    };
    reservation.lost.iter().filter(|lost| lost.arrival.0 + schedule.window_length() > now).count()
}

impl Session {
    /// Prints `items` as a table, or says that there are `none`.
    pub fn list<T: Serialize>(
        &self,
        items: &[T],
        none: &str,
        header: &[impl ToString],
        row: impl FnMut(&T) -> Vec<String>,
    ) -> Result<ExitCode, Failure> {
        match items {
            _ if self.json => return json(items),
            [] => line(none)?,
            _ => table(header, items.iter().map(row))?,
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The heading of a column of times, with their zone.
    pub fn heading(&self, name: &str) -> String {
        format!("{name} ({})", self.zone().unwrap_or(Tz::UTC))
    }

    /// A time in such a column, to the second.
    pub fn cell(&self, time: impl Into<Option<Utc>>) -> String {
        let second = resplan_store::Step::default();
        time.into().map(|time| second.floor(time.0).wall_clock(self.zone())).unwrap_or_default()
    }

    /// Prints what came of booking or changing a reservation, and says whether it was `done`.
    pub fn verdict(
        &self,
        reservation: &Reservation,
        done: &str,
        dry_run: bool,
    ) -> Result<bool, Failure> {
        let is_done = reservation.status != Status::Rejected;
        if self.json {
            return json([reservation]).map(|_| is_done);
        }
        let id = reservation.id.map(|id| format!("{id} ")).unwrap_or_default();
        // A repeated submission may find its reservation cancelled or evicted by now.
        let verb =
            if reservation.status == Status::Accepted { done } else { reservation.status.as_str() };
        let subject = format!(
            "{id}`{}` {} {verb}",
            reservation.name,
            if dry_run { "would be" } else { "is" }
        );
        if !is_done {
            line(format!("{subject} ({})", reservation.cause.as_deref().unwrap_or_default()))?;
            return self.explain(reservation).map(|()| false);
        }
        let now = self.status()?.now.0;
        let mut ahead = runs(reservation).filter(|(span, _)| span.end > now);
        let next = ahead.next().filter(|_| reservation.status == Status::Accepted);
        let Some((span, blocks)) = next else { return Ok(line(subject).map(|()| true)?) };
        let which = if blocks[0].arrival.is_some() { "next " } else { "" };
        line(format!("{subject}: {which}{}, {}", span.in_words(self.zone()), places(blocks)))?;
        yarn_queue(reservation)?;
        Ok(true)
    }

    /// Prints why a reservation has no place, and what would have had one.
    pub fn explain(&self, reservation: &Reservation) -> Result<(), Failure> {
        reservation.reason.iter().try_for_each(|reason| line(format!("  {reason}")))?;
        for fields in reservation.offers.iter().flatten() {
            let words = offer(reservation, fields, self.zone());
            line(format!(
                "  -> would fit {}",
                words.unwrap_or_else(|| format!("with {}", Value::from(fields.clone())))
            ))?;
        }
        Ok(())
    }

    /// What there is to say about an event, beyond its kind.
    pub fn detail(&self, event: &Event) -> String {
        let (place, zone) = (&event.reservation, self.zone());
        let span = place
            .start
            .zip(place.end)
            .map(|(start, end)| Interval::new(start.0, end.0).in_words(zone));
        let occurrence =
            place.arrival.map(|it| format!("the occurrence of {}", it.0.in_words(zone)));
        let was = event.from.map(|from| match Some(from) == place.start {
            true => "with the same start".to_owned(),
            false => format!("instead of starting {}", from.0.wall_clock(zone)),
        });
        let room = event
            .room_for
            .as_ref()
            .map(|other| format!("to make room for {} `{}`", other.id, other.name));
        let parts = [
            span.or(occurrence),
            was,
            room.or(event.reason.clone()),
            event.by.as_ref().map(|user| format!("by {user}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// Prints a heading such as `Moved 2 bookings:`, and the bookings; nothing if there are none.
    /// If they are evicted, `stop` is when.
    pub fn bookings(
        &self,
        verb: &str,
        bookings: &[Affected],
        stop: Option<Time>,
    ) -> io::Result<()> {
        if !bookings.is_empty() {
            line(format!("{verb} {}:", counted(bookings.len(), "booking")))?;
        }
        affected::lines(bookings, self.zone(), stop).into_iter().try_for_each(line)
    }
}

fn offer(
    reservation: &Reservation,
    fields: &Map<String, Value>,
    zone: Option<Tz>,
) -> Option<String> {
    let mut request: Map<String, Value> = serde_json::from_str(reservation.request.get()).ok()?;
    request.extend(fields.clone());
    let offered =
        serde_json::from_value::<RequestBody>(request.into()).ok()?.to_request(None, Time::EPOCH);
    let (asked, definition) = (definition(reservation)?, offered.ok()?.definition);
    let is_smaller = asked
        .stages
        .iter()
        .zip(&definition.stages)
        .any(|(old, new)| new.containers < old.containers);
    let kind = match () {
        () if fields.contains_key("deadline") => OfferKind::LaterDeadline,
        () if fields.contains_key("ends_before") => OfferKind::EndEarly,
        () if fields.contains_key("skip") => OfferKind::SkipClashes,
        () if is_smaller => OfferKind::FewerContainers,
        () => OfferKind::WiderLabels,
    };
    Some(offer_in_words(&asked, &Offer { kind, definition }, zone))
}

/// Success if everything `is_done`, else 1.
pub fn exit(is_done: bool) -> ExitCode {
    if is_done { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
