//! The harness that cases are fed to: a cluster, and lines of `action => answer`.
//!
//! ```text
//! submit A 10:00..12:00 4x1h 8x30m/2:gpu=5@a100 interpreter=order => 10:00..12:00
//! ```
//!
//! A stage is `CONTAINERSxDURATION`, then optionally `/GANG`, `:RESOURCE=AMOUNT` (else one `slot`)
//! and `@LABELS`. Other fields of a request are `name=value`. A time is `HH:MM` on day 0, which is
//! 2030-03-01, `d5T09:00` on day 5, or RFC 3339; the clock starts a day before day 0. An answer
//! must begin with what is expected, in which `*` stands for any text.

use std::collections::BTreeMap;

use resplan::input::{ClusterFile, RequestBody, parse_duration, parse_time};
use resplan::report::offer_in_words;
use resplan::system::{Decision, Error, Event, ReservationSystem};
use resplan_agents::Agent;
use resplan_store::{
    Booking, Definition, Duration, InMemoryPlan, Interval, InventoryEdit, Outage, OutageId,
    ReservationId, Standing, Time,
};
use serde_json::{Value, json};

/// Plays `script` with every agent.
pub fn check(cluster: &str, script: &str) {
    check_with(&Agent::EACH, cluster, script);
}

pub fn check_with(agents: &[Agent], cluster: &str, script: &str) {
    for &agent in agents {
        let mut player = Player::new(cluster, agent);
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (action, expected) = line.split_once("=>").unwrap_or((line, ""));
            let answer = player.act(action).unwrap_or_else(|error| format!("error: {error}"));
            let is_right = match expected.trim() {
                "" => {
                    answer.is_empty()
                        || answer.starts_with(|first: char| first == 'd' || first.is_numeric())
                }
                expected => begins_like(&answer, expected),
            };
            assert!(is_right, "with {agent:?}:\n{line}\nwas answered:\n{answer}");
        }
    }
}

/// TOML for groups such as `2:gpu+ssd:gpu=8`: a count, labels and a size, by default one `slot`.
/// The groups are called `n1`, `n2` and so on.
pub fn nodes(groups: &str) -> String {
    let group = |(group, number): (&str, usize)| {
        let mut parts = group.split(':');
        let count = parts.next().unwrap();
        let labels = Vec::from_iter(parts.next().unwrap_or("").split_terminator('+'));
        let size = parts.next().unwrap_or("slot=1");
        format!(r#"{{name="n{number}", count={count}, labels={labels:?}, resources={{{size}}}}}"#)
    };
    let groups = Vec::from_iter(groups.split_whitespace().zip(1..).map(group));
    format!("nodes = [{}]\n", groups.join(", "))
}

fn begins_like(answer: &str, expected: &str) -> bool {
    let mut parts = expected.split('*');
    let rest = answer.strip_prefix(parts.next().unwrap());
    parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1)).is_some()
}

pub fn time(text: &str) -> Time {
    let (day, clock) =
        text.strip_prefix('d').and_then(|t| t.split_once('T')).unwrap_or(("0", text));
    let read = |text: &str| parse_time(text, None, Time::EPOCH).unwrap();
    if text.contains('-') {
        return read(text);
    }
    read(&format!("2030-03-01T{clock}Z")) + Duration::days(day.parse().unwrap())
}

fn shown(instant: Time) -> String {
    let (day, clock) =
        ((instant - time("00:00")).as_hours() as i64 / 24, instant.time_of_day(None));
    match day {
        _ if instant < time("00:00") || day > 99 => {
            format!("{}T{clock}Z", instant.to_utc().date_naive())
        }
        0 => clock,
        _ => format!("d{day}T{clock}"),
    }
}

fn window(text: &str) -> Interval {
    let (start, end) = text.split_once("..").unwrap();
    Interval::new(time(start), if end.is_empty() { Time::MAX } else { time(end) })
}

fn stage(text: &str) -> Value {
    let (text, labels) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
    let (text, size) = text.split_once(':').unwrap_or((text, "slot=1"));
    let (text, gang) = text.split_once('/').map_or((text, None), |(a, b)| (a, Some(b)));
    let (containers, duration) = text.split_once('x').unwrap();
    let size = BTreeMap::from_iter(size.split(',').map(|amount| amount.split_once('=').unwrap()));
    json!({"containers": containers, "duration": duration, "gang": gang, "resources": size, "labels": labels})
}

/// The request of `NAME WINDOW STAGES... FIELDS...`. A field such as `0.after=x` is a stage's.
pub fn definition(words: &[&str]) -> Definition {
    let Interval { start, end } = window(words[1]);
    let is_stage = |word: &&&str| word.trim_start_matches(char::is_numeric).starts_with('x');
    let stages = Vec::from_iter(words[2..].iter().filter(is_stage).map(|text| stage(text)));
    let mut body = json!({"name": words[0], "arrival": start.to_string(), "deadline": end.to_string(), "stages": stages});
    for field in words[2..].iter().filter(|word| !is_stage(word)) {
        let (name, value) = field.split_once('=').unwrap();
        let place = match name.split_once('.') {
            Some((index, name)) => &mut body["stages"][index.parse::<usize>().unwrap()][name],
            None => &mut body[name],
        };
        *place = if name.ends_with("after") { value.split(',').collect() } else { value.into() };
    }
    RequestBody::read_json(body.to_string().as_bytes(), None, start).unwrap().definition
}

