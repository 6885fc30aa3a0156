//! What became of a request, in the form that programs read.

use chrono_tz::Tz;
use resplan_agents::{Eviction, Refusal};
use resplan_store::{
    Booking, BookingId, Definition, Interval, Layout, Name, Request, Schedule, Standing, Time,
};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::input::RequestBody;
use crate::system::Rejection;

/// The `cause` of an eviction.
pub(crate) const CAPACITY_LOST: &str = "capacity-lost";

/// Whether a request holds a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It does.
    Accepted,
    /// It never did.
    Rejected,
    /// It did, until capacity was lost.
    Evicted,
    /// It did, until its owner gave it up.
    Cancelled,
}

impl Status {
    /// Its name in output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Rejected => "rejected",
            Self::Evicted => "evicted",
            Self::Cancelled => "cancelled",
        }
    }
}

/// An instant that is written as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, utoipa::ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Utc(pub Time);

impl Serialize for Utc {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .serialize_str(&self.0.to_utc().to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true))
    }
}

impl<'de> serde::Deserialize<'de> for Utc {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time = crate::input::parse_time(&Name::deserialize(deserializer)?, None, Time::EPOCH);
        time.map(Self).map_err(serde::de::Error::custom)
    }
}

/// One line of `resplan plan --json`.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome<'a> {
    /// The request's name.
    pub name: &'a str,
    /// Whether it holds a place.
    pub status: Status,
    /// Its blocks; of an evicted one, what had run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocation: Option<Vec<Allocation<'a>>>,
    /// What kind of thing stood in its way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<&'static str>,
    /// The same, as a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For a rejected request, sets of fields that, put in place of its own, would be accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offers: Option<Vec<Map<String, Value>>>,
    /// For a rejected series, the starts of the windows that have no room.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clashes: Vec<Utc>,
    /// For an accepted series, the occurrences that have lost their place or never found one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<LostOccurrence>,
    /// Each time that it was moved.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub moves: &'a [Move],
}

/// Containers of one stage that run side by side in one partition.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Allocation<'a> {
    /// The number of the occurrence, from 0, if the reservation repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurrence: Option<u64>,
    /// The index of the stage.
    pub stage: usize,
    /// The labels of the nodes.
    pub partition: &'a [Name],
    /// When they start.
    pub start: Utc,
    /// When they end.
    pub end: Utc,
    /// How many they are.
    pub containers: u32,
}

/// An occurrence of a series that holds no place.
#[derive(Clone, Debug, Serialize)]
pub struct LostOccurrence {
    /// Its number, from 0.
    pub occurrence: Option<u64>,
    /// The start of its window.
    pub arrival: Utc,
    /// `capacity-lost`, or `busy` if it never found room.
    pub cause: &'static str,
    /// Why, as a sentence.
    pub reason: Option<String>,
}

/// A move by the planner.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Move {
    /// When it was decided.
    pub at: Utc,
    /// For a series, the start of the window of the occurrence that moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arrival: Option<Utc>,
    /// The start before. It equals `to` if only the nodes or later blocks changed.
    pub from: Utc,
    /// The start after.
    pub to: Utc,
    /// The name of the reservation that needed the room; `None` if capacity was lost.
    pub room_for: Option<Name>,
}

impl Move {
    /// The move of a booking `from` one place `to` another.
    pub fn new(at: Time, from: &Booking, to: &Booking, room_for: Option<Name>) -> Self {
        let start = |booking: &Booking| Utc(booking.span().map_or(at, |span| span.start));
        Self {
            at: Utc(at),
            arrival: to.id.occurrence().map(Utc),
            from: start(from),
            to: start(to),
            room_for,
        }
    }
}

impl<'a> Outcome<'a> {
    fn new(name: &'a str, status: Status) -> Self {
        Self {
            name,
            status,
            allocation: None,
            cause: None,
            reason: None,
            offers: None,
            clashes: Vec::new(),
            lost: Vec::new(),
            moves: &[],
        }
    }

    /// The outcome of a request that was turned away; the reason gives times in `zone`.
    pub fn rejected(rejection: &'a Rejection, zone: Option<Tz>) -> Self {
        let offers = rejection
            .offers
            .iter()
            .map(|offer| changed_fields(&rejection.request, &offer.definition));
        Self {
            cause: Some(rejection.refusal.cause.as_str()),
            reason: Some(rejection.reason(zone)),
            offers: Some(offers.collect()),
            clashes: rejection.clashes.iter().copied().map(Utc).collect(),
            ..Self::new(&rejection.request.name, Status::Rejected)
        }
    }