pub struct Player {
    pub system: ReservationSystem,
    pub now: Time,
    ids: BTreeMap<String, ReservationId>,
}

impl Player {
    pub fn new(cluster: &str, agent: Agent) -> Self {
        let now = time("00:00") - Duration::days(1);
        let cluster = ClusterFile::parse("cluster", cluster, now).unwrap().cluster;
        let system = ReservationSystem::new(InMemoryPlan::new(&cluster).unwrap(), agent);
        Self { system, now, ids: BTreeMap::new() }
    }

    fn act(&mut self, action: &str) -> Result<String, Error> {
        let (words, now) = (Vec::from_iter(action.split_whitespace()), self.now);
        let id = || self.ids[words[1]];
        let before = self.system.plan().clone();
        let done = |id| Decision { id, rejection: None };
        let decision = match words[..] {
            ["submit", ..] => self.system.submit(definition(&words[1..]), now)?,
            ["update", ..] => self.system.update(id(), definition(&words[1..]), now)?,
            ["extend", _, extra] => self.system.extend(id(), parse_duration(extra)?, now)?,
            ["pin", _] => self.system.set_movable(id(), false, now).map(|()| done(id()))?,
            ["cancel", _] => self.system.cancel(id(), now).map(|()| done(id()))?,
            ["skip", _, start] => self.system.skip_occurrence(id(), time(start), now)?,
            ["end", _, end] => self.system.end_series(id(), time(end), now)?,
            ["move", _, start, to] => {
                self.system.move_occurrence(id(), time(start), window(to), now)?
            }
            ["show", _] => return Ok(self.place_of(id(), Time::MIN)),
            ["show", _, from] => return Ok(self.place_of(id(), time(from))),
            ["clock", to] => {
                self.now = time(to);
                self.system.advance(self.now)?;
                return Ok(self.news());
            }
            ["archive"] => return self.system.archive(now).map(|_| String::new()),
            ["node", name, kind] => {
                let cluster = ClusterFile::parse("node", &nodes(kind), now).unwrap().cluster;
                let edit = InventoryEdit::PutNode(name.into(), cluster.nodes[0].kind.clone());
                self.system.edit_inventory(&[edit], now)?;
                self.system.repair(now, Time::MAX)?;
                return Ok(self.news());
            }
            ["outage", nodes, during] => {
                let nodes = nodes.split(',').map(Into::into).collect();
                let outage = Outage { nodes, during: window(during), announced: None };
                let id = OutageId(before.outages().count() as u64);
                self.system.edit_inventory(&[InventoryEdit::PutOutage(id, outage)], now)?;
                self.system.repair(now, Time::MAX)?;
                return Ok(self.news());
            }
            _ => panic!("no such action: {action}"),
        };
        super::assert_offers_hold(&self.system, &decision, now);
        let Some(rejection) = decision.rejection else {
            self.ids.insert(words[1].into(), decision.id);
            return Ok(format!("{}; {}", self.place_of(decision.id, Time::MIN), self.news()));
        };
        assert!(before.bookings().eq(self.system.plan().bookings()), "{action} changed the plan");
        let mut answer =
            format!("{}: {}", rejection.refusal.cause.as_str(), rejection.reason(None));
        for offer in &rejection.offers {
            answer += &format!(" -> {}", offer_in_words(&rejection.request, offer, None));
        }
        Ok(answer + ".")
    }

    /// The blocks of a one-off, or when the first occurrences from `from` on run.
    fn place_of(&self, id: ReservationId, from: Time) -> String {
        let plan = self.system.plan();
        let span = |span: Interval| format!("{}..{}", shown(span.start), shown(span.end));
        let describe = |booking: &Booking| match booking.span() {
            None => format!("{:?}", booking.standing),
            Some(whole) if booking.id.occurrence().is_some() => span(whole),
            Some(whole) => {
                let blocks = booking.blocks().iter().take(8).map(|block| {
                    let labels = &plan.layout().pools()[block.pool.index()].kind.labels;
                    format!("{} on {labels} at {}", block.containers, shown(block.span.start))
                });
                let end = (booking.standing != Standing::Held)
                    .then(|| format!(" {:?}", booking.standing));
                format!(
                    "{}{} ({})",
                    span(whole),
                    end.unwrap_or_default(),
                    Vec::from_iter(blocks).join(", ")
                )
            }
        };
        let bookings = plan.bookings_of(id).filter(|booking| booking.window.end > from);
        Vec::from_iter(bookings.take(8).map(|booking| describe(booking))).join(" ")
    }

    /// What has happened to reservations that the last action was not about.
    fn news(&mut self) -> String {
        let news = self.system.take_log().events.into_iter().filter_map(|event| match event {
            Event::Moved { to, .. } => {
                Some(format!("{} moved to {}", to.request.name, shown(to.span()?.start)))
            }
            Event::Evicted(eviction) => Some(format!("{} evicted", eviction.booking.request.name)),
            Event::Missed { booking, .. } => {
                Some(format!("{} missed {}", booking.request.name, shown(booking.window.start)))
            }
            _ => None,
        });
        let news = Vec::from_iter(news).join(", ");
        if news.is_empty() { news } else { news + "." }
    }
}