    /// The outcome of a request that has these `bookings`, in order. Occurrences of an endless
    /// series are listed if their windows start before `until`; `why` explains a lost booking.
    pub fn booked<'b>(
        request: &'a Request,
        bookings: impl Iterator<Item = &'b Booking>,
        layout: &'a Layout,
        until: Time,
        why: impl Fn(BookingId) -> Option<String>,
    ) -> Self {
        let (mut outcome, mut allocation) =
            (Self::new(&request.name, Status::Accepted), Vec::new());
        let until = if request.schedule().is_some_and(|schedule| schedule.last_start().is_none()) {
            until
        } else {
            Time::MAX
        };
        let mut number = numbering(request.schedule());
        for booking in bookings {
            let start = booking.id.occurrence();
            let is_lost = booking.standing.is_lost();
            if start.is_some_and(|start| start >= until) && !is_lost {
                continue;
            }
            let occurrence = start.and_then(&mut number);
            allocation.extend(allocations(booking, occurrence, layout));
            match (start, booking.standing) {
                (Some(start), standing) if is_lost => {
                    let cause = if standing == Standing::Evicted { CAPACITY_LOST } else { "busy" };
                    outcome.lost.push(LostOccurrence {
                        occurrence,
                        arrival: Utc(start),
                        cause,
                        reason: why(booking.id),
                    });
                }
                (None, _) if is_lost => {
                    (outcome.status, outcome.cause, outcome.reason) =
                        (Status::Evicted, Some(CAPACITY_LOST), why(booking.id))
                }
                (None, Standing::Cancelled) => outcome.status = Status::Cancelled,
                _ => {}
            }
        }
        Self { allocation: Some(allocation), ..outcome }
    }
}

/// Gives the number of the occurrence whose window starts at a time, if `schedule` has one. It must
/// be asked in order.
pub(crate) fn numbering(schedule: Option<&Schedule>) -> impl FnMut(Time) -> Option<u64> {
    let mut numbers = schedule.map(|schedule| schedule.numbered(Interval::ALWAYS).peekable());
    move |start| {
        let numbers = numbers.as_mut()?;
        while numbers.next_if(|(_, window)| window.start < start).is_some() {}
        numbers.next_if(|(_, window)| window.start == start).map(|(number, _)| number)
    }
}

/// The blocks of `booking`, with those that differ only in the size of their nodes put together.
pub fn allocations<'a>(
    booking: &Booking,
    occurrence: Option<u64>,
    layout: &'a Layout,
) -> Vec<Allocation<'a>> {
    let allocation = |block: &resplan_store::Block| {
        let partition = layout.pools().get(block.pool.index())?.kind.labels.as_slice();
        let (start, end) = (Utc(block.span.start), Utc(block.span.end));
        Some(Allocation {
            occurrence,
            stage: block.stage,
            partition,
            start,
            end,
            containers: block.containers,
        })
    };
    let key = |part: &Allocation<'a>| (part.stage, part.start.0, part.partition);
    let mut parts: Vec<_> = booking.blocks().iter().filter_map(allocation).collect();
    parts.sort_by_key(key);
    parts.dedup_by(|later, kept| {
        let is_same = key(later) == key(kept);
        kept.containers += if is_same { later.containers } else { 0 };
        is_same
    });
    parts
}

/// The fields of `offered` that differ from those of `asked`, as a request file would have them.
pub(crate) fn changed_fields(asked: &Definition, offered: &Definition) -> Map<String, Value> {
    let fields = |definition| match serde_json::to_value(RequestBody::from(definition)) {
        Ok(Value::Object(fields)) => fields,
        _ => Map::new(),
    };
    let (asked, mut offered) = (fields(asked), fields(offered));
    offered.retain(|name, value| asked.get(name) != Some(value));
    offered
}

/// Why a booking was evicted, as a sentence.
pub(crate) fn eviction_reason(eviction: &Eviction, layout: &Layout) -> String {
    let partition = layout
        .pools()
        .get(eviction.pool.index())
        .map(|pool| pool.kind.labels.clone())
        .unwrap_or_default();
    format!(
        "an outage left partition {partition} short {}, and there was no other room before the deadline",
        eviction.during.in_words(layout.settings().timezone)
    )
}

/// Why an occurrence found no room, as a sentence.
pub(crate) fn miss_reason(booking: &Booking, refusal: Option<&Refusal>, layout: &Layout) -> String {
    let reason =
        refusal.map(|refusal| refusal.reason(&booking.request, layout.settings().timezone));
    reason.unwrap_or_else(|| "there was no room".into())
}
